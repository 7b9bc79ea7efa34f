"""Vector arithmetic for kernels that advance LANES sequences at once.

A *row* holds one number for each sequence, and a *tile* is TILE rows, for neighbouring states.
Both live in registers. They take + - * /, with each other and with floats, and broadcast as NumPy
does. Numba's own vectoriser does not keep sums in registers across a loop, which is where the
speed comes from, so each operation here spells out its LLVM instructions. None is specific to one
processor: LLVM splits them to fit.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config

from trellium.kernels.hmm.layout import TILE

# A tile then takes eight registers, enough independent sums to keep the multipliers busy.
# These are the features that Numba compiles for, and files its cache under.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8

Vector = Any  # a row or a tile

_INT, _LONG, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_ROW, _BITS = ir.VectorType(_DOUBLE, LANES), ir.VectorType(_LONG, LANES)
_CELLS = ir.VectorType(_DOUBLE, TILE)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, height: int) -> None:
        self.height = height
        super().__init__(f"Vector{height}")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.ArrayType(_ROW, vector.height))


class _Code:
    """Emits instructions. Vectors are lists of LLVM rows here, and a float is a list of one."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def unpack(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, _VectorType):
            return [self.builder.extract_value(value, i) for i in range(kind.height)]
        if isinstance(kind, types.Float):
            return [self.spread(value)]
        if isinstance(kind, types.Array):
            return self.context.make_array(kind)(self.context, self.builder, value)
        return self.context.cast(self.builder, value, kind, types.int64)

    def shuffle(self, left: Any, right: Any, picks: Any) -> Any:
        mask = ir.Constant(ir.VectorType(_INT, len(picks)), list(picks))
        return self.builder.shuffle_vector(left, right, mask)

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(_ROW(ir.Undefined), number, _INT(0))
        return self.shuffle(first, first, [0] * LANES)

    def pointer(self, array: Any, row: Any, column: Any, target: Any) -> Any:
        """The address of `array[row, column]`, in a C-ordered array, as a pointer to `target`."""
        build = self.builder
        stride = build.extract_value(array.strides, 0)
        start = build.gep(build.bitcast(array.data, cgutils.voidptr_t), [build.mul(row, stride)])
        return build.gep(build.bitcast(start, target.as_pointer()), [column])

    def state_pointers(self, trellis: Any, step: Any, state: Any, count: int) -> list[Any]:
        first = self.pointer(trellis, step, state, _ROW)
        return [self.builder.gep(first, [_LONG(i)]) for i in range(count)]

    def cell_pointers(self, table: Any, starts: Any, state: Any) -> list[Any]:
        build = self.builder
        column = build.gep(table.data, [state])
        offsets = [build.load(build.gep(starts.data, [_LONG(lane)])) for lane in range(LANES)]
        return [build.bitcast(build.gep(column, [at]), _CELLS.as_pointer()) for at in offsets]

    def call(self, name: str, result: Any, *values: Any, **options: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values, **options)

    def larger(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", left, right), left, right)

    def joined(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        left, right = self.joined(parts[: len(parts) // 2]), self.joined(parts[len(parts) // 2 :])
        return self.shuffle(left, right, range(2 * left.type.count))

    def transposed(self, rows: list[Any]) -> list[Any]:
        """Transpose each 4 x 4 square of a tile, in two rounds of swaps."""
        for gap in (1, 2):
            upper = [i - gap + LANES if i & gap else i for i in range(LANES)]
            lower = [i + LANES if i & gap else i + gap for i in range(LANES)]
            rows = [
                self.shuffle(rows[i & ~gap], rows[i | gap], lower if i & gap else upper)
                for i in range(TILE)
            ]
        return rows

    def by_lane(self, tile: list[Any]) -> list[Any]:
        squares = self.transposed(tile)
        spans = [range(first, first + TILE) for first in range(0, LANES, TILE)]
        return [self.shuffle(square, square, span) for span in spans for square in squares]


def _tallest(*kinds: Any) -> _VectorType:
    return _VectorType(max(getattr(kind, "height", 1) for kind in kinds))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder)
        result = emit(code, *map(code.unpack, signature.args, values))
        if isinstance(result, list):
            return cgutils.pack_array(builder, result)
        return context.get_dummy_value() if result is None else result

    return generate


def _operation(returns: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(code, *arguments)` a function of the arguments that kernels can call."""

    def define(emit: Callable[..., Any]) -> Any:
        @functools.wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return (returns or _tallest(*kinds))(*kinds), _generator(emit)

        return extending.intrinsic(typed)

    return define


def _each(function: Callable[..., Any], *vectors: list[Any]) -> list[Any]:
    height = max(map(len, vectors))
    return [function(*(rows[i % len(rows)] for rows in vectors)) for i in range(height)]


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        vector = isinstance(left, _VectorType) or isinstance(right, _VectorType)
        return _tallest(left, right) if vector else None

    generate = _generator(lambda code, *both: _each(getattr(code.builder, instruction), *both))
    for symbol in symbols:
        extending.type_callable(symbol)(lambda _: typer)
        for kinds in [(_VectorType,) * 2, (_VectorType, types.Float), (types.Float, _VectorType)]:
            extending.lower_builtin(symbol, *kinds)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub,), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")

_A_ROW, _A_TILE = _VectorType(1), _VectorType(TILE)


@_operation(_A_ROW)
def row_of(code: _Code, number: Any) -> Any:
    return number


@_operation(_A_TILE)
def tile_of(code: _Code, number: Any) -> Any:
    return number * TILE


@_operation(_A_ROW)
def load_row(code: _Code, trellis: Any, step: Any, state: Any) -> Any:
    """`trellis[step, state]`, where the last axis is the lanes."""
    return [code.builder.load(at, align=8) for at in code.state_pointers(trellis, step, state, 1)]


@_operation(_A_TILE)
def load_tile(code: _Code, trellis: Any, step: Any, state: Any) -> Any:
    """`trellis[step, state : state + TILE]`."""
    places = code.state_pointers(trellis, step, state, TILE)
    return [code.builder.load(at, align=8) for at in places]


@_operation(types.none)
def store(code: _Code, trellis: Any, step: Any, state: Any, vector: Any) -> None:
    """The reverse of `load_row` or `load_tile`."""
    for row, at in zip(vector, code.state_pointers(trellis, step, state, len(vector)), strict=True):
        code.builder.store(row, at, align=8)


@_operation(types.none)
def store_integers(code: _Code, integers: Any, row: Any) -> None:
    """`integers[:] = row`."""
    narrow = code.builder.fptosi(row[0], ir.VectorType(_INT, LANES))
    at = code.builder.bitcast(integers.data, _BITS.as_pointer())
    code.builder.store(code.builder.sext(narrow, _BITS), at, align=8)


@_operation(_A_TILE)
def spread(code: _Code, weights: Any, entry: Any) -> Any:
    """`weights[entry, :TILE]`, the same in every lane."""
    places = [code.pointer(weights, entry, _LONG(i), _DOUBLE) for i in range(TILE)]
    return [code.spread(code.builder.load(at)) for at in places]


@_operation(types.none)
def add_across_lanes(code: _Code, totals: Any, entry: Any, tile: Any) -> None:
    """`totals[entry, :TILE] += tile.sum(lanes)`."""
    build = code.builder
    first, second, third, fourth = code.transposed(tile)
    total = build.fadd(build.fadd(first, second), build.fadd(third, fourth))
    parts = [code.shuffle(total, total, range(i, i + TILE)) for i in range(0, LANES, TILE)]
    at = code.pointer(totals, entry, _LONG(0), _CELLS)
    build.store(functools.reduce(build.fadd, parts, build.load(at, align=8)), at, align=8)


@_operation(_A_TILE)
def gather(code: _Code, table: Any, starts: Any, state: Any) -> Any:
    """In each lane, a tile of the row of `table` that begins at the flat index `starts[lane]`."""
    cells = [code.builder.load(at, align=8) for at in code.cell_pointers(table, starts, state)]
    return code.transposed([code.joined(cells[i::TILE]) for i in range(TILE)])


@_operation(types.none)
def scatter(code: _Code, table: Any, starts: Any, state: Any, tile: Any) -> None:
    """The reverse of `gather`."""
    for cells, at in zip(code.by_lane(tile), code.cell_pointers(table, starts, state), strict=True):
        code.builder.store(cells, at, align=8)


@_operation(types.none)
def scatter_add(code: _Code, table: Any, starts: Any, state: Any, tile: Any) -> None:
    """Add a tile to the cells that `gather` reads. Lanes may share a row."""
    build = code.builder
    for cells, at in zip(code.by_lane(tile), code.cell_pointers(table, starts, state), strict=True):
        build.store(build.fadd(build.load(at, align=8), cells), at, align=8)


@_operation()
def multiply_add(code: _Code, left: Any, right: Any, addend: Any) -> Any:
    fused = functools.partial(code.call, f"llvm.fmuladd.v{LANES}f64", _ROW)
    return _each(fused, left, right, addend)


@_operation()
def maximum(code: _Code, left: Any, right: Any) -> Any:
    return _each(code.larger, left, right)


@_operation()
def if_less(code: _Code, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(left < right, then, otherwise)`."""
    less = _each(functools.partial(code.builder.fcmp_ordered, "<"), left, right)
    return _each(code.builder.select, less, then, otherwise)


@_operation(types.boolean)
def any_less(code: _Code, left: Any, right: Any) -> Any:
    less = code.builder.fcmp_ordered("<", left[0], right[0])
    return code.call(f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), less)


@_operation(_A_ROW)
def sum_of_rows(code: _Code, tile: Any) -> Any:
    return [code.builder.fadd(code.builder.fadd(*tile[:2]), code.builder.fadd(*tile[2:]))]


@_operation(_A_ROW)
def max_of_rows(code: _Code, tile: Any) -> Any:
    return [code.larger(code.larger(*tile[:2]), code.larger(*tile[2:]))]


@_operation(_A_ROW)
def exponent(code: _Code, row: Any) -> Any:
    """`floor(log2(row))`, read from the bits."""
    build = code.builder
    biased = build.lshr(build.bitcast(row[0], _BITS), _BITS([52] * LANES))
    narrow = build.trunc(build.sub(biased, _BITS([1023] * LANES)), ir.VectorType(_INT, LANES))
    return [build.sitofp(narrow, _ROW)]


@_operation(_A_ROW)
def power_of_two(code: _Code, row: Any) -> Any:
    """`2 ** row`, for whole numbers from -1022 to 1023."""
    build = code.builder
    whole = build.sext(build.fptosi(row[0], ir.VectorType(_INT, LANES)), _BITS)
    biased = build.add(whole, _BITS([1023] * LANES))
    return [build.bitcast(build.shl(biased, _BITS([52] * LANES)), _ROW)]


@_operation(_A_ROW)
def rescaler(code: _Code, row: Any) -> Any:
    """`2 ** -exponent(row)`, which brings a row to between 1 and 2 without rounding."""
    build = code.builder
    power = build.and_(build.bitcast(row[0], _BITS), _BITS([0x7FF << 52] * LANES))
    return [build.bitcast(build.sub(_BITS([2046 << 52] * LANES), power), _ROW)]
