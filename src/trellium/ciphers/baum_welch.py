"""First guesses at a key, from a hidden Markov model of letters that emit symbols."""

import numpy as np

from trellium.arrays import Ints, read_only
from trellium.ciphers.puzzle import UNKNOWN, Puzzle

_RESTARTS = 16
_ITERATIONS = 50
_PSEUDOCOUNT = 0.1  # so that a letter which a symbol has lost can be won back


def guess_keys(puzzle: Puzzle, rng: np.random.Generator) -> Ints:
    """Keys from Baum-Welch, the likeliest first. Its random starts all run side by side.

    The states are letters, the transitions are the language's, and the emissions are the key to be
    learnt (Knight, Nair, Rathod and Yamada 2006).
    """
    # These are slow to import, and a short cipher does without them.
    from trellium.emissions import Categorical
    from trellium.families.parameters import Estimate
    from trellium.inference.forward_backward import expected_counts
    from trellium.inference.graph import Graph
    from trellium.inference.lattice import Lattice
    from trellium.model.likelihoods import likelihoods_of
    from trellium.model.observations import Observations

    letters = max(puzzle.choices, int(puzzle.known.max()) + 1)
    pairs = puzzle.ngrams.pairs[:letters, :letters]
    letter = np.arange(letters)[:, None]
    start = np.tile(pairs.sum(axis=1) / pairs.sum(), (_RESTARTS, 1))
    transitions = pairs / pairs.sum(axis=1, keepdims=True)
    chain = Graph(read_only(start), read_only(transitions[None]), None)
    allowed = np.where(puzzle.known == UNKNOWN, letter < puzzle.choices, letter == puzzle.known)
    cipher = Observations(puzzle.text, np.array([0, len(puzzle.text)]))
    uniform = Categorical(np.full(allowed.shape, 1 / len(puzzle.known)))
    symbols = uniform.observation_space.vocabulary

    counts = rng.random((_RESTARTS, len(puzzle.known), letters)).mT * puzzle.counts
    for _ in range(_ITERATIONS):
        tables = (counts + _PSEUDOCOUNT) * allowed
        tables /= tables.sum(axis=2, keepdims=True).clip(min=_PSEUDOCOUNT)
        keys = Categorical(Estimate(tables.reshape(-1, len(puzzle.known))), symbols)
        likelihoods = likelihoods_of(keys, cipher, letters, _RESTARTS)
        lattice = Lattice(chain, likelihoods, cipher.offsets, cipher.sequences)
        expected = expected_counts(lattice, likelihoods, transitions=False)
        counts = expected.emissions.reshape(tables.shape)
    ranking = np.argsort(-np.asarray(expected.log_likelihood), kind="stable")
    guesses: Ints = counts[ranking].argmax(axis=1)
    return guesses
