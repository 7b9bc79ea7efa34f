"""The M-step of a chain that starts from its own stationary distribution.

The first states are then evidence about the transitions too, and there is no closed form.
"""

import numpy as np

from trellium.arrays import Floats, ratio
from trellium.components import Restrictions
from trellium.inference.markov import balanced
from trellium.parameters import Estimate
from trellium.transitions import TransitionMatrix

_TRIES = 8


def start_gradient(matrices: Floats, firsts: Floats) -> Floats:
    """Of the log-probability of the `firsts` states (S x K), by each cell of the `matrices`."""
    shares, fundamental = balanced(matrices)
    return np.asarray(shares[:, :, None] * (fundamental @ ratio(firsts, shares)[:, :, None]).mT)


def _objective(matrices: Floats, steps: Floats, firsts: Floats) -> Floats:
    moving = (steps * np.log(np.maximum(matrices, 1e-300))).sum(axis=(1, 2))
    return np.asarray(
        moving + (firsts * np.log(np.maximum(balanced(matrices)[0], 1e-300))).sum(axis=1)
    )


def stationary_step(
    matrix: Floats, steps: Floats, firsts: Floats, restrictions: Restrictions
) -> TransitionMatrix:
    """A growth transform (Gopalakrishnan and others 1991), which rests only at the exact peak.

    The start's gradient is added to the counts, with as much of the old matrix as makes it a gain.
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
        inertia = (
            4 * inertia
            + steps.sum(axis=2, keepdims=True)
            + abs(pull * old).sum(axis=2, keepdims=True)
        )
    return TransitionMatrix(Estimate(new.reshape(matrix.shape)))
