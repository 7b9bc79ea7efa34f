"""The default tagger's model, from looking words up to the best tags."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.tagging.lattice import CANDIDATE, Choices, Transitions
from trellium.kernels.tagging.search import tag_sentences
from trellium.kernels.tagging.trie import UNSEEN
from trellium.tagging.trigram.letters import classes_of
from trellium.tagging.trigram.lexicon import as_candidates
from trellium.tagging.trigram.spelling import Speller, spell
from trellium.tagging.trigram.states import shared_state
from trellium.tagging.words import WordIndex

_STEPS_FOR_A_WORD = 200
_NO_GUESSES = Choices(np.zeros(1, np.int64), np.zeros(0, CANDIDATE))


@dataclass(frozen=True, eq=False)
class TrigramModel:
    tags: list[str]
    index: WordIndex
    transitions: Transitions
    lexicon: Choices
    speller: Speller
    unseen_emissions: Floats  # for each state, P(an unseen word) / P(state)
    candidates: int
    cutoff: float
    beam: float

    def decode(self, words: Sequence[str], offsets: Ints, confident: bool) -> tuple[Ints, Floats]:
        rows, guesses = self.look_up(words, offsets)
        tags, confidences = np.empty(len(rows), np.int32), np.empty(len(rows) if confident else 0)
        run = tag_sentences.sized(_STEPS_FOR_A_WORD * (1 + 2 * confident) * len(rows))
        run(self.transitions, self.lexicon, guesses, rows, offsets, self.beam, tags, confidences)
        return tags, confidences

    def look_up(self, words: Sequence[str], offsets: Ints) -> tuple[Ints, Choices]:
        """Each word's row in the lexicon or, complemented, in the guesses for unseen words."""
        rows, places, unseen = self.index.look_up(words)
        if not unseen:
            return rows, _NO_GUESSES
        opens = np.zeros(len(rows) + 1, np.bool_)
        opens[offsets] = True
        distinct: dict[tuple[str, bool], int] = defaultdict(count(-1, -1).__next__)
        cases = zip(unseen, opens[places].tolist(), strict=True)
        rows[places] = list(map(distinct.__getitem__, cases))
        return rows, self._guess(*zip(*distinct, strict=True))

    def _guess(self, words: Sequence[str], opens: Sequence[bool]) -> Choices:
        spelled = spell(words, np.array(opens), np.full(len(words), -1))
        offsets, tags, chances = self.speller.guess(spelled, self.candidates, self.cutoff)
        classes = classes_of(spelled.kinds).repeat(offsets[1:] - offsets[:-1])
        states = shared_state(classes, tags, len(self.tags))
        emissions = chances * self.unseen_emissions[states]
        return Choices(offsets, as_candidates(tags, states, UNSEEN, emissions))
