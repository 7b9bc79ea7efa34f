"""A start from the chain's own long-run distribution."""

from typing import Self

import numpy as np

from trellium.arrays import Floats, Ints, ratio
from trellium.families.restrictions import Restrictions
from trellium.inference.long_run import stationary_distributions
from trellium.start.base import Start

_TRIES = 8


class StationaryStart(Start):
    """What `HMM` makes of "stationary". It has no parameters of its own.

    The first states are then evidence about the transitions. Any family of those can be trained
    numerically under it, and the other two methods are shortcuts for a free matrix.
    """

    side_by_side = True

    def __init__(self) -> None:
        pass

    def distribution(self, matrix: Floats) -> Floats:
        return stationary_distributions(_by_model(matrix))[0].ravel()

    def permuted(self, order: Ints) -> Self:
        return self

    def matrix_gradient(self, matrix: Floats, firsts: Floats) -> Floats:
        """Of the log-probability of the `firsts` states, by each cell of the `matrix`."""
        shares, fundamental = stationary_distributions(_by_model(matrix))
        pulls = fundamental @ ratio(firsts.reshape(shares.shape), shares)[:, :, None]
        return np.asarray((shares[:, :, None] * pulls.mT).reshape(matrix.shape))

    def updated_matrix(
        self, matrix: Floats, steps: Floats, firsts: Floats, restrictions: Restrictions
    ) -> Floats:
        """A likelier matrix, given the expected `steps` and `firsts` states.

        This is a growth transform (Gopalakrishnan and others 1991), which rests only at the peak.
        The start's gradient joins the counts, with as much of the old matrix as makes it a gain.
        """
        steps = restrictions.with_pseudocounts("probabilities", steps, matrix)
        pull = self.matrix_gradient(matrix, firsts)
        pull -= (pull * matrix).sum(axis=1, keepdims=True)
        shortfall = np.where(matrix > 0, -pull - ratio(steps, matrix) / 2, 0)
        inertia = np.maximum(shortfall.max(axis=1, keepdims=True), 0)
        to_beat = self._objectives(matrix, steps, firsts) - 1e-10
        pending = np.ones(len(to_beat), np.bool_)
        new = matrix
        for _ in range(_TRIES):
            weights = np.maximum(steps + matrix * (pull + inertia), 0)
            tried = restrictions.normalised("probabilities", weights, matrix)
            gained = pending & (self._objectives(tried, steps, firsts) >= to_beat)
            new = np.where(gained.repeat(matrix.shape[1])[:, None], tried, new)
            pending &= ~gained
            if not pending.any():
                break
            inertia = 4 * inertia + (steps + abs(pull * matrix)).sum(axis=1, keepdims=True)
        return new

    def _objectives(self, matrix: Floats, steps: Floats, firsts: Floats) -> Floats:
        """The expected log-probability of the path of states, for each model."""
        by_state = (steps * np.log(np.maximum(matrix, 1e-300))).sum(axis=1)
        by_state += firsts * np.log(np.maximum(self.distribution(matrix), 1e-300))
        return np.asarray(by_state.reshape(-1, matrix.shape[1]).sum(axis=1))


def _by_model(matrix: Floats) -> Floats:
    """S x K x K, from the rows of S models side by side."""
    states = matrix.shape[1]
    return matrix.reshape(-1, states, states)
