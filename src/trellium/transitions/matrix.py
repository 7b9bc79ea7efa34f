"""The textbook's transitions: one free matrix for all steps."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, ratio
from trellium.components import Restrictions
from trellium.inference.markov import balanced
from trellium.parameters import Estimate, Probabilities
from trellium.transitions.base import Transitions

_TRIES = 8


class TransitionMatrix(Transitions):
    """What `HMM` makes of a matrix.

    probabilities: K x K, from row to column.
    ends: whether there is one more column, for the end of the sequence.
    """

    probabilities = Probabilities("K x N")
    side_by_side = True

    def __init__(self, probabilities: ArrayLike, ends: bool = False) -> None:
        self.probabilities, self.ends = probabilities, ends

    def matrix(self) -> Floats:
        return self.probabilities[:, :-1] if self.ends else self.probabilities

    def endings(self) -> Floats | None:
        return self.probabilities[:, -1] if self.ends else None

    def statistics(self, steps: Floats, endings: Floats) -> Floats:
        return np.column_stack([steps, endings]) if self.ends else steps

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        rows = restrictions.distributions("probabilities", statistics, self.probabilities)
        return type(self)(Estimate(rows), self.ends)

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        return {"probabilities": ratio(statistics, self.probabilities)}

    def permuted(self, order: Ints) -> Self:
        columns = np.append(order, len(order)) if self.ends else order
        return type(self)(self.probabilities[np.ix_(order, columns)], self.ends)


def start_gradient(matrices: Floats, firsts: Floats) -> Floats:
    """Of the log-probability of the `firsts` states (S x K), by each cell of the `matrices`."""
    shares, fundamental = balanced(matrices)
    return np.asarray(shares[:, :, None] * (fundamental @ ratio(firsts, shares)[:, :, None]).mT)


def _objective(matrices: Floats, steps: Floats, firsts: Floats) -> Floats:
    moving = steps * np.log(np.maximum(matrices, 1e-300))
    starting = firsts * np.log(np.maximum(balanced(matrices)[0], 1e-300))
    return np.asarray(moving.sum(axis=(1, 2)) + starting.sum(axis=1))


def stationary_step(
    matrix: Floats, steps: Floats, firsts: Floats, restrictions: Restrictions
) -> TransitionMatrix:
    """The M-step of a chain that starts from its own stationary distribution.

    The first states are then evidence about the transitions too, and there is no closed form. This
    is a growth transform (Gopalakrishnan and others 1991), which rests only at the exact peak. The
    start's gradient is added to the counts, with as much of the old matrix as makes it a gain.
    """
    shape = *firsts.shape, firsts.shape[1]
    if (prior := restrictions.priors.get("probabilities")) is not None:
        steps = np.maximum(steps + (prior - 1) * (matrix > 0), 0)
    old, steps = matrix.reshape(shape), steps.reshape(shape)
    pull = start_gradient(old, firsts)
    pull -= (pull * old).sum(axis=2, keepdims=True)
    shortfall = np.where(old > 0, -pull - ratio(steps, old) / 2, 0).max(axis=2, keepdims=True)
    inertia, new = np.maximum(shortfall, 0), old
    to_beat, pending = _objective(old, steps, firsts), np.ones(len(old), np.bool_)
    for _ in range(_TRIES):
        weights = (steps + old * (pull + inertia)).reshape(matrix.shape).clip(0)
        tried = restrictions.normalised("probabilities", weights, matrix).reshape(shape)
        gained = pending & (_objective(tried, steps, firsts) >= to_beat - 1e-10)
        new, pending = np.where(gained[:, None, None], tried, new), pending & ~gained
        if not pending.any():
            break
        inertia = 4 * inertia + (steps + abs(pull * old)).sum(axis=2, keepdims=True)
    return TransitionMatrix(Estimate(new.reshape(matrix.shape)))
