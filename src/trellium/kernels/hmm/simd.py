"""Vector arithmetic for kernels that advance several sequences at once, one in each lane.

A *row* holds one number for each lane, a *tile* is the rows of a few neighbouring states, and
*indices* are one integer for each lane. They live in registers, take the arithmetic operators, and
broadcast as NumPy does. Numba's own vectoriser does not keep sums in registers across a loop, which
is where the speed comes from, so each operation here spells out its LLVM instructions. None is
specific to one processor: LLVM splits them to fit.
"""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir

from trellium.kernels.compiler import helper
from trellium.kernels.hmm.vector_type import (
    DOUBLE,
    INT,
    LONG,
    Code,
    Parts,
    Value,
    a_boolean,
    a_full_row,
    a_row,
    a_tile,
    an_integer,
    indices,
    nothing,
    operation,
    the_largest,
)
from trellium.kernels.hmm.vector_type import LANES as LANES
from trellium.kernels.numba_internals import for_range

Vector = Any  # a row or a tile
Indices = Any

STEPS_FOUND = 32  # whose rows of a table are looked up at a time

_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52  # adding this leaves no bits for a fraction
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_LOG_SERIES = np.array([2 / power for power in range(21, 0, -2)])


@functools.cache
def tile_type(height: int, lanes: int) -> np.dtype[np.void]:
    """The element of a *trellis*: an array of steps x tiles, which fixes a kernel's shape."""
    return np.dtype([("tile", np.float64, (height, lanes))])


# The shape, which is a constant to the compiler


@operation(an_integer)
def lanes_of(code: Code, trellis: Value) -> Value:
    return LONG(code.lanes)


@operation(an_integer)
def height_of(code: Code, trellis: Value) -> Value:
    return LONG(code.height)


@operation(a_row)
def row_of(code: Code, trellis: Value, number: Parts) -> Parts:
    return [code.widened(number[0], code.lanes)]


@operation(a_tile)
def tile_of(code: Code, trellis: Value, number: Parts) -> Parts:
    if code.lanes == 1:
        return [code.widened(number[0], code.height)]
    return [code.widened(number[0], code.lanes)] * code.height


@operation(indices)
def lane_numbers(code: Code, trellis: Value) -> Parts:
    return [ir.VectorType(LONG, code.lanes)(list(range(code.lanes)))]


# Trellises


def _row_addresses(code: Code, trellis: Value, step: Value, state: Value, rows: int) -> Parts:
    first = code.address(trellis, step, code.builder.mul(state, LONG(code.lanes)))
    if code.lanes == 1:
        return [code.as_vector(first, rows)]
    return [code.builder.gep(code.as_vector(first, code.lanes), [LONG(i)]) for i in range(rows)]


@operation(a_row)
def load_row(code: Code, trellis: Value, step: Value, state: Value) -> Parts:
    return [code.builder.load(at, align=8) for at in _row_addresses(code, trellis, step, state, 1)]


@operation(a_tile)
def load_tile(code: Code, trellis: Value, step: Value, state: Value) -> Parts:
    """The tile of a step that begins with this state."""
    addresses = _row_addresses(code, trellis, step, state, code.height)
    return [code.builder.load(at, align=8) for at in addresses]


@operation(nothing)
def store(code: Code, trellis: Value, step: Value, state: Value, vector: Parts) -> None:
    """The reverse of `load_row` or `load_tile`."""
    rows = len(vector) * vector[0].type.count // code.lanes
    for part, at in zip(vector, _row_addresses(code, trellis, step, state, rows), strict=True):
        code.builder.store(part, at, align=8)


# Ordinary arrays, indexed as if they were flat


@operation(a_tile)
def spread(code: Code, trellis: Value, array: Value, row: Value) -> Parts:
    """`array[row, :height]`, the same in every lane."""
    if code.lanes == 1:
        at = code.as_vector(code.address(array, row, LONG(0)), code.height)
        return [code.builder.load(at, align=8)]
    numbers = [code.builder.load(code.address(array, row, LONG(i))) for i in range(code.height)]
    return [code.widened(code.vector([number]), code.lanes) for number in numbers]


def _take(code: Code, array: Value, cells: Parts) -> Parts:
    build = code.builder
    return [build.load(build.gep(array.data, [cell])) for cell in code.one_by_one(cells)]


