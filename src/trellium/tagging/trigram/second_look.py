"""A second look at the words of which the trigram model is unsure, with the whole sentence in view.

A log-linear model reweighs each such word's likeliest tags. It learns from what trigram models make
of sentences that they were not trained on (stacking; Wolpert 1992).
"""

import re
from collections.abc import Iterable
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.tagging import context
from trellium.kernels.tagging.context import GRID, SLOT_BITS, TRAITS, Cases, Layout, Text
from trellium.kernels.tagging.lookup import Strings
from trellium.tagging.checked_record import CheckedRecord
from trellium.tagging.classifier import weights_from_arrays, weights_to_arrays
from trellium.tagging.edits import lowered
from trellium.tagging.formats.scanning import code_points
from trellium.tagging.words import WordIds, WordIndex, abridged, letter_offsets

SURE = 0.99  # a tag with this posterior gets no second look

# A clue is a trait at an anchor. A number counts places from the word, and the other anchors are
# the nearest words of some kinds. As in classifier.py, any change needs a new version.
_TEMPLATES = """word0, word-1, word1, word2, word-2, word-1 word0, word0 word1, word-1 word1,
    word1 word2, tag-2 tag-1 tag1, tag-1 tag1 tag2, word0 tag1 tag2, word0 tag-1 tag1, word-1 tag1,
    word1 tag-1, word1 tag2, word-1 tag-2, case-1 case0 case1, case0 case1 case2, three0 case0,
    two0 tag-1 tag1, two-1 tag-1 tag1, two1 tag1, case0 word-1, case0 word1, case0 seen0 size0,
    case0 capitals0, word0 case0, wordVerb gapVerb, wordVerb word0, hasVerb hasNextVerb tag-1,
    hasVerb hasNextVerb tag1, gapNextVerb gapNextLink, word0 gapNextVerb, word0 tagAfter, wordAfter,
    wordBefore, tagBefore gapBefore tagAfter, wordLink gapVerb gapLink,
    hasVerb hasNextVerb letter-1, wordNextVerb gapNextVerb"""
# Tags with features must agree with words further away.
_FINE_TEMPLATES = """case0 seen0 letter0, tag-2, tagNoun gapNoun, tagNoun gapAdposition,
    tagPronoun gapPronoun, tagVerb gapVerb, tagVerb word-1, tagVerb wordLink,
    tagNextVerb gapNextVerb, wordAuxiliary gapAuxiliary"""
_VERBS = {"VERB", "AUX"}
_LINKS = {"CCONJ", "SCONJ", "PART", "PUNCT"}
_IN_PHRASE = {"NOUN", "PROPN", "ADJ", "NUM", "ADV"}

_PASSES = 2
_RATE = 0.08
_DAMPING = 2.0
_LEAST_WEIGHT = 0.08
_SLOTS_FOR_A_WEIGHT = 16
_FEWEST_BITS = 16
_STEPS_FOR_A_TYPE = 15
_STEPS_TO_FIND = 280  # for each case
_STEPS_TO_WEIGH = 110
_STEPS_TO_LEARN = 600


class Doubts(NamedTuple):
    """Sentences as a trigram model tags them, and the words at which it is not SURE."""

    words: WordIndex
    found: WordIds
    offsets: Ints
    tags: Ints
    positions: Ints
    rivals: Ints  # for each position, as in the search's `Answers`
    posteriors: Floats


class SecondLook:
    """For a model with these `names` of tags. `weights` is a table of bytes."""

    def __init__(self, names: list[str], weights: Array) -> None:
        self._layout = _layout(names)
        self._weights = weights

    @staticmethod
    def train(names: list[str], trials: Iterable[tuple[Doubts, Ints]]) -> "SecondLook":
        """From sentences with their right tags, or -1."""
        examples = _examples(_layout(names), trials)
        weights = np.zeros(1 << SLOT_BITS, np.float32)
        _fit(weights, np.full_like(weights, _DAMPING), *examples)

        # The few weights that matter are learned again in a smaller table, and the rest stay 0.
        kept = np.flatnonzero(abs(weights) >= _LEAST_WEIGHT * GRID)
        bits = np.clip((_SLOTS_FOR_A_WEIGHT * len(kept)).bit_length(), _FEWEST_BITS, SLOT_BITS)
        weights = np.zeros(1 << bits, np.float32)
        squares = np.full_like(weights, np.inf)
        squares[kept % len(weights)] = _DAMPING
        _fit(weights, squares, *examples)
        return SecondLook(names, _as_bytes(weights))

    def adapted(self, names: list[str], trials: Iterable[tuple[Doubts, Ints]]) -> "SecondLook":
        """After learning these sentences too. The `names` begin with its own."""
        weights = self._weights.astype(np.float32)
        _fit(weights, np.full_like(weights, _DAMPING), *_examples(_layout(names), trials))
        return SecondLook(names, _as_bytes(weights))

    def chances(self, doubts: Doubts) -> Floats:
        """The probability of each rival, given the rest of its sentence."""
        cases = _cases(self._layout, doubts)
        chances = np.empty(doubts.posteriors.shape)
        context.weigh.sized(_STEPS_TO_WEIGH * len(chances))(self._weights, cases, chances)
        return chances

    def to_arrays(self) -> dict[str, Array]:
        return weights_to_arrays(self._weights, "second_look")

    @staticmethod
    def from_arrays(saved: CheckedRecord, names: list[str]) -> "SecondLook | None":
        if "second_look.size" not in saved:
            return None
        return SecondLook(names, weights_from_arrays(saved, "second_look"))


