"""A numba type for sixteen floats, which LLVM maps to whatever vector registers the processor has.

NumPy has no bfloat16, so arrays of uint16 stand for it: `load` widens them and `store` rounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from nmtkit.runtime.jit import has_instructions, inner, loop

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS, _HALVES, _BYTES = (ir.VectorType(ir.IntType(bits), LANES) for bits in (32, 16, 8))
_FUSED = ("contract",)
_LEAST_POWER = -60.0  # exp clamps here, so that later multiplications do not reach the slow denormal numbers
_ROUNDER = float(3 << 22)  # added to a small number, it leaves the nearest whole one in the last bits

parallel, compiled = partial(loop, parallel=True), partial(inner, allocates=False)


@inner
def scratch(shares: int, rows: int, columns: int, dtype: Any) -> np.ndarray:
    """An unfilled matrix for each thread, starting on a cache line."""
    room = np.empty(shares * rows * columns + 64, dtype)
    start = np.intp(room.ctypes.data) * -1 % 64 // room.itemsize
    return room[start : start + shares * rows * columns].reshape(shares, rows, columns)


@compiled
def part(size: int, share: int, shares: int) -> tuple[int, int]:
    """The start and end of one thread's even share of some work."""
    return size * share // shares, size * (share + 1) // shares


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


vector = VectorType()


def _all(value: float, kind: Any = FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = cgutils.get_item_pointer(context, builder, signature.args[0], array, arguments[1:3])
    return builder.bitcast(place, kind.as_pointer())


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def narrowed(builder: Any, value: Any, dtype: Any) -> Any:
    """A vector of floats, rounded to an array's type."""
    if dtype == types.float32:
        return value
    if dtype.bitwidth == 8:
        return builder.trunc(builder.bitcast(builder.fadd(value, _all(_ROUNDER)), WORDS), _BYTES)
    if has_instructions("avx512bf16"):
        return call(builder, "llvm.x86.avx512bf16.cvtneps2bf16.512", _HALVES, value)
    rounded = builder.add(builder.bitcast(value, WORDS), _all(0x8000, WORDS))
    return builder.trunc(builder.lshr(rounded, _all(16, WORDS)), _HALVES)


def repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, LANES), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _all(0, WORDS))


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, arguments, FLOATS), align=4)
        if array.dtype == types.int32:
            return builder.sitofp(
                builder.load(_address(context, builder, signature, arguments, WORDS), align=4), FLOATS
            )
        halves = builder.load(_address(context, builder, signature, arguments, _HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, WORDS), _all(16, WORDS)), FLOATS)

    return vector(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = narrowed(builder, arguments[3], array.dtype)
        builder.store(lanes, _address(context, builder, signature, arguments, lanes.type), align=1)

    return types.void(array, types.intp, types.intp, vector), generate


@intrinsic
def store_pairs(typing: Any, array: Any, row: Any, column: Any, a: Any, b: Any) -> Any:
    """Two vectors that were loaded from bfloat16, as a[0], b[0], a[1], b[1], …"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        low, high = (builder.bitcast(lanes, WORDS) for lanes in arguments[3:])
        pairs = builder.or_(builder.lshr(low, _all(16, WORDS)), high)
        builder.store(pairs, _address(context, builder, signature, arguments, WORDS), align=2)

    return types.void(array, types.intp, types.intp, vector, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start bringing a place in memory into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments, ir.IntType(8))
        for_reading, into_second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), place, for_reading, into_second_level, as_data)

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def transpose(typing: Any, source: Any, row: Any, column: Any, target: Any, top: Any, left: Any) -> Any:
    """Copy the square of float32 at `source[row, column]` to `target[top, left]`, transposed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def line(array: Any, first_row: Any, column: Any, offset: int) -> Any:
            place = array, builder.add(first_row, first_row.type(offset)), column
            return _address(context, builder, signature, place, FLOATS)

        source, row, column, target, top, left = arguments
        lines, half = [builder.load(line(source, row, column, n), align=4) for n in range(LANES)], LANES // 2
        zips = [ir.Constant(WORDS, [start + n // 2 + n % 2 * LANES for n in range(LANES)]) for start in (0, half)]
        for _ in range(4):  # each perfect shuffle moves one bit of the row number into the column number
            lines = [builder.shuffle_vector(lines[n], lines[n + half], order) for n in range(half) for order in zips]
        for n, values in enumerate(lines):
            builder.store(values, line(target, top, left, n), align=4)

    return types.void(source, types.intp, types.intp, source, types.intp, types.intp), generate


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return repeated(builder, arguments[0])

    return vector(types.float32), generate


@intrinsic
def noise(typing: Any, counter: Any) -> Any:
    """Uniform numbers in [0, 1): hashes of `counter` and of the fifteen numbers after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.add(repeated(builder, arguments[0]), ir.Constant(WORDS, list(range(LANES))))
        for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):  # Wellons's lowbias32
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _all(shift, WORDS))), _all(factor, WORDS))
        return builder.fmul(builder.sitofp(builder.lshr(bits, _all(8, WORDS)), FLOATS), _all(2.0**-24))

    return vector(types.uint32), generate


@intrinsic
def if_less(typing: Any, a: Any, b: Any, value: Any, rest: Any) -> Any:
    """`value` in the lanes where a < b, and `rest` in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return vector(vector, vector, vector, vector), generate


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return vector(), lambda *_: ir.Constant(FLOATS, list(map(float, range(LANES))))


def _lanewise(result: Any, arity: int, build: Callable[..., Any]) -> Any:
    def signature() -> Any:
        return result(*[vector] * arity), lambda context, builder, _, arguments: build(builder, *arguments)

    return intrinsic(lambda typing, a: signature()) if arity == 1 else intrinsic(lambda typing, a, b: signature())


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    value = _all(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x, flags=_FUSED), _all(coefficient), flags=_FUSED)
    return value


def polynomial(coefficients: Sequence[float]) -> Any:
    """The function of a vector with these coefficients, the constant first."""
    return _lanewise(vector, 1, lambda builder, x: _polynomial(builder, x, coefficients))


def _exp(builder: Any, x: Any) -> Any:
    """For x ≤ 0: a power of two, times a Taylor series in what is left, good to the last bit or two."""
    twos = builder.fmul(_larger(builder, _all(_LEAST_POWER), x), _all(1 / math.log(2)))
    marked = builder.fadd(twos, _all(_ROUNDER + 127))  # an exponent is stored with 127 added
    left = builder.fsub(twos, builder.fsub(marked, _all(_ROUNDER + 127)))
    series = _polynomial(builder, left, [math.log(2) ** power / math.factorial(power) for power in range(7)])
    return builder.fmul(series, builder.bitcast(builder.shl(builder.bitcast(marked, WORDS), _all(23, WORDS)), FLOATS))


def _total(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), x, fastmath=("reassoc",))


def _peak(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), x, fastmath=("nnan",))


exp = _lanewise(vector, 1, _exp)
larger = _lanewise(vector, 2, _larger)
smaller = _lanewise(vector, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
magnitude = _lanewise(vector, 1, lambda builder, x: call(builder, "llvm.fabs.v16f32", FLOATS, x))
total = _lanewise(types.float32, 1, _total)
peak = _lanewise(types.float32, 1, _peak)


def _overload(instruction: str, *operators: Any) -> None:
    apply = _lanewise(vector, 2, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))
    for function in operators:
        overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub)
_overload("fmul", operator.mul)
_overload("fdiv", operator.truediv)
