"""The one set of settings for all languages, chosen on the development sets together."""

from collections.abc import Callable
from dataclasses import dataclass

from trellium.errors import TrelliumError

_MAY_BE_ZERO = ("own_states", "own_state_count", "rare", "links_per_sighting", "least_weight")


@dataclass(frozen=True)
class Settings:
    """The constants of the default tagger, for experiments: `Tagger.train(..., settings=...)`."""

    # Words with states of their own: the commonest so many, if seen so often.
    own_states: int = 200
    own_state_count: int = 25

    # Witten-Bell's k for each estimate: the higher, the more it leans on the coarser one.
    tag_after_tag: float = 5.0
    tag_after_two_tags: float = 15.0
    tag_after_gap: float = 40.0
    state_after_tag: float = 15.0
    state_after_state: float = 5.0
    state_after_two_states: float = 20.0
    tag_beside_word: float = 12.0
    state_beside_word: float = 16.0
    tag_of_word: float = 1.2

    # The spelling model learns from words seen at most `rare` times, and smooths them too.
    rare: int = 40
    most_examples: int = 200_000
    passes: int = 4
    rate: float = 0.25
    damping: float = 0.5  # AdaGrad's sum of squared gradients starts here
    links_per_sighting: int = 20  # a feature seen often enough gets a weight for every tag
    least_weight: float = 0.03

    # Pruning keeps a word's likeliest tags, and the paths, down to `beam` times the best.
    candidates: int = 16
    beam: float | None = None

    # Words for which this is true teach the model like any other, but it does not list them.
    unlisted: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "beam":
                is_fit = value is None or 0 <= value <= 1
            else:
                is_fit = name == "unlisted" or value > 0 or (value == 0 and name in _MAY_BE_ZERO)
            if not is_fit:
                raise TrelliumError(f"the setting {name} cannot be {value!r}")

    def beam_for(self, tags: int) -> float:
        """The more pairs of tags there are, the more a context can raise an unlikely one."""
        return min(1e-3, 0.3 / tags**2) if self.beam is None else float(self.beam)
