"""First guesses at a key: Baum-Welch with locked transitions, from many random starts at once.

The states are letters, the transitions are the language's, and the emissions are the key to be
learnt (Knight, Nair, Rathod and Yamada 2006). The engine advances many sequences together, so each
restart gets a copy of the cipher, with symbols of its own, and they all make one batch.
"""

from operator import attrgetter

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.ciphers.puzzle import UNKNOWN, Puzzle
from trellium.inference import engine
from trellium.inference.chain import Chain, log, padded_width
from trellium.inference.evidence import Data, Evidence, Job

RESTARTS = 16
_ITERATIONS = 50
# Added to every count, so that a letter which a symbol has lost can be won back.
_PSEUDOCOUNT = 0.1
# Sequences this short run whole. Forgetting one letter of context at each cut costs less than
# the engine's exact joining of long ones.
_STRETCH = 256


class _Keys:
    """The emissions of every restart, as one table with a row for each symbol of each copy."""

    def __init__(self, emissions: Floats) -> None:
        self.letters = emissions.shape[-1]
        self.fixed_rows = emissions.size // self.letters + 1
        self.table = np.zeros((self.fixed_rows, padded_width(self.letters)))
        self.table[:-1, : self.letters] = emissions.reshape(-1, self.letters)
        self.table[-1, : self.letters] = 1.0

    def log_likelihoods(self, values: Array) -> Floats:
        return log(self.table[values, : self.letters])

    def evidence(self, values: Array, logs: bool) -> Evidence:
        return Evidence(log(self.table) if logs else self.table, values, None)


def guess_keys(puzzle: Puzzle, rng: np.random.Generator) -> Ints:
    """A key for each restart, from the likeliest to the least."""
    letters = max(puzzle.choices, int(puzzle.known.max()) + 1)
    pairs = puzzle.ngrams.pairs[:letters, :letters]
    chain = Chain(pairs.sum(axis=1) / pairs.sum(), pairs / pairs.sum(axis=1, keepdims=True), None)
    known, letter = puzzle.known[:, None], np.arange(letters)
    allowed = np.where(known == UNKNOWN, letter < puzzle.choices, letter == known)

    copies, length = np.arange(RESTARTS)[:, None], len(puzzle.text)
    stretches = -(-length // _STRETCH)
    offsets = np.arange(RESTARTS * stretches + 1) * length // stretches
    data = Data((copies * len(known) + puzzle.text).ravel(), offsets)

    counts = rng.random((RESTARTS, *allowed.shape)) * puzzle.counts[:, None]
    for _ in range(_ITERATIONS):
        counts = (counts + _PSEUDOCOUNT) * allowed
        totals = counts.sum(axis=1, keepdims=True)
        job = Job(chain, _Keys(counts / np.where(totals > 0, totals, 1.0)), data)
        scores, found = engine.smooth(job, attrgetter("states"), by_row=True)
        counts = found.reshape(counts.shape)
    ranking = np.argsort(-scores.reshape(RESTARTS, -1).sum(axis=1), kind="stable")
    keys: Ints = counts.argmax(axis=2)[ranking]
    return keys
