"""Gaussian densities and moments. Positions lie along the last axis, where loops vectorise."""

import numpy as np

from trellium.arrays import Floats
from trellium.kernels.compiler import helper, kernel

_BLOCK = 256  # positions at a time, to stay in the first-level cache


@helper
def _centre(values: Floats, begin: int, mean: Floats, centred: Floats) -> int:
    count = min(_BLOCK, values.shape[1] - begin)
    for d in range(len(values)):
        source, target, middle = values[d, begin : begin + count], centred[d], mean[d]
        for t in range(count):
            target[t] = source[t] - middle
    return count


@kernel
def subtract_distances(values: Floats, means: Floats, whiteners: Floats, logs: Floats) -> None:
    """Take half the squared Mahalanobis distances of `values` (D x T) from `logs` (K x T).

    `whiteners` are the inverse Cholesky factors, K x D x D, or just their diagonals, K x D x 1.
    """
    centred, white = np.empty((len(values), _BLOCK)), np.empty(_BLOCK)
    for begin in range(0, values.shape[1], _BLOCK):
        for state in range(len(means)):
            count = _centre(values, begin, means[state], centred)
            out = logs[state, begin : begin + count]
            for d in range(len(values)):
                column = min(d, whiteners.shape[2] - 1)
                factor, row = whiteners[state, d, column], centred[d]
                for t in range(count):
                    white[t] = factor * row[t]
                for e in range(column):
                    factor, row = whiteners[state, d, e], centred[e]
                    for t in range(count):
                        white[t] += factor * row[t]
                for t in range(count):
                    out[t] -= 0.5 * white[t] * white[t]


@kernel
def sum_moments(values: Floats, weights: Floats, centres: Floats, sums: Floats) -> None:
    """Add up `weights` (K x T) times each centred value (D x T), and times each product of two.

    `sums[k, d, 0]` is for the values. The rest of `sums[k, d]` is for the squares alone if it has
    one more cell, and otherwise for the lower triangle.
    """
    centred, weighted = np.empty((len(values), _BLOCK)), np.empty(_BLOCK)
    # Numba may not reorder a sum to vectorise it, so each place in a block has its own.
    partial = np.empty((len(values), sums.shape[2], _BLOCK))
    for state in range(len(centres)):
        partial[:] = 0.0
        for begin in range(0, values.shape[1], _BLOCK):
            count = _centre(values, begin, centres[state], centred)
            own = weights[state, begin : begin + count]
            for d in range(len(values)):
                row, total = centred[d], partial[d, 0]
                for t in range(count):
                    weighted[t] = own[t] * row[t]
                    total[t] += weighted[t]
                for e in range(min(d + 1, sums.shape[2] - 1)):
                    row, total = centred[d if sums.shape[2] == 2 else e], partial[d, 1 + e]
                    for t in range(count):
                        total[t] += weighted[t] * row[t]
        for d in range(len(values)):
            for e in range(sums.shape[2]):
                for t in range(min(_BLOCK, values.shape[1])):
                    sums[state, d, e] += partial[d, e, t]
