"""The default tagger's model: training it, finding the best tags, and showing how."""

import math
from itertools import compress
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.errors import TrelliumError
from trellium.formats.word_list import WordList
from trellium.kernels.tagging import search
from trellium.kernels.tagging.lattice import CELL, pair_terms, step
from trellium.tagging.checked_record import CheckedRecord
from trellium.tagging.protocol import Allowed
from trellium.tagging.trigram.candidates import candidates_for
from trellium.tagging.trigram.hints import Hints, Usage, tag_sets
from trellium.tagging.trigram.parameters import Parameters, from_arrays, round_to_half, to_arrays
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.words import Matching, WordIds, WordIndex

if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.tagging.corpus_counts import CorpusCounts

_STEPS_FOR_A_WORD = 200


class TrigramModel:
    def __init__(self, tags: list[str], words: WordIndex, parameters: Parameters) -> None:
        self.tags, self.words, self.parameters = tags, words, parameters
        self._own_groups = np.arange(len(tags) + 1)

    @staticmethod
    def train(
        corpus: "CorpusCounts",
        ngram: int,
        settings: Settings,
        word_list: WordList | None = None,
        usage: Usage | None = None,
    ) -> "TrigramModel":
        from trellium.tagging.trigram.lexicon import build_lexicon
        from trellium.tagging.trigram.spelling_training import train_spelling
        from trellium.tagging.trigram.transitions import States, estimate_transitions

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
        most, beam = min(settings.candidates, len(corpus.tags)), settings.beam_for(len(corpus.tags))
        words = WordIndex(list(compress(corpus.words, listed)), corpus.matching)
        parameters = Parameters(transitions, lexicon, spelling, scales, most, beam)
        if settings.half_precision:
            round_to_half(parameters)
        return TrigramModel(corpus.tags, words, parameters)

    def decode(
        self,
        found: WordIds,
        offsets: Ints,
        confident: bool,
        allowed: Allowed | None = None,
        groups: Ints | None = None,
    ) -> tuple[Ints, Floats]:
        """With `groups`, a number for each tag, a confidence is that of the tag's whole group."""
        groups = self._own_groups if groups is None else groups
        transitions, lexicon, *_, beam = self.parameters
        rows, guesses = candidates_for(self.parameters, self.words, found, offsets, allowed)
        tags, confidences = np.empty(len(rows), np.int32), np.empty(len(rows) if confident else 0)
        run = search.tag_sentences.sized(_STEPS_FOR_A_WORD * (1 + 2 * confident) * len(rows))
        run(transitions, lexicon, guesses, rows, offsets, beam, tags, confidences, groups)
        return tags, confidences

    def explain(self, words: list[str]) -> "Trellis":
        """A lattice cell is a pair of states, so each tag shows the best pair that ends in it."""
        from trellium.inference.trellis import Trellis

        length, (transitions, lexicon, *_, beam) = len(words), self.parameters
        found, offsets = self.words.look_up(words), np.array([0, length])
        rows, guesses = candidates_for(self.parameters, self.words, found, offsets, None)
        cells = np.zeros(search.cells_needed(lexicon, guesses, rows, 0, length), CELL)
        columns = np.zeros(length + 3, np.int64)
        last = search.viterbi(transitions, lexicon, guesses, rows, 0, length, beam, cells, columns)
        log_likelihood = search.forward_backward(transitions, cells, columns, length + 2)

        scores = np.zeros(columns[-1])
        for at, cell in enumerate(cells[1 : columns[-1]], 1):
            back = cells[cell["back"]]
            chance = step(transitions, back, cell, pair_terms(transitions, back, cell))
            scores[at] = scores[cell["back"]] + math.log(chance)

        shape = length, len(self.tags)
        viterbi, pointers, posteriors = np.full(shape, -np.inf), np.full(shape, -1), np.zeros(shape)
        path, on_path = np.zeros(length, np.int64), last
        for word in reversed(range(length)):
            on_path = cells[on_path]["back"]
            path[word] = cells[on_path]["tag"]
            here = range(columns[word + 1], columns[word + 2])
            for at in [*sorted(here, key=scores.__getitem__), on_path]:  # the last for a tag stays
                tag = cells[at]["tag"]
                viterbi[word, tag] = scores[at]
                pointers[word, tag] = cells[cells[at]["back"]]["tag"] if word else -1
                posteriors[word, tag] = search.posterior(
                    cells, columns, word + 1, tag, self._own_groups
                )
        tables = viterbi, pointers, posteriors
        return Trellis(list(words), self.tags, *tables, path, float(scores[last]), log_likelihood)

    @property
    def hmm(self) -> NoReturn:
        raise TrelliumError("only a textbook tagger is a plain first-order HMM")

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        header, arrays = to_arrays(self.parameters)
        return header | {"tags": self.tags, "words": self.words.forms}, arrays

    @staticmethod
    def from_arrays(saved: CheckedRecord, matching: Matching) -> "TrigramModel":
        tags, words = saved.tags(), WordIndex(saved.names("words"), matching)
        return TrigramModel(tags, words, from_arrays(saved, len(tags), len(words)))
