"""Vector arithmetic for kernels that advance LANES sequences at once.

A *row* holds one number for each sequence, and a *tile* is TILE rows, for neighbouring states.
Both live in registers. They take + - * /, with each other and with floats, and broadcast as NumPy
does. Numba's own vectoriser does not keep sums in registers across a loop, which is where the
speed comes from, so each operation here spells out its LLVM instructions. None is specific to one
processor: LLVM splits them to fit.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types

from trellium.kernels.hmm.layout import TILE
from trellium.kernels.hmm.vector_type import (
    A_ROW,
    A_TILE,
    BITS,
    CELLS,
    DOUBLE,
    INT,
    LONG,
    ROW,
    Code,
    each,
    operation,
)
from trellium.kernels.hmm.vector_type import LANES as LANES

Vector = Any  # a row or a tile


@operation(A_ROW)
def row_of(code: Code, number: Any) -> Any:
    return number


@operation(A_TILE)
def tile_of(code: Code, number: Any) -> Any:
    return number * TILE


@operation(A_ROW)
def load_row(code: Code, trellis: Any, step: Any, state: Any) -> Any:
    """`trellis[step, state]`, where the last axis is the lanes."""
    return [code.builder.load(at, align=8) for at in code.state_pointers(trellis, step, state, 1)]


@operation(A_TILE)
def load_tile(code: Code, trellis: Any, step: Any, state: Any) -> Any:
    """`trellis[step, state : state + TILE]`."""
    places = code.state_pointers(trellis, step, state, TILE)
    return [code.builder.load(at, align=8) for at in places]


@operation(types.none)
def store(code: Code, trellis: Any, step: Any, state: Any, vector: Any) -> None:
    """The reverse of `load_row` or `load_tile`."""
    for row, at in zip(vector, code.state_pointers(trellis, step, state, len(vector)), strict=True):
        code.builder.store(row, at, align=8)


@operation(types.none)
def store_integers(code: Code, integers: Any, row: Any) -> None:
    """`integers[:] = row`."""
    narrow = code.builder.fptosi(row[0], ir.VectorType(INT, LANES))
    at = code.builder.bitcast(integers.data, BITS.as_pointer())
    code.builder.store(code.builder.sext(narrow, BITS), at, align=8)


@operation(A_TILE)
def spread(code: Code, weights: Any, entry: Any) -> Any:
    """`weights[entry, :TILE]`, the same in every lane."""
    places = [code.pointer(weights, entry, LONG(i), DOUBLE) for i in range(TILE)]
    return [code.spread(code.builder.load(at)) for at in places]


@operation(types.none)
def add_across_lanes(code: Code, totals: Any, entry: Any, tile: Any) -> None:
    """`totals[entry, :TILE] += tile.sum(lanes)`."""
    build = code.builder
    first, second, third, fourth = code.transposed(tile)
    total = build.fadd(build.fadd(first, second), build.fadd(third, fourth))
    parts = [code.shuffle(total, total, range(i, i + TILE)) for i in range(0, LANES, TILE)]
    at = code.pointer(totals, entry, LONG(0), CELLS)
    build.store(functools.reduce(build.fadd, parts, build.load(at, align=8)), at, align=8)


@operation(A_TILE)
def gather(code: Code, table: Any, starts: Any, state: Any) -> Any:
    """In each lane, a tile of the row of `table` that begins at the flat index `starts[lane]`."""
    cells = [code.builder.load(at, align=8) for at in code.cell_pointers(table, starts, state)]
    return code.transposed([code.joined(cells[i::TILE]) for i in range(TILE)])


@operation(types.none)
def scatter(code: Code, table: Any, starts: Any, state: Any, tile: Any) -> None:
    """The reverse of `gather`."""
    for cells, at in zip(code.by_lane(tile), code.cell_pointers(table, starts, state), strict=True):
        code.builder.store(cells, at, align=8)


@operation(types.none)
def scatter_add(code: Code, table: Any, starts: Any, state: Any, tile: Any) -> None:
    """Add a tile to the cells that `gather` reads. Lanes may share a row."""
    build = code.builder
    for cells, at in zip(code.by_lane(tile), code.cell_pointers(table, starts, state), strict=True):
        build.store(build.fadd(build.load(at, align=8), cells), at, align=8)


@operation()
def multiply_add(code: Code, left: Any, right: Any, addend: Any) -> Any:
    fused = functools.partial(code.call, f"llvm.fmuladd.v{LANES}f64", ROW)
    return each(fused, left, right, addend)


@operation()
def maximum(code: Code, left: Any, right: Any) -> Any:
    return each(code.larger, left, right)


@operation()
def if_less(code: Code, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(left < right, then, otherwise)`."""
    less = each(functools.partial(code.builder.fcmp_ordered, "<"), left, right)
    return each(code.builder.select, less, then, otherwise)


@operation(types.boolean)
def any_less(code: Code, left: Any, right: Any) -> Any:
    less = code.builder.fcmp_ordered("<", left[0], right[0])
    return code.call(f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), less)


@operation(A_ROW)
def sum_of_rows(code: Code, tile: Any) -> Any:
    return [code.builder.fadd(code.builder.fadd(*tile[:2]), code.builder.fadd(*tile[2:]))]


@operation(A_ROW)
def max_of_rows(code: Code, tile: Any) -> Any:
    return [code.larger(code.larger(*tile[:2]), code.larger(*tile[2:]))]


@operation(A_ROW)
def exponent(code: Code, row: Any) -> Any:
    """`floor(log2(row))`, read from the bits."""
    build = code.builder
    biased = build.lshr(build.bitcast(row[0], BITS), BITS([52] * LANES))
    narrow = build.trunc(build.sub(biased, BITS([1023] * LANES)), ir.VectorType(INT, LANES))
    return [build.sitofp(narrow, ROW)]


@operation(A_ROW)
def power_of_two(code: Code, row: Any) -> Any:
    """`2 ** row`, for whole numbers from -1022 to 1023."""
    build = code.builder
    whole = build.sext(build.fptosi(row[0], ir.VectorType(INT, LANES)), BITS)
    biased = build.add(whole, BITS([1023] * LANES))
    return [build.bitcast(build.shl(biased, BITS([52] * LANES)), ROW)]


@operation(A_ROW)
def rescaler(code: Code, row: Any) -> Any:
    """`2 ** -exponent(row)`, which brings a row to between 1 and 2 without rounding."""
    build = code.builder
    power = build.and_(build.bitcast(row[0], BITS), BITS([0x7FF << 52] * LANES))
    return [build.bitcast(build.sub(BITS([2046 << 52] * LANES), power), ROW)]
