"""Work on real-valued observations, with neighbouring positions in the vector lanes."""

import math

import numpy as np

from trellium.arrays import Floats
from trellium.kernels.compiler import helper, kernel
from trellium.kernels.hmm.layout import TILE
from trellium.kernels.hmm.simd import (
    LANES,
    Vector,
    if_less,
    load_row,
    load_tile,
    maximum,
    multiply_add,
    power_of_two,
    row_of,
    scatter,
    store,
)

_ROWS = 16  # of lanes, taken at a time so that they stay in the first-level cache
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52  # adding this leaves no bits for a fraction
_TAYLOR = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])


def in_lanes(height: int, positions: int) -> Floats:
    """Room for `height` numbers at each position, rounded up to whole lanes."""
    return np.empty((height, -(-positions // LANES), LANES))


@helper
def _exp(row: Vector) -> Vector:
    """For numbers up to 0, to within rounding; what would lose digits to underflow becomes 0."""
    x = maximum(row, -708.0)
    doublings = multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    rest = multiply_add(doublings, -_LN2_LOW, multiply_add(doublings, -_LN2_HIGH, x))
    series = row_of(0.0)
    for term in range(len(_TAYLOR)):
        series = multiply_add(series, rest, _TAYLOR[term])
    return if_less(row, -708.0, 0.0, series * power_of_two(doublings))


@helper
def _into_lanes(array: Floats, begin: int, lanes: Floats) -> int:
    """Set `lanes[column]` to the next of `array[begin:, column]`; return the rows they fill."""
    count = min(_ROWS * LANES, len(array) - begin)
    rows = -(-count // LANES)
    flat = lanes.reshape(len(lanes), -1)
    for column in range(array.shape[1]):
        source, target = array[begin : begin + count, column], flat[column]
        for t in range(count):
            target[t] = source[t]
        for t in range(count, rows * LANES):
            target[t] = 0.0
    return rows


@kernel
def tabulate(log_densities: Floats, logs: bool, table: Floats, tops: Floats) -> None:
    """Copy each row of `log_densities` (T x K) to `table`, less its largest, which goes to `tops`.

    Unless `logs`, the table gets the exponentials. Both have room for T rounded up to whole lanes,
    `tops` as 1 x rows x LANES. A row with a NaN or +inf gets a top that is not finite.
    """
    states, width = log_densities.shape[1], table.shape[1]
    given, made = np.empty((states, _ROWS, LANES)), np.empty((1, width, LANES))
    made[:], starts = -math.inf if logs else 0.0, np.arange(LANES) * width
    for begin in range(0, len(log_densities), _ROWS * LANES):
        for row in range(_into_lanes(log_densities, begin, given)):
            top, check = row_of(-math.inf), row_of(0.0)
            for state in range(states):
                top = maximum(load_row(given, state, row), top)
                check = if_less(load_row(given, state, row), math.inf, check, math.nan)
            top = if_less(-math.inf, top, top, 0.0)
            store(tops, 0, begin // LANES + row, top + check)
            for state in range(states):
                relative = load_row(given, state, row) - top
                store(made, 0, state, relative if logs else _exp(relative))
            first = (begin + row * LANES) * width
            for state in range(0, width, TILE):
                scatter(table, starts, first + state, load_tile(made, 0, state))


@kernel
def gaussian_logs(
    values: Floats, means: Floats, whiteners: Floats, peaks: Floats, logs: Floats
) -> None:
    """Fill `logs` (K x rows x LANES) with the log-densities of `values` (T x D).

    `whiteners` are the inverse Cholesky factors, K x D x D, or just their diagonals, K x D x 1.
    """
    size, full = values.shape[1], whiteners.shape[2] > 1
    given = np.empty((size, _ROWS, LANES))
    for begin in range(0, len(values), _ROWS * LANES):
        for row in range(_into_lanes(values, begin, given)):
            for state in range(len(means)):
                distance = row_of(0.0)
                for d in range(size):
                    white = (load_row(given, d, row) - means[state, d]) * whiteners[
                        state, d, d * full
                    ]
                    for e in range(d * full):
                        centred = load_row(given, e, row) - means[state, e]
                        white = multiply_add(centred, whiteners[state, d, e], white)
                    distance = multiply_add(white, white, distance)
                store(logs, state, begin // LANES + row, multiply_add(distance, -0.5, peaks[state]))


@kernel
def sum_moments(
    values: Floats, weights: Floats, centres: Floats, visits: Floats, sums: Floats
) -> None:
    """Add up `weights` (T x K), times each centred value (T x D), and times each product of two.

    The first goes to `visits` (1 x K x LANES), and the second to `sums[k * D + d, 0]`. The rest of
    that row is for the square alone if it has one more cell, or else for the lower triangle.
    """
    size, products = values.shape[1], sums.shape[1] - 1
    given, shares = np.empty((size, _ROWS, LANES)), np.empty((len(centres), _ROWS, LANES))
    weighted = np.empty((1, _ROWS, LANES))
    for begin in range(0, len(values), _ROWS * LANES):
        rows = _into_lanes(values, begin, given)
        _into_lanes(weights, begin, shares)
        for state in range(len(centres)):
            total = load_row(visits, 0, state)
            for row in range(rows):
                total += load_row(shares, state, row)
            store(visits, 0, state, total)
            for d in range(size):
                cell, last = state * size + d, min(d + 1, products)
                total, squares = load_row(sums, cell, 0), load_row(sums, cell, last)
                for row in range(rows):
                    centred = load_row(given, d, row) - centres[state, d]
                    product = centred * load_row(shares, state, row)
                    store(weighted, 0, row, product)
                    total, squares = total + product, multiply_add(product, centred, squares)
                store(sums, cell, 0, total)
                store(sums, cell, last, squares)
                for e in range(last - 1):
                    total = load_row(sums, cell, 1 + e)
                    for row in range(rows):
                        centred = load_row(given, e, row) - centres[state, e]
                        total = multiply_add(load_row(weighted, 0, row), centred, total)
                    store(sums, cell, 1 + e, total)
