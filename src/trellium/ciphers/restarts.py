"""First guesses at a key: Baum-Welch with locked transitions, from many random starts at once.

The states are letters, the transitions are the language's, and the emissions are the key to be
learnt (Knight, Nair, Rathod and Yamada 2006).
"""

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.puzzle import UNKNOWN, Puzzle
from trellium.components import stacked
from trellium.emissions import Categorical
from trellium.learning.em import e_step
from trellium.learning.locks import restrictions_for
from trellium.learning.optimiser import Optimiser, Run
from trellium.learning.training_data import TrainingData, parts_of
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM, stack_of

RESTARTS = 16
_ITERATIONS = 50
# A tenth is added to every count, so that a letter which a symbol has lost can be won back.
_PRIOR = {"emissions": 1.1}


def guess_keys(puzzle: Puzzle, rng: np.random.Generator) -> Ints:
    """A key for each restart, from the likeliest to the least."""
    letters = max(puzzle.choices, int(puzzle.known.max()) + 1)
    pairs, letter = puzzle.ngrams.pairs[:letters, :letters], np.arange(letters)[:, None]
    allowed = np.where(puzzle.known == UNKNOWN, letter < puzzle.choices, letter == puzzle.known)
    # A letter that no symbol can stand for emits one more, which never occurs.
    allowed = np.column_stack([allowed, ~allowed.any(axis=1)])
    draws = rng.random((RESTARTS, len(puzzle.known), letters)).mT * puzzle.counts
    tables = (np.pad(draws, [(0, 0), (0, 0), (0, 1)]) + 0.1) * allowed
    keys = [Categorical(table / table.sum(axis=1, keepdims=True)) for table in tables]
    model = HMM(pairs.sum(axis=1) / pairs.sum(), pairs / pairs.sum(axis=1, keepdims=True), keys[0])

    stack, data = stack_of(model), TrainingData.of(model, parts_of([puzzle.text]), _ITERATIONS)
    optimiser = Optimiser.of(e_step, stack, restrictions_for(model, "transitions", _PRIOR), None)
    runs = [Run(number, stack.replace(emissions=key)) for number, key in enumerate(keys)]
    workers = Workers(data, stack, stackable=True)
    runs = workers.advance(optimiser, runs, _ITERATIONS - 1)
    together = (stacked([run.stack for run in group]) for group in workers.groups(runs))
    counts = [workers.count(optimiser.e_step, models) for models in together]
    emitted = np.concatenate([each.emissions for each in counts]).reshape(RESTARTS, letters, -1)
    ranking = np.argsort([-run.history[-1] for run in runs], kind="stable")
    guesses: Ints = emitted[ranking, :, :-1].argmax(axis=1)
    return guesses
