"""Teaching Numba a vector type and its arithmetic. `simd` has the operations that kernels use."""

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


INT, LONG, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
ROW, BITS = ir.VectorType(DOUBLE, LANES), ir.VectorType(LONG, LANES)
CELLS = ir.VectorType(DOUBLE, TILE)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, height: int) -> None:
        self.height = height
        super().__init__(f"Vector{height}")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.ArrayType(ROW, vector.height))


class Code:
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
        mask = ir.Constant(ir.VectorType(INT, len(picks)), list(picks))
        return self.builder.shuffle_vector(left, right, mask)

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(ROW(ir.Undefined), number, INT(0))
        return self.shuffle(first, first, [0] * LANES)

    def pointer(self, array: Any, row: Any, column: Any, target: Any) -> Any:
        """The address of `array[row, column]`, in a C-ordered array, as a pointer to `target`."""
        build = self.builder
        stride = build.extract_value(array.strides, 0)
        start = build.gep(build.bitcast(array.data, cgutils.voidptr_t), [build.mul(row, stride)])
        return build.gep(build.bitcast(start, target.as_pointer()), [column])

    def state_pointers(self, trellis: Any, step: Any, state: Any, count: int) -> list[Any]:
        first = self.pointer(trellis, step, state, ROW)
        return [self.builder.gep(first, [LONG(i)]) for i in range(count)]

    def cell_pointers(self, table: Any, starts: Any, state: Any) -> list[Any]:
        build = self.builder
        column = build.gep(table.data, [state])
        offsets = [build.load(build.gep(starts.data, [LONG(lane)])) for lane in range(LANES)]
        return [build.bitcast(build.gep(column, [at]), CELLS.as_pointer()) for at in offsets]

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
        code = Code(context, builder)
        result = emit(code, *map(code.unpack, signature.args, values))
        if isinstance(result, list):
            return cgutils.pack_array(builder, result)
        return context.get_dummy_value() if result is None else result

    return generate


def operation(returns: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(code, *arguments)` a function of the arguments that kernels can call."""

    def define(emit: Callable[..., Any]) -> Any:
        @functools.wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return (returns or _tallest(*kinds))(*kinds), _generator(emit)

        return extending.intrinsic(typed)

    return define


def each(function: Callable[..., Any], *vectors: list[Any]) -> list[Any]:
    height = max(map(len, vectors))
    return [function(*(rows[i % len(rows)] for rows in vectors)) for i in range(height)]


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        vector = isinstance(left, _VectorType) or isinstance(right, _VectorType)
        return _tallest(left, right) if vector else None

    generate = _generator(lambda code, *both: each(getattr(code.builder, instruction), *both))
    for symbol in symbols:
        extending.type_callable(symbol)(lambda _: typer)
        for kinds in [(_VectorType,) * 2, (_VectorType, types.Float), (types.Float, _VectorType)]:
            extending.lower_builtin(symbol, *kinds)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub,), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")

A_ROW, A_TILE = _VectorType(1), _VectorType(TILE)
