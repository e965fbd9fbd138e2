"""The innermost loop of every matmul: a tile of sums that stays in registers.

The depth is counted in 32-bit words, each holding one float32, two bfloat16 or four int8, since a processor that has
instructions for the narrow types multiplies them a word at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nmtkit.backends.cpu.vectors import FLOATS, LANES, WORDS, call, narrowed, repeated

_WORD = ir.IntType(32)
_PLACE = 3  # an array, a row and a column


def tile(height: int, vectors: int, transposed: bool = False) -> Any:
    """Make `multiply(a, b, out, depth, rows, add)`, which sets or adds to at most `height` rows of `vectors` vectors.

    `a`, `b` and `out` are each (array, row, column): where the matrix starts. If `transposed`, `a` is read transposed.
    """

    @intrinsic
    def multiply(typing: Any, a: Any, b: Any, out: Any, depth: Any, rows: Any, add: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            depth, rows, add = arguments[_PLACE:]
            number, last = depth.type, builder.sub(rows, depth.type(1))
            # Past the last row, that row is done again, so nothing out of bounds is touched.
            lines = [builder.select(builder.icmp_signed("<", number(n), last), number(n), last) for n in range(height)]
            left, right, results = (
                _reader(context, builder, *pair) for pair in zip(signature.args, arguments[:_PLACE], strict=False)
            )
            kind = WORDS if a[0].dtype == types.uint8 else FLOATS
            sums = [
                [cgutils.alloca_once_value(builder, ir.Constant(kind, None)) for _ in range(vectors)] for _ in lines
            ]
            columns = [number(n * LANES * out[0].dtype.bitwidth // 32) for n in range(vectors)]
            cells = [
                (total, results(line, column))
                for line, totals in zip(lines, sums, strict=True)
                for column, total in zip(columns, totals, strict=True)
            ]
            with builder.if_then(add):
                for total, place in cells:
                    builder.store(builder.load(builder.bitcast(place, kind.as_pointer()), align=4), total)
            with cgutils.for_range(builder, depth) as loop:
                places = (right(loop.index, number(n * LANES)) for n in range(vectors))
                factors = [builder.load(builder.bitcast(place, WORDS.as_pointer()), align=4) for place in places]
                for line, totals in zip(lines, sums, strict=True):
                    word = builder.load(left(loop.index, line) if transposed else left(line, loop.index), align=1)
                    for factor, total in zip(factors, totals, strict=True):
                        product = _added(builder, a[0].dtype, builder.load(total), repeated(builder, word), factor)
                        builder.store(product, total)
            for total, place in cells:
                lanes = builder.load(total) if kind is WORDS else narrowed(builder, builder.load(total), out[0].dtype)
                builder.store(lanes, builder.bitcast(place, lanes.type.as_pointer()), align=2)

        places = (types.Tuple((place[0], types.intp, types.intp)) for place in (a, b, out))
        return types.void(*places, types.intp, types.intp, types.boolean), generate

    return multiply


def _reader(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    """A function from some rows and words beyond a place to their address."""
    value, *start = cgutils.unpack_tuple(builder, place)
    array = context.make_array(kind[0])(context, builder, value)
    origin, stride = (
        cgutils.get_item_pointer(context, builder, kind[0], array, start),
        builder.extract_value(array.strides, 0),
    )

    def address(rows: Any, words: Any) -> Any:
        row = builder.gep(builder.bitcast(origin, cgutils.voidptr_t), [builder.mul(rows, stride)])
        return builder.gep(builder.bitcast(row, _WORD.as_pointer()), [words])

    return address


def _added(builder: Any, dtype: Any, total: Any, a: Any, b: Any) -> Any:
    if dtype == types.uint8:
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", WORDS, total, a, b)
    if dtype == types.uint16:
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, a, b)
    return call(builder, "llvm.fmuladd.v16f32", FLOATS, builder.bitcast(a, FLOATS), builder.bitcast(b, FLOATS), total)