@operation(indices)
def take(code: Code, integers: Value, cells: Parts) -> Parts:
    return [code.vector(_take(code, integers, cells))]


@operation(a_row)
def take_row(code: Code, floats: Value, cells: Parts) -> Parts:
    return [code.vector(_take(code, floats, cells))]


@operation(nothing)
def put_row(code: Code, array: Value, cells: Parts, row: Parts) -> None:
    """The reverse of `take_row`. An array of 32-bit integers gets whole numbers."""
    build = code.builder
    vector = row[0]
    if array.data.type.pointee == INT:
        vector = build.fptosi(vector, ir.VectorType(INT, code.lanes))
    for number, cell in zip(code.one_by_one([vector]), code.one_by_one(cells), strict=True):
        build.store(number, build.gep(array.data, [cell]))


def _addresses(code: Code, array: Value, starts: Parts, state: Value) -> Parts:
    column = code.builder.gep(array.data, [state])
    return [code.builder.gep(column, [start]) for start in starts]


def _states_left(code: Code, array: Value, state: Value) -> Value:
    width = code.builder.extract_value(array.shape, array.shape.type.count - 1)
    return code.builder.sub(width, state)


def _read(code: Code, array: Value, starts: Parts, state: Value) -> Parts:
    mask = code.first(_states_left(code, array, state), code.height)
    addresses = _addresses(code, array, starts, state)
    return code.from_lanes([code.load_masked(address, mask) for address in addresses])


@operation(a_tile)
def gather(code: Code, array: Value, starts: Parts, state: Value) -> Parts:
    """In each lane, a tile of the row that begins at its start; zeros past the row's end."""
    return _read(code, array, code.one_by_one(starts), state)


@operation(nothing)
def find_rows(
    code: Code, found: Value, array: Value, rows: Value, firsts: Parts, counts: Parts, models: Parts
) -> None:
    """Set `found[lane, step]` to where `array[rows[first + step], model]` begins.

    Each lane has only `count` steps. Past those, it gets row 0.
    """
    build = code.builder
    vector = ir.VectorType(LONG, STEPS_FOUND)
    _, model_count, width = (build.extract_value(array.shape, axis) for axis in range(3))

    def repeated(number: Value) -> Value:
        return code.widened(code.vector([number]), STEPS_FOUND)

    def narrowed(numbers: Value) -> Value:  # products of 32 bits are quicker
        return build.and_(numbers, vector([0xFFFFFFFF] * STEPS_FOUND))

    stride = narrowed(repeated(build.mul(model_count, width)))
    copies = [code.in_memory(each) for each in (firsts, counts, models)]
    with for_range(build, LONG(code.lanes)) as loop:
        first, count, model = (build.load(build.gep(copy, [loop.index])) for copy in copies)
        own = code.load_masked(build.gep(rows.data, [first]), code.first(count, STEPS_FOUND))
        starts = build.add(build.mul(narrowed(own), stride), repeated(build.mul(model, width)))
        target = build.gep(build.bitcast(found.data, vector.as_pointer()), [loop.index])
        build.store(starts, target, align=8)


def _found(code: Code, found: Value, step: Value) -> Parts:
    build = code.builder
    column = build.gep(found.data, [build.and_(step, LONG(STEPS_FOUND - 1))])
    return [build.load(build.gep(column, [LONG(n * STEPS_FOUND)])) for n in range(code.lanes)]


@operation(a_tile)
def look_up(
    code: Code, trellis: Value, array: Value, found: Value, step: Value, state: Value
) -> Parts:
    """`gather` from the rows that were `found` for this step, modulo STEPS_FOUND."""
    return _read(code, array, _found(code, found, step), state)


def _write(
    code: Code, array: Value, starts: Parts, state: Value, vectors: Parts, add: bool
) -> None:
    # A load cannot take its value straight from a masked store, so whole tiles do without.
    build = code.builder
    left = _states_left(code, array, state)
    addresses = _addresses(code, array, starts, state)
    with build.if_else(build.icmp_signed(">=", left, LONG(code.height))) as (whole, partial):
        with whole:
            for vector, address in zip(vectors, addresses, strict=True):
                at = code.as_vector(address, code.height)
                new = build.fadd(build.load(at, align=8), vector) if add else vector
                build.store(new, at, align=8)
        with partial:
            mask = code.first(left, code.height)
            for vector, address in zip(vectors, addresses, strict=True):
                new = build.fadd(code.load_masked(address, mask), vector) if add else vector
                code.store_masked(new, address, mask)


