"""The default tagger's model: training it, and finding the best tags."""

import math
from itertools import compress
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.errors import TrelliumError
from trellium.kernels.tagging import search
from trellium.kernels.tagging.features import TEMPLATES_VERSION
from trellium.kernels.tagging.search import CELL, Answers, Choices, Transitions, pair_terms, step
from trellium.tagging.checked_record import CheckedRecord
from trellium.tagging.formats.word_list import WordList
from trellium.tagging.tag_model import Allowed
from trellium.tagging.trigram.emissions import WordModel, candidates_for
from trellium.tagging.trigram.second_look import SURE, Doubts, SecondLook
from trellium.tagging.trigram.spelling import Hints, Usage, tag_sets
from trellium.tagging.trigram.stored_tables import (
    round_to_half,
    tables_from_arrays,
    tables_to_arrays,
)
from trellium.tagging.words import Matching, WordIds, WordIndex

if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.tagging.counts import CorpusCounts
    from trellium.tagging.trigram.settings import Settings

# The search's work in Python, in the units of `Kernel.sized`. Unseen words have many candidates.
_STEPS_FOR_A_WORD = 250
_STEPS_FOR_A_CANDIDATE = 400
_USUAL_CELLS = 4096


class TrigramModel:
    """A second-order HMM. Each state is a tag with a class of words, or with one common word."""

    def __init__(
        self, tags: list[str], words: WordIndex, transitions: Transitions, emissions: WordModel
    ) -> None:
        self.tags = tags
        self.words = words
        self.transitions = transitions
        self.emissions = emissions
        self.second_look: SecondLook | None = None
        self._own_groups = np.arange(len(tags) + 1)

    @staticmethod
    def train(
        corpus: "CorpusCounts",
        ngram: int,
        settings: "Settings",
        word_list: WordList | None = None,
        usage: Usage | None = None,
    ) -> "TrigramModel":
        from trellium.tagging.trigram.estimation import States, build_lexicon, estimate_transitions
        from trellium.tagging.trigram.spelling_training import train_spelling

        unlisted = settings.unlisted
        listed = np.array([not (unlisted and unlisted(word)) for word in corpus.words])
        states = States(corpus, settings)
        transitions, state_prior = estimate_transitions(corpus, states, ngram, settings)
        sets = tag_sets(word_list or {}, corpus.tags, corpus.matching)
        hints = Hints.of(sets, usage, len(corpus.tags), settings.binding_lexicon)
        spelling = train_spelling(corpus, listed, settings, hints, list(sets))
        lexicon = build_lexicon(corpus, listed, states, state_prior, spelling, settings)
        # Any P(word) would give an unseen word the same tags. This is that of a word seen once.
        scales = 1 / corpus.pairs.counts.sum() / state_prior
        most = min(settings.candidates, len(corpus.tags))
        beam = settings.beam_for(len(corpus.tags))
        words = WordIndex(list(compress(corpus.words, listed)), corpus.matching)
        if settings.half_precision:
            round_to_half(transitions, lexicon, spelling.dictionary)
        emissions = WordModel(lexicon, spelling, scales, most, beam)
        return TrigramModel(corpus.tags, words, transitions, emissions)

    def decode(
        self,
        found: WordIds,
        offsets: Ints,
        confident: bool,
        allowed: Allowed | None = None,
        groups: Ints | None = None,
    ) -> tuple[Ints, Floats]:
        """With `groups`, a number for each tag, a confidence is that of the tag's whole group."""
        if self.second_look is None:
            answers, _, _ = self._search(found, offsets, confident, allowed, groups)
            return answers.tags, answers.confidences
        doubts, confidences = self.doubts(found, offsets, allowed, groups)
        tags = doubts.tags
        if len(doubts.positions):
            chances = self.second_look.chances(doubts)
            winners = doubts.rivals[np.arange(len(chances)), chances.argmax(axis=1)]
            tags[doubts.positions] = winners
            if confident:
                groups = self._own_groups if groups is None else groups
                agrees = groups[doubts.rivals] == groups[winners, None]
                confidences[doubts.positions] = (chances * agrees).sum(axis=1).clip(max=1)
        return tags, confidences if confident else confidences[:0]

    def doubts(
        self, found: WordIds, offsets: Ints, allowed: Allowed | None, groups: Ints | None = None
    ) -> tuple[Doubts, Floats]:
        """The best path with the words that deserve a second look, and every confidence."""
        answers, _, _ = self._search(found, offsets, True, allowed, groups, SURE)
        positions = answers.is_doubt.nonzero()[0]
        rows = answers.rivals[: len(positions)], answers.posteriors[: len(positions)]
        doubts = Doubts(self.words, found, offsets, answers.tags, positions, *rows)
        return doubts, answers.confidences

    def _search(
        self,
        found: WordIds,
        offsets: Ints,
        confident: bool,
        allowed: Allowed | None,
        groups: Ints | None = None,
        sure: float = 0.0,
    ) -> tuple[Answers, Array, Ints]:
        """The answers, and the cells and columns of the last sentence's lattice."""
        groups = self._own_groups if groups is None else groups
        rows, guesses = candidates_for(self.emissions, self.words, found, offsets, allowed)
        size = len(rows)
        answers = search.room_for_answers(size, len(self.tags), confident, sure)
        cells = np.empty(_USUAL_CELLS, CELL)
        columns = np.empty(size + 3, np.int64)
        run = search.tag_sentences.sized(_steps_to_search(rows, guesses))
        job = self.transitions, self.emissions.lexicon, guesses, rows, offsets, self.emissions.beam
        while (needed := run(*job, groups, cells, columns, answers)) > len(cells):
            cells = np.empty(needed, CELL)
        return answers, cells, columns

    def count(self, word: str) -> float:
        if word not in self.words:
            return 0.0
        _, candidates = self.emissions.entries(self.words.look_up([word]).ids)
        return float(self.emissions.counts(candidates).sum())

    def explain(self, words: list[str]) -> "Trellis":
        """A lattice cell is a pair of states, so each tag shows the best pair that ends in it."""
        from trellium.inference.trellis import Trellis

        transitions = self.transitions
        length = len(words)
        found = self.words.look_up(words)
        offsets = np.array([0, length])
        answers, cells, columns = self._search(found, offsets, True, None)
        cells = cells[: columns[-1]]
        last = columns[-2] + cells["best"][columns[-2] :].argmax()
        log_likelihood = float(np.log(np.add.reduceat(cells["forward"], columns[:-1])).sum())

        scores = np.zeros(columns[-1])
        for at, cell in enumerate(cells[1:], 1):
            back = cells[cell["back"]]
            chance = step(transitions, back, cell, pair_terms(transitions, back, cell))
            scores[at] = scores[cell["back"]] + math.log(chance)

        shape = length, len(self.tags)
        viterbi = np.full(shape, -np.inf)
        pointers = np.full(shape, -1)
        posteriors = np.zeros(shape)
        on_path = last
        for word in reversed(range(length)):
            on_path = cells[on_path]["back"]
            here = range(columns[word + 1], columns[word + 2])
            np.add.at(posteriors[word], cells["tag"][here], cells["posterior"][here])
            for at in [*sorted(here, key=scores.__getitem__), on_path]:  # the last for a tag stays
                tag = cells[at]["tag"]
                viterbi[word, tag] = scores[at]
                pointers[word, tag] = cells[cells[at]["back"]]["tag"] if word else -1
        tables = viterbi, pointers, posteriors.clip(max=1)
        path = answers.tags.astype(np.int64)
        return Trellis(list(words), self.tags, *tables, path, float(scores[last]), log_likelihood)

    @property
    def hmm(self) -> NoReturn:
        raise TrelliumError("only a textbook tagger is a plain first-order HMM")

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        sizes, arrays = tables_to_arrays(self.transitions, self.emissions)
        header = {
            **sizes,
            "templates": TEMPLATES_VERSION,
            "tags": self.tags,
            "words": self.words.forms,
        }
        if self.second_look:
            arrays |= self.second_look.to_arrays()
        return header, arrays

    @staticmethod
    def from_arrays(saved: CheckedRecord, matching: Matching) -> "TrigramModel":
        saved.check_version("templates", TEMPLATES_VERSION)
        tags = saved.tags()
        words = WordIndex(saved.names("words"), matching)
        model = TrigramModel(tags, words, *tables_from_arrays(saved, len(words), len(tags)))
        model.second_look = SecondLook.from_arrays(saved, tags)
        return model


def _steps_to_search(rows: Ints, guesses: Choices) -> int:
    if search.tag_sentences.is_compiled:  # and so nothing hangs on it
        return 0
    further = np.diff(guesses.offsets)[~rows[rows < 0]] - 1
    return _STEPS_FOR_A_WORD * len(rows) + _STEPS_FOR_A_CANDIDATE * int(further.sum())
