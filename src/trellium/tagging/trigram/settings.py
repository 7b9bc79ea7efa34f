"""The one set of settings for all languages, chosen on the development sets together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real

from trellium.errors import TrelliumError

_MAY_BE_ZERO = (
    "own_states",
    "own_state_count",
    "kindred_tags",
    "rare",
    "links_per_sighting",
    "least_weight",
    "lexicon_examples",
    "small_corpus",
    "least_confidence",
    "binding_lexicon",
    "half_precision",
    "second_look",
)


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
    # With all columns, each fine tag of a word gives so many sightings to others of its UPOS.
    kindred_tags: float = 0.0

    # The spelling model learns from words seen at most `rare` times, and smooths them too.
    rare: int = 40
    most_examples: int = 200_000
    passes: int = 4
    rate: float = 0.18
    damping: float = 0.25  # AdaGrad's sum of squared gradients starts here
    dropout: float = 0.25  # the share of its features that an example loses in each pass
    sharpening: float = 1.25  # the weights end this much larger, as dropout leaves them timid
    links_per_sighting: int = 20  # a feature seen often enough gets a weight for every tag
    least_weight: float = 0.03

    # So many of a lexicon's words teach the spelling model too, each as this part of an example.
    lexicon_examples: int = 20_000
    lexicon_weight: float = 1.0
    binding_lexicon: bool = True  # if not, a word's listed tags are only evidence

    # From raw text, the neighbours of so many different words are kept. Beside a corpus of fewer
    # than `small_corpus` words, the first `self_trained` words are also tagged, and counted.
    most_described: int = 200_000
    self_trained: int = 200_000
    small_corpus: int = 20_000
    least_confidence: float = 0.8  # of a tag there that is counted

    # Pruning keeps a word's likeliest tags, and the paths, down to `beam` times the best.
    candidates: int = 16
    beam: float | None = None

    # A triple of states, or a word beside a neighbour, is kept only if it was seen so often.
    # Leaving out those seen once makes the model of a large corpus far smaller.
    least_sightings: int = 1

    # Estimates keep 11 bits in place of 24, which makes a model file smaller.
    half_precision: bool = False

    # Doubtful tags are weighed again, with the whole sentence in view. That takes four more models
    # to train, and the corpus in memory.
    second_look: bool = False

    # Words for which this is true teach the model like any other, but it does not list them.
    unlisted: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "unlisted":
                is_fit = value is None or callable(value)
            elif name == "beam" and value is None:
                is_fit = True
            elif not _is_number(value, is_whole=type(getattr(Settings, name)) is int):
                is_fit = False
            elif name == "beam":
                is_fit = 0 <= value <= 1
            elif name == "dropout":
                is_fit = 0 <= value < 1
            else:
                is_fit = value > 0 or (value == 0 and name in _MAY_BE_ZERO)
            if not is_fit:
                raise TrelliumError(f"the setting {name} cannot be {value!r}")

    def for_fine_tags(self) -> "Settings":
        """With a word's UPOS settled, little is left to choose: a leaner model does as well."""
        beam = 1e-3 if self.beam is None else self.beam
        lean = replace(
            self,
            own_states=self.own_states // 2,
            least_weight=3 * self.least_weight,
            beam=beam,
            half_precision=True,
        )
        if self.least_sightings == 1:
            return lean
        # A corpus that can spare its rare counts can spare more of them here.
        lean = replace(lean, least_sightings=3 * self.least_sightings, rare=self.rare // 4)
        # A tag's weight is spread over its parts, and each must grow enough to be kept.
        return replace(lean, rate=2 * self.rate, sharpening=1.25 * self.sharpening)

    def beam_for(self, tags: int) -> float:
        """The more pairs of tags there are, the more a context can raise an unlikely one."""
        return min(1e-3, 0.3 / tags**2) if self.beam is None else float(self.beam)


def _is_number(value: object, is_whole: bool) -> bool:
    return isinstance(value, Integral if is_whole else Real)