@operation(nothing)
def scatter(code: Code, array: Value, starts: Parts, state: Value, tile: Parts) -> None:
    """The reverse of `gather`."""
    _write(code, array, code.one_by_one(starts), state, code.by_lane(tile), add=False)


@operation(nothing)
def scatter_add(code: Code, array: Value, starts: Parts, state: Value, tile: Parts) -> None:
    """Add a tile to the cells that `gather` reads. Lanes may share a row."""
    _write(code, array, code.one_by_one(starts), state, code.by_lane(tile), add=True)


@operation(nothing)
def add_to_rows(
    code: Code, array: Value, found: Value, step: Value, state: Value, tile: Parts
) -> None:
    """Add a tile to the cells that `look_up` reads. The rows must be of whole tiles."""
    build = code.builder
    starts = _found(code, found, step)
    for vector, at in zip(code.by_lane(tile), _addresses(code, array, starts, state), strict=True):
        cells = code.as_vector(at, code.height)
        build.store(build.fadd(build.load(cells, align=8), vector), cells, align=8)


@operation(nothing)
def add_all_lanes(code: Code, array: Value, start: Value, state: Value, tile: Parts) -> None:
    """`scatter_add`, where all the lanes share one row."""
    total = tile[0]
    height = code.height
    if code.lanes > 1:
        total = functools.reduce(code.builder.fadd, code.transposed(tile))
        spans = [range(first, first + height) for first in range(0, code.lanes, height)]
        total = functools.reduce(code.builder.fadd, [code.shuffle(total, total, s) for s in spans])
    _write(code, array, [start], state, [total], add=True)


@operation(a_full_row)
def load_lanes(code: Code, array: Value, row: Value, column: Value) -> Parts:
    """`array[row, column : column + LANES]`, which must all exist."""
    return [code.builder.load(code.as_vector(code.address(array, row, column), LANES), align=8)]


@operation(a_full_row)
def pick_lanes(code: Code, floats: Value, cells: Value, first: Value) -> Parts:
    """`floats[cells[first : first + LANES]]`, for cells of 32 bits without a sign."""
    build = code.builder
    own = build.gep(cells.data, [first])
    picks = (build.zext(build.load(build.gep(own, [LONG(i)])), LONG) for i in range(LANES))
    return [code.vector([build.load(build.gep(floats.data, [pick])) for pick in picks])]


@operation(nothing)
def store_lanes(code: Code, array: Value, row: Value, column: Value, vector: Parts) -> None:
    """The reverse of `load_lanes`, but it stops at the row's end."""
    build = code.builder
    address = code.address(array, row, column)
    left = _states_left(code, array, column)
    with build.if_else(build.icmp_signed(">=", left, LONG(LANES))) as (whole, partial):
        with whole:
            build.store(vector[0], code.as_vector(address, LANES), align=8)
        with partial:
            code.store_masked(vector[0], address, code.first(left, LANES))


# Indices


@operation(indices)
def at_most(code: Code, left: Parts, right: Value) -> Parts:
    smaller = functools.partial(code.call, f"llvm.smin.v{code.lanes}i64", left[0].type)
    return code.each(smaller, left, code.integers(right))


@operation(an_integer)
def lowest(code: Code, numbers: Parts) -> Value:
    return code.call(f"llvm.vector.reduce.smin.v{code.lanes}i64", LONG, *numbers)


@operation(an_integer)
def highest(code: Code, numbers: Parts) -> Value:
    return code.call(f"llvm.vector.reduce.smax.v{code.lanes}i64", LONG, *numbers)


@operation(a_row)
def as_row(code: Code, numbers: Parts) -> Parts:
    narrow = code.builder.trunc(numbers[0], ir.VectorType(INT, code.lanes))
    return [code.builder.sitofp(narrow, ir.VectorType(DOUBLE, code.lanes))]


@operation(indices)
def as_indices(code: Code, trellis: Value, row: Parts) -> Parts:
    narrow = code.builder.fptosi(row[0], ir.VectorType(INT, code.lanes))
    return [code.builder.zext(narrow, ir.VectorType(LONG, code.lanes))]


# Arithmetic