def _examples(layout: Layout, trials: Iterable[tuple[Doubts, Ints]]) -> tuple[Cases, Ints]:
    """The doubts that have the right tag among their rivals, and its rank there."""
    parts = []
    for doubts, tags in trials:
        is_right = doubts.rivals == tags[doubts.positions, None]
        rows = *_cases(layout, doubts), is_right.argmax(axis=1)
        parts.append([each[is_right.any(axis=1)] for each in rows])
    *cases, right = map(np.concatenate, zip(*parts, strict=True))
    return Cases(*cases), right


def _fit(weights: Array, squares: Array, cases: Cases, right: Ints) -> None:
    run = context.learn.sized(_STEPS_TO_LEARN * len(right), _PASSES)
    rng = np.random.default_rng(0)
    chances = np.empty(cases.posteriors.shape)
    for _ in range(_PASSES):
        run(weights, squares, cases, right, rng.permutation(len(right)), _RATE, chances)


def _as_bytes(weights: Array) -> Array:
    return weights.round().clip(-127, 127).astype(np.int8)


def _cases(layout: Layout, doubts: Doubts) -> Cases:
    found = doubts.found
    forms = abridged(doubts.words.forms_of_types(found))
    written = "".join(forms)
    small = Strings(code_points(lowered(written)), letter_offsets(forms))
    spellings = np.empty((len(forms), context.TAG), np.int64)
    words = found.types.numbers, found.ids, doubts.tags, doubts.offsets
    text = Text(small, code_points(written), spellings, *words)
    slots = np.empty((len(doubts.positions), len(layout.templates)), np.int32)
    scratch = np.empty(len(layout.steps) + len(layout.clues), np.int64)
    run = context.find_slots.sized(_STEPS_FOR_A_TYPE * len(forms) + _STEPS_TO_FIND * len(slots))
    run(text, layout, doubts.positions, scratch, slots)
    return Cases(slots, doubts.rivals, doubts.posteriors)


def _layout(names: list[str]) -> Layout:
    upos = [re.split("[\t|]", name)[0] for name in names]
    every = set(upos)
    anchors = {str(step): (step, every) for step in range(-2, 3)} | {
        "Verb": (-1, _VERBS),
        "NextVerb": (1, _VERBS),
        "Link": (-1, _LINKS),
        "NextLink": (1, _LINKS),
        "Before": (-1, every - _IN_PHRASE),
        "After": (1, every - _IN_PHRASE - {"DET"}),
        "Noun": (-1, {"NOUN", "PROPN", "PRON"}),
        "Pronoun": (-1, {"PRON"}),
        "Auxiliary": (-1, {"AUX"}),
        "Adposition": (-1, {"ADP"}),
    }
    text = _TEMPLATES if upos == names else f"{_TEMPLATES}, {_FINE_TEMPLATES}"
    templates = [[*template.split(), "has0", "has0"][:3] for template in text.split(",")]
    used = {clue.lstrip(ascii_lowercase) for template in templates for clue in template}
    anchors = {name: anchor for name, anchor in anchors.items() if name in used}
    clues = sorted({clue for template in templates for clue in template})
    parts = (re.split("([a-z]+)", clue, maxsplit=1)[1:] for clue in clues)
    return Layout(
        np.array([step for step, _ in anchors.values()], np.int64),
        np.array([[tag in stops for tag in upos] for _, stops in anchors.values()]),
        np.array([(list(anchors).index(anchor), TRAITS.index(trait)) for trait, anchor in parts]),
        np.array([list(map(clues.index, template)) for template in templates]),
    )
