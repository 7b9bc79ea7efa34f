"""Words that have several lemmas with one tag, such as "'s" for "be" and for "have".

The neighbouring words and their tags decide among those lemmas. A treebank has few examples of
the rarer lemma, so the lemmas' other forms have a say too, by what follows "has" and "is".
"""

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.kernels.tagging.lookup import UNSEEN
from trellium.kernels.tagging.search import as_candidates, pair_terms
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
from trellium.tagging.lemmatiser import Entry, Lemmatiser
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.spelling import shared_state, word_classes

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
_FEWEST_OF_A_FORM = 25
_PASSED_OVER = ("ADV\t", "PART\t")  # as in "he's not yet gone"
_REACH = 4  # words

Case = tuple[str, int]  # a word and its fine tag


class _Options(NamedTuple):
    """A row for each lemma that a word of the text may have."""

    positions: Ints
    lemmas: list[str]
    attributes: dict[str, Array]


class OtherForms:
    """Asks the model of fine tags how well each lemma's unambiguous form would suit a place."""

    def __init__(self, model: TrigramModel, lemmatiser: Lemmatiser) -> None:
        self._model = model
        self._lemmatiser = lemmatiser
        self._forms: dict[Case, dict[str, Array]] = {}
        self._fits: dict[tuple[Case, int], list[float]] = {}  # by the next word's state

    def log_fits(self, case: Case, lemmas: list[str], following: list[Case]) -> list[float]:
        """For each of a word's lemmas, going by the next word that is no adverb or particle.

        The list is empty unless there is such a word, and every lemma has another form.
        """
        tags = self._model.tags
        if case not in self._forms:
            self._forms[case] = self._commonest_forms(*case)
        forms = self._forms[case]
        heads = [each for each in following if not tags[each[1]].startswith(_PASSED_OVER)]
        if not heads or not all(lemma in forms for lemma in lemmas):
            return []
        after = self._candidate(*heads[0])
        key = case, int(after["state"])
        if key not in self._fits:
            terms = (pair_terms(self._model.transitions, forms[lemma], after) for lemma in lemmas)
            self._fits[key] = [math.log(chance * lift) for chance, lift in terms]
        return self._fits[key]

    def _commonest_forms(self, word: str, tag: int) -> dict[str, Array]:
        """For each lemma, the lexicon's candidate for its commonest other word with this tag."""
        emissions = self._model.emissions
        offsets, candidates = emissions.lexicon
        rows = np.flatnonzero(candidates["tag"] == tag)
        counts = emissions.counts(candidates[rows])
        rows = rows[counts.argsort()][np.sort(counts) >= _FEWEST_OF_A_FORM]
        forms = [self._model.words.forms[i] for i in (offsets.searchsorted(rows, "right") - 1)]
        lemmas = self._lemmatiser.lemmas([(form, tag) for form in forms])
        found = zip(rows.tolist(), forms, lemmas, strict=True)
        own = lowered(word)
        return {lemma: candidates[row] for row, form, lemma in found if lowered(form) != own}

    def _candidate(self, word: str, tag: int) -> Array:
        """The word in its state, without anything else that is known of it."""
        state = shared_state(word_classes([word]), np.array([tag]), len(self._model.tags))
        if (known := self._model.words.ids.get(word)) is not None:
            offsets, candidates = self._model.emissions.lexicon
            for candidate in candidates[offsets[known] : offsets[known + 1]]:
                state[0] = candidate["state"] if candidate["tag"] == tag else state[0]
        one = np.ones(1)
        return as_candidates(np.array([tag]), state, UNSEEN, one, one)[0]  # type: ignore[no-any-return]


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

    def choose(
        self, cases: list[Case], which: Ints, offsets: Ints, forms: "OtherForms"
    ) -> tuple[Ints, list[str]]:
        """The positions of a text's homographs, and their lemmas. Word i is `cases[which[i]]`."""
        tags = {tag for _, tag in self.lemmas}
        none = list[str]()
        rows = [self._lemmas_of(*case) if case[1] in tags else none for case in cases]
        if self.classifier is None or not any(rows):
            return np.zeros(0, np.int64), []
        options = _options(cases, rows, which, offsets)
        is_commonest = np.diff(options.positions, prepend=-1) != 0
        scores = self.classifier.log_odds(options.attributes) + _HEAD_START * is_commonest
        for row, at in enumerate(options.positions.tolist()):
            if is_commonest[row]:
                stop = offsets[offsets.searchsorted(at, "right")]
                following = [cases[case] for case in which[at + 1 : stop][:_REACH].tolist()]
                fits = forms.log_fits(cases[which[at]], rows[which[at]], following)
                scores[row : row + len(fits)] += fits
        best = best_of_each(options.positions, scores)
        return options.positions[best], [options.lemmas[row] for row in best.tolist()]

    def _lemmas_of(self, word: str, tag: int) -> list[str]:
        in_small_letters = self.lemmas.get(_key(lowered(word), tag), []) if word.isupper() else []
        return self.lemmas.get(_key(word, tag), in_small_letters)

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
