"""Transitions that follow covariates by a multinomial logit.

`coefficients[r, j]` are those of row r's step into state j: the intercept, and then C slopes.
"""

import math

import numpy as np

from trellium.arrays import Floats
from trellium.kernels.compiler import kernel


@kernel
def softmax_rows(coefficients: Floats, covariates: Floats, matrices: Floats) -> None:
    """Fill T x R x K `matrices`, from T x C `covariates`."""
    rows, states, width = coefficients.shape
    for t in range(len(covariates)):
        for r in range(rows):
            top = -np.inf
            for j in range(states):
                logit = coefficients[r, j, 0]
                for c in range(1, width):
                    logit += coefficients[r, j, c] * covariates[t, c - 1]
                matrices[t, r, j] = logit
                top = max(top, logit)
            total = 0.0
            for j in range(states):
                weight = 1.0 if matrices[t, r, j] == top else math.exp(matrices[t, r, j] - top)
                matrices[t, r, j] = weight
                total += weight
            for j in range(states):
                matrices[t, r, j] /= total


@kernel
def surprises(steps: Floats, matrices: Floats, gaps: Floats, spreads: Floats) -> None:
    """Compare T x R x K expected `steps` with `matrices`, in the K - 1 ways of leaving each row.

    `gaps` (T x R x K-1) get the counts less what the matrices expect, and `spreads`
    (T x R x K-1 x K-1) the covariances of those counts.
    """
    _, rows, states = steps.shape
    for t in range(len(steps)):
        own = 0
        for r in range(rows):
            visits = 0.0
            for j in range(states):
                visits += steps[t, r, j]
            for a in range(states - 1):
                j = a + (a >= own)
                expected = visits * matrices[t, r, j]
                gaps[t, r, a] = steps[t, r, j] - expected
                for b in range(states - 1):
                    spreads[t, r, a, b] = expected * ((a == b) - matrices[t, r, b + (b >= own)])
            own = 0 if own == states - 1 else own + 1
