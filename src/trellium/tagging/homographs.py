"""Words that have several lemmas with one tag, such as "'s" for "be" and for "have".

The neighbouring words and their tags decide among those lemmas.
"""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.tagging.checked_record import CheckedRecord, compact, packed_strings
from trellium.tagging.classifier import (
    Classifier,
    Neighbours,
    Schedule,
    Templates,
    best_of_each,
    joined_attributes,
)
from trellium.tagging.edits import lowered
from trellium.tagging.hashing import hashes_of
from trellium.tagging.lemmatiser import Entry

if TYPE_CHECKING:
    from trellium.tagging.counts import SpooledCorpus

# A `choice` is a word with one of its lemmas. Numbers count places from the word.
_TEMPLATES = Templates(
    """choice, choice tag0, choice tag-1, choice tag1, choice tag2, choice tag3, choice tag1 tag2,
    choice word-1, choice word1, choice word2"""
)
_STEPS = (-1, 0, 1, 2, 3)
_SCHEDULE = Schedule(passes=8, rate=0.3)
_FEWEST_SIGHTINGS = 5  # of a lemma; a rarer one is as likely to be a slip
_HEAD_START = 1.5  # log odds, for a word's commonest lemma, since the others have few examples

Case = tuple[str, int]  # a word and its fine tag


class _Options(NamedTuple):
    """A row for each lemma that a word of the text may have."""

    positions: Ints
    lemmas: list[str]
    attributes: dict[str, Array]


class Homographs(NamedTuple):
    lemmas: dict[Case, list[str]]  # the commonest first
    classifier: Classifier | None

    @staticmethod
    def train(
        corpus: "SpooledCorpus", entries: list[Entry], counts: Counter[Entry]
    ) -> "Homographs":
        """`entries` are the corpus's, and `counts` has those with a lemma."""
        seen: dict[Case, dict[str, str]] = defaultdict(dict)
        for (word, tag, lemma), times in counts.most_common():
            if times >= _FEWEST_SIGHTINGS:
                seen[_key(word, tag)].setdefault(lowered(lemma), lemma)
        lemmas = {case: list(some.values()) for case, some in seen.items() if len(some) > 1}
        if not lemmas:
            return Homographs({}, None)

        cases = [(word, tag) for word, tag, _ in entries]
        rows = [lemmas.get(_key(word, tag), []) if lemma else [] for word, tag, lemma in entries]
        parts = []
        labels = []
        for which, offsets in corpus.sentences():
            options = _options(cases, rows, which, offsets)
            parts.append(options.attributes)
            for entry, lemma in zip(which[options.positions].tolist(), options.lemmas, strict=True):
                labels.append(lowered(lemma) == lowered(entries[entry].lemma))
        attributes = joined_attributes(parts)
        return Homographs(
            lemmas, Classifier.train(_TEMPLATES, attributes, np.array(labels), _SCHEDULE)
        )

    def choose(self, cases: list[Case], which: Ints, offsets: Ints) -> tuple[Ints, list[str]]:
        """The positions of a text's homographs, and their lemmas. Word i is `cases[which[i]]`."""
        tags = {tag for _, tag in self.lemmas}
        none = list[str]()
        rows = [self.lemmas.get(_key(*case), none) if case[1] in tags else none for case in cases]
        if self.classifier is None or not any(rows):
            return np.zeros(0, np.int64), []
        options = _options(cases, rows, which, offsets)
        is_commonest = np.diff(options.positions, prepend=-1) != 0
        scores = self.classifier.log_odds(options.attributes) + _HEAD_START * is_commonest
        best = best_of_each(options.positions, scores)
        return options.positions[best], [options.lemmas[row] for row in best.tolist()]

    def agreeing_with(self, counts: Counter[Entry]) -> "Homographs":
        """Without the words to which these entries give a lemma that it could never choose."""
        lemmas = self.lemmas.copy()
        for word, tag, lemma in counts:
            if lemma not in lemmas.get(_key(word, tag), [lemma]):
                del lemmas[_key(word, tag)]
        return self._replace(lemmas=lemmas)

    def to_arrays(self) -> dict[str, Array]:
        if self.classifier is None:
            return {}
        entries = [Entry(*case, lemma) for case, some in self.lemmas.items() for lemma in some]
        return self.classifier.to_arrays("homographs") | {
            "homographs.words": packed_strings(entry.word for entry in entries),
            "homographs.tags": compact(np.array([entry.tag for entry in entries], np.int64)),
            "homographs.lemmas": packed_strings(entry.lemma for entry in entries),
        }

    @staticmethod
    def from_arrays(saved: CheckedRecord, tags: int) -> "Homographs":
        if "homographs.words" not in saved:
            return Homographs({}, None)
        words = saved.strings("homographs.words")
        ids = saved.ints("homographs.tags", len(words), tags).tolist()
        lemmas: dict[Case, list[str]] = {}
        for word, tag, lemma in zip(words, ids, saved.strings("homographs.lemmas"), strict=True):
            lemmas.setdefault((word, tag), []).append(lemma)
        return Homographs(lemmas, Classifier.from_arrays(saved, "homographs", _TEMPLATES))


def _key(word: str, tag: int) -> Case:
    """Both kinds of apostrophe are one letter."""
    return word.replace("’", "'"), tag


def _options(cases: list[Case], lemmas: list[list[str]], which: Ints, offsets: Ints) -> _Options:
    """Word i of the text is `cases[which[i]]`, and may have any of `lemmas[which[i]]`."""
    sizes = np.array(list(map(len, lemmas)), np.int64)[which]
    ambiguous = which[sizes > 0].tolist()
    offered = [lemma for case in ambiguous for lemma in lemmas[case]]
    choices = [lowered(f"{cases[case][0]} {lemma}") for case in ambiguous for lemma in lemmas[case]]
    attributes = {"choice": hashes_of(choices)}

    positions = np.arange(len(which)).repeat(sizes)
    around = Neighbours(offsets, positions)
    for step in _STEPS:
        is_inside = around.are_inside(positions + step)
        found = [cases[case] for case in around.of(which, positions + step).tolist()]
        attributes[f"tag{step}"] = np.array([tag + 1 for _, tag in found], np.int64) * is_inside
        attributes[f"word{step}"] = hashes_of([lowered(word) for word, _ in found]) * is_inside
    return _Options(positions, offered, attributes)
