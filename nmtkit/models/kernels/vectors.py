"""A numba type for sixteen floats, which LLVM maps to whatever vector registers the processor has.

NumPy has no bfloat16, so arrays of uint16 stand for it: `load` widens them and `store` rounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_FLOATS, _WORDS, _HALVES = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(16)))
_FUSED = ("contract",)

parallel = njit(cache=True, error_model="numpy", parallel=True)
compiled = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)  # cached within its callers


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


vector = VectorType()


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = cgutils.get_item_pointer(context, builder, signature.args[0], array, arguments[1:3])
    return builder.bitcast(place, kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)
        halves = builder.load(_address(context, builder, signature, arguments, _HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, _WORDS), _all(16, _WORDS)), _FLOATS)

    return vector(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if array.dtype == types.float32:
            builder.store(arguments[3], _address(context, builder, signature, arguments, _FLOATS), align=4)
            return
        rounded = builder.add(builder.bitcast(arguments[3], _WORDS), _all(0x8000, _WORDS))
        halves = builder.trunc(builder.lshr(rounded, _all(16, _WORDS)), _HALVES)
        builder.store(halves, _address(context, builder, signature, arguments, _HALVES), align=2)

    return types.void(array, types.intp, types.intp, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start bringing a place in memory into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments, ir.IntType(8))
        for_reading, into_second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, for_reading, into_second_level, as_data)

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def transpose(typing: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """Copy the square of float32 at `source[row, column]` to `target[column, row]`, transposed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def line(array: Any, first_row: Any, column: Any, offset: int) -> Any:
            place = array, builder.add(first_row, first_row.type(offset)), column
            return _address(context, builder, signature, place, _FLOATS)

        source, row, column, target = arguments
        lines, half = [builder.load(line(source, row, column, n), align=4) for n in range(LANES)], LANES // 2
        zips = [ir.Constant(_WORDS, [start + n // 2 + n % 2 * LANES for n in range(LANES)]) for start in (0, half)]
        for _ in range(4):  # each perfect shuffle moves one bit of the row number into the column number
            lines = [builder.shuffle_vector(lines[n], lines[n + half], order) for n in range(half) for order in zips]
        for n, values in enumerate(lines):
            builder.store(values, line(target, column, row, n), align=4)

    return types.void(source, types.intp, types.intp, source), generate


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_all(0.0), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _all(0, _WORDS))

    return vector(types.float32), generate


@intrinsic
def first(typing: Any, value: Any, count: Any, rest: Any) -> Any:
    """The first `count` lanes of `value`, and the others from `rest`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = builder.fcmp_ordered("<", ir.Constant(_FLOATS, list(map(float, range(LANES)))), arguments[1])
        return builder.select(wanted, arguments[0], arguments[2])

    return vector(vector, vector, vector), generate


def _lanewise(result: Any, arity: int, build: Callable[..., Any]) -> Any:
    def signature() -> Any:
        return result(*[vector] * arity), lambda context, builder, _, arguments: build(builder, *arguments)

    return intrinsic(lambda typing, a: signature()) if arity == 1 else intrinsic(lambda typing, a, b: signature())


def _exp(builder: Any, x: Any) -> Any:
    """For x ≤ 0: a power of two, times a Taylor series in what is left, good to the last bit or two."""
    twos = builder.fmul(_larger(builder, _all(-87.0), x), _all(1 / math.log(2)))
    whole = _call(builder, "llvm.rint.v16f32", _FLOATS, twos)
    left, series = builder.fsub(twos, whole), _all(0.0)
    for power in range(6, -1, -1):
        term = _all(math.log(2) ** power / math.factorial(power))
        series = builder.fadd(builder.fmul(series, left, flags=_FUSED), term, flags=_FUSED)
    exponent = builder.shl(builder.add(builder.fptosi(whole, _WORDS), _all(127, _WORDS)), _all(23, _WORDS))
    return builder.fmul(series, builder.bitcast(exponent, _FLOATS))


def _total(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), x, fastmath=("reassoc",))


def _peak(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), x, fastmath=("nnan",))


exp = _lanewise(vector, 1, _exp)
larger = _lanewise(vector, 2, _larger)
total = _lanewise(types.float32, 1, _total)
peak = _lanewise(types.float32, 1, _peak)


def _overload(instruction: str, *operators: Any) -> None:
    apply = _lanewise(vector, 2, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))
    for function in operators:
        overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub)
_overload("fmul", operator.mul)
