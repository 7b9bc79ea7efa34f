"""Work on observations and covariates, with neighbouring positions in the vector lanes."""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm.simd import (
    LANES,
    at_most,
    exp,
    if_less,
    lane_numbers,
    load_lanes,
    load_tile,
    maximum,
    multiply_add,
    row_of,
    scatter,
    spread,
    store,
    store_lanes,
    sum_of_lanes,
    sum_of_rows,
    tile_of,
    tile_type,
)

_BLOCK = 16 * LANES  # positions taken at a time, so that they stay in the first-level cache
_ROW = _BLOCK + 8  # a block's rows then fall in different sets of the cache
_TILE = tile_type(4, LANES)
_LOG_TWO_PI = math.log(2 * math.pi)
_COSINE_SERIES = np.array([(-1) ** n / math.factorial(2 * n) for n in range(11, -1, -1)])
_SINE_SERIES = np.array([(-1) ** n / math.factorial(2 * n + 1) for n in range(11, -1, -1)])


@no_refcount
def _transpose_block(array: Floats, begin: int, block: Floats) -> int:
    """Copy the columns of `array[begin:]` to the rows of `block`, filling whole lanes."""
    count = min(_BLOCK, len(array) - begin)
    for column in range(array.shape[1]):
        source = array[begin : begin + count, column]
        target = block[column]
        for t in range(count):
            target[t] = source[t]
        for t in range(count, -(-count // LANES) * LANES):
            target[t] = 0.0
    return count


@kernel
def tabulate(log_densities: Floats, logs: bool, table: Floats, tops: Floats) -> bool:
    """Copy `log_densities` (T x SK) to `table` (T x S x K), less the largest of each K.

    Those go to `tops` (S x T). Unless `logs`, the table gets the exponentials. The result is
    whether all were sound: not NaN, nor +inf. The table has one more row, for spare lanes.
    """
    models, states = table.shape[1:]
    given = np.empty((models * states, _ROW))
    made = np.empty((1, 1), _TILE)
    faults = row_of(made, 0.0)
    for begin in range(0, len(log_densities), _BLOCK):
        for t in range(0, _transpose_block(log_densities, begin, given), LANES):
            rows = at_most(lane_numbers(made) + (begin + t), len(log_densities)) * models
            for model in range(models):
                first = model * states
                top = row_of(made, -math.inf)
                for state in range(first, first + states):
                    top = maximum(load_lanes(given, state, t), top)
                    faults = if_less(load_lanes(given, state, t), math.inf, faults, 1.0)
                top = if_less(-math.inf, top, top, 0.0)
                store_lanes(tops, model, begin + t, top)
                for state in range(0, states, 4):
                    for row in range(min(4, states - state)):
                        relative = load_lanes(given, first + state + row, t) - top
                        store(made, 0, row, relative if logs else exp(relative))
                    scatter(table, (rows + model) * states, state, load_tile(made, 0, 0))
    sound: bool = sum_of_lanes(faults) == 0
    return sound


@kernel
def diagonal_gaussian(values: Floats, means: Floats, variances: Floats, logs: Floats) -> None:
    """Fill `logs` (K x T) with the log-densities of `values` (T x D), leaving out each NaN."""
    states, size = means.shape
    given = np.empty((size, _ROW))
    shape = np.empty((1, 1), _TILE)
    peaks = np.empty((states, size))
    whiteners = np.empty((states, size))
    for state in range(states):
        for d in range(size):
            peaks[state, d] = -(_LOG_TWO_PI + math.log(variances[state, d])) / 2
            whiteners[state, d] = math.sqrt(0.5) / math.sqrt(variances[state, d])
    for begin in range(0, len(values), _BLOCK):
        count = _transpose_block(values, begin, given)
        for state in range(states):
            for t in range(0, count, LANES):
                total = row_of(shape, 0.0)
                for d in range(size):
                    value = load_lanes(given, d, t)
                    white = (value - means[state, d]) * whiteners[state, d]
                    more = total + (peaks[state, d] - white * white)
                    total = if_less(value, math.inf, more, total)
                store_lanes(logs, state, begin + t, total)


@kernel
def full_gaussian(
    values: Floats, means: Floats, whiteners: Floats, peaks: Floats, logs: Floats
) -> None:
    """Fill `logs` (K x T) as `arithmetic.whitened_logs` does, from `whiteners` in tiles."""
    states, size = means.shape
    tiles = -(-means.shape[1] // 4)
    given = np.empty((size, _ROW))
    centred = np.empty((size, LANES))
    shape = np.empty((1, 1), _TILE)
    for begin in range(0, len(values), _BLOCK):
        count = _transpose_block(values, begin, given)
        for state in range(states):
            for t in range(0, count, LANES):
                for d in range(size):
                    store_lanes(centred, d, 0, load_lanes(given, d, t) - means[state, d])
                squares = tile_of(shape, 0.0)
                for tile in range(tiles):
                    white = tile_of(shape, 0.0)
                    first = (state * tiles + tile) * size
                    for d in range(min(4 * tile + 4, size)):  # the matrix is triangular
                        weights = spread(shape, whiteners, first + d)
                        white = multiply_add(load_lanes(centred, d, 0), weights, white)
                    squares = multiply_add(white, white, squares)
                density = multiply_add(sum_of_rows(squares), -0.5, peaks[state])
                store_lanes(logs, state, begin + t, density)


@kernel
def linear(features: Floats, coefficients: Floats, logs: Floats) -> None:
    """Fill `logs` (K x T) from `features` (F x T), leaving out each term that is 0 or NaN."""
    states, size = coefficients.shape
    given = np.empty((size, _ROW))
    shape = np.empty((1, 1), _TILE)
    for begin in range(0, features.shape[1], _BLOCK):
        count = _transpose_block(features.T, begin, given)
        for state in range(states):
            for t in range(0, count, LANES):
                total = row_of(shape, 0.0)
                for term in range(size):
                    value = load_lanes(given, term, t)
                    more = multiply_add(value, coefficients[state, term], total)
                    total = if_less(0.0, value, more, total)
                    total = if_less(value, 0.0, more, total)
                store_lanes(logs, state, begin + t, total)


@kernel
def cosines_and_sines(angles: Floats, results: Floats) -> None:
    """Fill 2 x N `results` from N x 1 `angles` within 2 pi of 0. NumPy takes ten times as long."""
    given = np.empty((1, _ROW))
    for begin in range(0, len(angles), _BLOCK):
        for t in range(0, _transpose_block(angles, begin, given), LANES):
            quarter = load_lanes(given, 0, t) * 0.25
            square = quarter * quarter
            cosine = square * 0.0
            sine = square * 0.0
            for term in range(len(_COSINE_SERIES)):
                cosine = multiply_add(cosine, square, _COSINE_SERIES[term])
                sine = multiply_add(sine, square, _SINE_SERIES[term])
            sine *= quarter
            for _ in range(2):  # the angle is doubled
                doubled = 2.0 * sine * cosine
                cosine = 1.0 - 2.0 * sine * sine
                sine = doubled
            store_lanes(results, 0, begin + t, cosine)
            store_lanes(results, 1, begin + t, sine)


@kernel
def softmax_rows(coefficients: Floats, covariates: Floats, matrices: Floats) -> None:
    """Fill T x R x K `matrices` by a multinomial logit, from T x C `covariates`.

    `coefficients[r, j]` are those of row r's step into state j: the intercept, and then C slopes.
    """
    rows, states, width = coefficients.shape
    given = np.empty((width - 1, _ROW))
    weights = np.empty((states, LANES))
    made = np.empty((1, 1), _TILE)
    for begin in range(0, len(covariates), _BLOCK):
        count = _transpose_block(covariates, begin, given)
        for d in range(width - 1):  # spare lanes repeat the last position, and write its values
            for t in range(count, -(-count // LANES) * LANES):
                given[d, t] = given[d, count - 1]
        for t in range(0, count, LANES):
            firsts = at_most(lane_numbers(made) + (begin + t), len(covariates) - 1) * rows
            for r in range(rows):
                top = row_of(made, -math.inf)
                total = row_of(made, 0.0)
                for j in range(states):
                    logit = row_of(made, coefficients[r, j, 0])
                    for c in range(1, width):
                        covariate = load_lanes(given, c - 1, t)
                        logit = multiply_add(covariate, coefficients[r, j, c], logit)
                    store_lanes(weights, j, 0, logit)
                    top = maximum(top, logit)
                for j in range(states):
                    weight = exp(load_lanes(weights, j, 0) - top)
                    store_lanes(weights, j, 0, weight)
                    total += weight
                scale = 1.0 / total
                for state in range(0, states, 4):
                    for row in range(min(4, states - state)):
                        store(made, 0, row, load_lanes(weights, state + row, 0) * scale)
                    scatter(matrices, (firsts + r) * states, state, load_tile(made, 0, 0))


@kernel
def logit_derivatives(
    steps: Floats, matrices: Floats, terms: Floats, slopes: Floats, curvatures: Floats
) -> None:
    """Add up the derivatives of the log-probability of T x RK `steps`, under T x RK `matrices`.

    They are by the coefficients of the T x W `terms`. `slopes` is R x K x W, and `curvatures` is
    R x K x W x K x W. Both are left alone for staying, which has no coefficients.
    """
    rows, states, width = slopes.shape
    counts = np.empty((rows * states, _ROW))
    chances = np.empty((rows * states, _ROW))
    given = np.empty((width, _ROW))
    spare = np.empty((2, _ROW))
    shape = np.empty((1, 1), _TILE)
    for begin in range(0, len(steps), _BLOCK):
        count = _transpose_block(steps, begin, counts)
        _transpose_block(matrices, begin, chances)
        _transpose_block(terms, begin, given)
        for r in range(rows):
            first = r * states
            own = r % states
            for t in range(0, count, LANES):
                visits = row_of(shape, 0.0)
                for j in range(states):
                    visits += load_lanes(counts, first + j, t)
                store_lanes(spare, 0, t, visits)
            for j in range(states):
                for w in range(0 if j == own else width):
                    surprise = row_of(shape, 0.0)
                    for t in range(0, count, LANES):
                        term = load_lanes(given, w, t)
                        expected = load_lanes(spare, 0, t) * load_lanes(chances, first + j, t)
                        gap = load_lanes(counts, first + j, t) - expected
                        surprise = multiply_add(gap, term, surprise)
                        store_lanes(spare, 1, t, expected * term)
                    slopes[r, j, w] += sum_of_lanes(surprise)
                    for k in range(states):
                        for v in range(0 if k == own else width):
                            total = row_of(shape, 0.0)
                            same = 1.0 if j == k else 0.0
                            for t in range(0, count, LANES):
                                others = same - load_lanes(chances, first + k, t)
                                product = load_lanes(spare, 1, t) * load_lanes(given, v, t)
                                total = multiply_add(product, others, total)
                            curvatures[r, j, w, k, v] += sum_of_lanes(total)


@kernel
def sums_by_row(rows: Ints, weights: Floats, sums: Floats) -> None:
    """Add each row of `weights` to the row of `sums` that `rows` gives for it."""
    for t, row in enumerate(rows):
        for column in range(weights.shape[1]):
            sums[row, column] += weights[t, column]


@kernel
def moments(
    values: Floats, weights: Floats, near: Floats, seen: Floats, means: Floats, scatters: Floats
) -> None:
    """Under each column of `weights` (T x K), the moments of `values` (T x D).

    `seen` (K x D) gets the weight of what is not NaN. `scatters`, about the `means`, is K x D x D
    for complete values, K x D x 1 for the squares alone, or K x D x 0. The sums are taken about
    `near`, and again about the means if those are so far off that the scatter would cancel.
    """
    states, size, products = scatters.shape
    given = np.empty((size, _ROW))
    shares = np.empty((states, _ROW))
    weighted = np.empty((1, _ROW))
    sums = np.empty((states * size, (3 + products) * LANES))
    for state in range(states):
        for d in range(size):
            means[state, d] = near[state, d]
    for _ in range(3):
        sums[:] = 0.0
        for begin in range(0, len(values), _BLOCK):
            count = _transpose_block(values, begin, given)
            _transpose_block(weights, begin, shares)
            for state in range(states):
                for d in range(size):
                    _add_block(given, shares, count, means, state, d, products, weighted, sums)
        if _finish_moments(sums, seen, means, scatters):
            return


@no_refcount
def _add_block(
    given: Floats,
    shares: Floats,
    count: int,
    centres: Floats,
    state: int,
    d: int,
    products: int,
    weighted: Floats,
    sums: Floats,
) -> None:
    """A row of `sums` has the lanes of the weight, the value, its square, and its products."""
    cell = state * len(given) + d
    seen = load_lanes(sums, cell, 0)
    total = load_lanes(sums, cell, LANES)
    squares = load_lanes(sums, cell, 2 * LANES)
    for t in range(0, count, LANES):
        value = load_lanes(given, d, t)
        share = if_less(value, math.inf, load_lanes(shares, state, t), 0.0)
        centred = if_less(value, math.inf, value - centres[state, d], 0.0)
        product = centred * share
        if products > 1:
            store_lanes(weighted, 0, t, product)
        seen = seen + share
        total = total + product
        squares = multiply_add(product, centred, squares)
    store_lanes(sums, cell, 0, seen)
    store_lanes(sums, cell, LANES, total)
    store_lanes(sums, cell, 2 * LANES, squares)
    for e in range(d if products > 1 else 0):
        total = load_lanes(sums, cell, (3 + e) * LANES)
        for t in range(0, count, LANES):
            centred = load_lanes(given, e, t) - centres[state, e]
            total = multiply_add(load_lanes(weighted, 0, t), centred, total)
        store_lanes(sums, cell, (3 + e) * LANES, total)


@no_refcount
def _finish_moments(sums: Floats, seen: Floats, means: Floats, scatters: Floats) -> bool:
    """Move the sums from the centres to the means, and say whether enough digits are left."""
    states, size, products = scatters.shape
    accurate = True
    for state in range(states):
        for d in range(size):
            cell = state * size + d
            weight = sum_of_lanes(load_lanes(sums, cell, 0))
            seen[state, d] = weight
            total = sum_of_lanes(load_lanes(sums, cell, LANES))
            shift = total / weight if weight > 0 else 0.0
            means[state, d] += shift
            if products == 0:
                continue
            squares = sum_of_lanes(load_lanes(sums, cell, 2 * LANES))
            accurate &= not shift * total > 0.999 * squares
            scatters[state, d, min(d, products - 1)] = squares - shift * total
            for e in range(d if products > 1 else 0):
                other = sum_of_lanes(load_lanes(sums, state * size + e, LANES))
                product = sum_of_lanes(load_lanes(sums, cell, (3 + e) * LANES)) - shift * other
                scatters[state, d, e] = product
                scatters[state, e, d] = product
    return accurate
