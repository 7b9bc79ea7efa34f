"""Candidate states for the unseen words of a text, from their spelling."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.kernels.tagging.lattice import CANDIDATE, Choices, as_candidates
from trellium.kernels.tagging.trie import UNSEEN
from trellium.tagging.trigram.letters import classes_of, shared_state
from trellium.tagging.trigram.spelling import Speller, spell

NO_GUESSES = Choices(np.zeros(1, np.int64), np.zeros(0, CANDIDATE))


class Guesser(NamedTuple):
    speller: Speller
    scales: Floats  # for each state, P(an unseen word) / P(state)
    most: int
    cutoff: float

    def choices(self, words: list[str], opens: Bools) -> Choices:
        """A row for each word. `opens` says which words are first in their sentence."""
        spelled = spell(words, opens, np.full(len(words), -1))
        offsets, tags, chances = self.speller.guess(spelled, self.most, self.cutoff)
        sizes = offsets[1:] - offsets[:-1]
        odds = chances / chances[offsets[:-1]].repeat(sizes)
        states = shared_state(classes_of(spelled.kinds).repeat(sizes), tags, self.speller.tags)
        candidates = as_candidates(tags, states, UNSEEN, odds, chances * self.scales[states])
        return Choices(offsets, candidates)