@operation(the_largest)
def multiply_add(code: Code, left: Parts, right: Parts, addend: Parts) -> Parts:
    def fused(*vectors: Value) -> Value:
        return code.call(f"llvm.fmuladd.v{vectors[0].type.count}f64", vectors[0].type, *vectors)

    return code.each(fused, left, right, addend)


@operation(the_largest)
def maximum(code: Code, left: Parts, right: Parts) -> Parts:
    return code.each(code.larger, left, right)


@operation(the_largest)
def if_less(code: Code, left: Parts, right: Parts, then: Parts, otherwise: Parts) -> Parts:
    """`np.where(left < right, then, otherwise)`."""

    def choose(left: Value, right: Value, then: Value, otherwise: Value) -> Value:
        return code.builder.select(code.builder.fcmp_ordered("<", left, right), then, otherwise)

    return code.each(choose, left, right, then, otherwise)


@operation(a_boolean)
def any_less(code: Code, left: Parts, right: Parts) -> Value:
    (less,) = code.each(functools.partial(code.builder.fcmp_ordered, "<"), left, right)
    return code.call(f"llvm.vector.reduce.or.v{code.lanes}i1", ir.IntType(1), less)


@operation(a_row)
def sum_of_rows(code: Code, tile: Parts) -> Parts:
    return code.across_states(code.builder.fadd, tile)


@operation(a_row)
def max_of_rows(code: Code, tile: Parts) -> Parts:
    return code.across_states(code.larger, tile)


@operation(lambda *_: a_row())
def sum_of_lanes(code: Code, row: Parts) -> Parts:
    return [code.folded(code.builder.fadd, row[0])]


@operation(lambda *_: a_row())
def max_of_lanes(code: Code, row: Parts) -> Parts:
    return [code.folded(code.larger, row[0])]


def _bits(code: Code, number: int) -> Value:
    return ir.VectorType(LONG, code.lanes)([number] * code.lanes)


@operation(a_row)
def exponent(code: Code, row: Parts) -> Parts:
    """`floor(log2(row))`, read from the bits."""
    build = code.builder
    biased = build.lshr(build.bitcast(row[0], _bits(code, 0).type), _bits(code, 52))
    narrow = build.trunc(build.sub(biased, _bits(code, 1023)), ir.VectorType(INT, code.lanes))
    return [build.sitofp(narrow, row[0].type)]


@operation(a_row)
def power_of_two(code: Code, row: Parts) -> Parts:
    """`2 ** row`, for whole numbers from -1022 to 1023."""
    build = code.builder
    whole = build.sext(build.fptosi(row[0], ir.VectorType(INT, code.lanes)), _bits(code, 0).type)
    biased = build.add(whole, _bits(code, 1023))
    return [build.bitcast(build.shl(biased, _bits(code, 52)), row[0].type)]


@operation(a_row)
def rescaler(code: Code, row: Parts) -> Parts:
    """`2 ** -exponent(row)`, which brings a row to between 1 and 2 without rounding."""
    build = code.builder
    power = build.and_(build.bitcast(row[0], _bits(code, 0).type), _bits(code, 0x7FF << 52))
    return [build.bitcast(build.sub(_bits(code, 2046 << 52), power), row[0].type)]


@helper
def exp(row: Vector) -> Vector:
    """For numbers up to 700, to within rounding; what would lose digits to underflow becomes 0."""
    x = maximum(row, -708.0)
    doublings = multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    rest = multiply_add(doublings, -_LN2_LOW, multiply_add(doublings, -_LN2_HIGH, x))
    series = multiply_add(rest, _EXP_SERIES[0], _EXP_SERIES[1])
    for term in range(2, len(_EXP_SERIES)):
        series = multiply_add(series, rest, _EXP_SERIES[term])
    return if_less(row, -708.0, 0.0, series * power_of_two(doublings))


@helper
def log(row: Vector) -> Vector:
    """For numbers well above underflow, by the series of 2 artanh."""
    doublings = exponent(row * math.sqrt(2))
    rest = row * power_of_two(0.0 - doublings)
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    series = multiply_add(square, _LOG_SERIES[0], _LOG_SERIES[1])
    for term in range(2, len(_LOG_SERIES)):
        series = multiply_add(series, square, _LOG_SERIES[term])
    return multiply_add(doublings, math.log(2), series * ratio)
