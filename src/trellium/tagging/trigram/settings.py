"""The one set of settings for all languages, chosen on the development sets together."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Words with states of their own: the commonest so many, if seen so often.
    own_states: int = 250
    own_state_count: int = 25

    # Witten-Bell's caution for each estimate: the higher, the more it leans on the coarser one.
    tag_after_tag: float = 5.0
    state_after_tag: float = 8.0
    state_after_two_tags: float = 6.0
    state_after_state: float = 3.0
    state_after_two_states: float = 12.0
    tag_beside_word: float = 6.0
    tag_of_word: float = 0.6

    # The spelling model learns from words seen at most `rare` times, and smooths them too.
    rare: int = 20
    most_examples: int = 200_000
    passes: int = 4
    rate: float = 0.25
    damping: float = 0.5  # AdaGrad's sum of squared gradients starts here
    links_per_sighting: int = 20  # a feature seen often enough gets a weight for every tag
    least_weight: float = 0.02

    # Pruning: a word's likeliest tags down to `cutoff` times the best, and the search's `beam`.
    candidates: int = 16
    cutoff: float = 1e-3
    beam: float = 1e-3

    # Words for which this is true teach the model like any other, but it does not list them.
    unlisted: Callable[[str], object] | None = None
