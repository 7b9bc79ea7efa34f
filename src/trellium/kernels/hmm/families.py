"""The loops that single families need: filling a Gaussian's gaps, and drawing with lags."""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount


@kernel
def impute(
    centred: Floats,
    rows: Ints,
    precision: Floats,
    weights: Floats,
    peaks: Floats,
    uncertainty: Floats,
) -> None:
    """Replace each NaN in these `rows` of `centred` (T x D) by its conditional mean.

    Each row's conditional log-density at those means goes to `peaks`, and the conditional
    covariances, times the rows' `weights`, are added to `uncertainty` (D x D). Only the missing
    numbers' block of the `precision` matrix is inverted, and only where a row has other gaps.
    """
    size = centred.shape[1]
    columns = np.empty(size, np.int64)
    block = np.empty((size, size))
    pulls = np.empty(size)
    count = 0
    peak = 0.0
    for row in rows:
        before = count
        count = 0
        changed = False
        for column in range(size):
            if math.isnan(centred[row, column]):
                changed |= count >= before or columns[count] != column
                columns[count] = column
                centred[row, column] = 0.0
                count += 1
        if changed or count != before:
            for i in range(count):
                for j in range(count):
                    block[i, j] = precision[columns[i], columns[j]]
            peak = (_invert(block, count) - count * math.log(2 * math.pi)) / 2
        peaks[row] = peak
        for i in range(count):
            pull = 0.0
            for column in range(size):
                pull += precision[columns[i], column] * centred[row, column]
            pulls[i] = pull
        for i in range(count):
            for j in range(count):
                centred[row, columns[i]] -= block[i, j] * pulls[j]
                uncertainty[columns[i], columns[j]] += weights[row] * block[i, j]


@no_refcount
def _invert(matrix: Floats, size: int) -> float:
    """A positive definite corner, in place, by Gauss-Jordan. Returns its log-determinant."""
    log_determinant = 0.0
    for pivot in range(size):
        value = matrix[pivot, pivot]
        own = matrix[pivot]
        log_determinant += math.log(value)
        own[pivot] = 1.0
        for column in range(size):
            own[column] /= value
        for row in range(size):
            if row != pivot:
                other = matrix[row]
                factor = matrix[row, pivot]
                other[pivot] = 0.0
                for column in range(size):
                    other[column] -= factor * own[column]
    return log_determinant


@kernel
def autoregress(series: Floats, before: Floats, states: Ints, coefficients: Floats) -> None:
    """Add to each row of `series` (T x D) its state's `coefficients` times the rows before it.

    `before` (L x D) is what precedes the first row, from the latest back.
    """
    size = series.shape[1]
    for t in range(len(series)):
        for lag in range(len(before)):
            past = series[t - lag - 1] if t > lag else before[lag - t]
            for d in range(size):
                for e in range(size):
                    series[t, d] += coefficients[states[t], d, lag * size + e] * past[e]
