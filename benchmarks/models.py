"""Random models and data to measure on."""

import numpy as np

from trellium import HMM, Categorical


def random_model(states, emissions, stay=0.0, seed=0):
    """`emissions` is a family or a number of symbols, and `stay` is added to the self-loops."""
    rng = np.random.default_rng(seed)
    if isinstance(emissions, int):
        emissions = Categorical(rng.dirichlet(np.ones(emissions), states))
    moves = rng.dirichlet(np.ones(states), states) * (1 - stay) + stay * np.eye(states)
    return HMM(rng.dirichlet(np.ones(states)), moves, emissions)


def random_symbols(symbols, count, length, seed=1):
    """An array with a sequence to a row or, if `length` is a range, a list of ragged ones."""
    rng = np.random.default_rng(seed)
    if isinstance(length, range):
        return [rng.integers(symbols, size=size) for size in rng.choice(length, count)]
    return rng.integers(symbols, size=(count, length))
