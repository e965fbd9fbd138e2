"""Linear layers and their gradients, for processors with AVX-512.

Weights are packed in panels of PANEL outputs, as [panel * depth, PANEL words]. Each thread takes a run of tokens, the
same run in every loop, so activations stay in its own cache. Nothing is compiled for a shape, and a row's result does
not depend on the other rows.
"""

import numpy as np
from numba import prange

from nmtkit.backends.cpu.tiles import tile
from nmtkit.backends.cpu.vectors import (
    LANES,
    compiled,
    larger,
    load,
    magnitude,
    parallel,
    part,
    peak,
    prefetch,
    scratch,
    smaller,
    spread,
    store,
    store_pairs,
)

Array = np.ndarray
PANEL = 4 * LANES
_TINY = np.float32(1e-30)  # the least step, so that a constant row is not divided by zero
_LINE = 64  # bytes that the cache fetches at once
_HEIGHT = 6
_ROWS = 64 * _HEIGHT  # rows multiplied by a panel while it is in the cache
_DEPTH = 256  # words of a panel used at once
_FEW_ROWS = 8 * _HEIGHT  # below this many for each thread, the threads split the weights and not the rows
_TOKENS, _OUTPUTS = 192, 384  # in a block of the weights' gradient
_multiply, _multiply_transposed = tile(_HEIGHT, PANEL // LANES), tile(_HEIGHT, PANEL // LANES, transposed=True)
_multiply_edge = tile(_HEIGHT, 1, transposed=True)


@parallel
def pack(words: Array, panels: Array) -> None:
    """From weights [output, input] seen as words. A last vector that would be short overlaps the one before."""
    for panel in prange(len(panels) // words.shape[1]):
        _pack(words, np.intp(panel), panels)


@parallel
def pack_transposed(weights: Array, panels: Array) -> None:
    """Pack the transpose of bfloat16 weights, by which a gradient is multiplied."""
    depth = len(weights) // 2
    for k in prange(depth):
        for j in range(0, weights.shape[1], LANES):
            store_pairs(panels, j // PANEL * depth + k, j % PANEL, load(weights, 2 * k, j), load(weights, 2 * k + 1, j))


@parallel
def quantize_weights(weights: Array, levels: Array, scales: Array) -> None:
    """To int8. `scales` gets each output's step, and the sum of its levels."""
    for i in prange(len(weights)):
        top = spread(_TINY)
        for j in range(0, weights.shape[1], LANES):
            top = larger(top, magnitude(load(weights, i, j)))
        step, added = peak(top) / np.float32(127), 0
        for j in range(0, weights.shape[1], LANES):
            store(levels, i, j, load(weights, i, j) * spread(np.float32(1) / step))
        for j in range(weights.shape[1]):
            added += levels[i, j]
        scales[0, i], scales[1, i] = step, added


@parallel
def multiply(x: Array, panels: Array, bias: Array, out: Array, shares: int) -> None:
    sums = scratch(shares, _ROWS, PANEL, np.float32)
    for share in prange(shares):
        _matmul(x, None, panels, None, bias, out, sums[share], np.intp(share), shares)


@parallel
def multiply_int8(x: Array, panels: Array, scales: Array, bias: Array, out: Array, shares: int) -> None:
    """The same for int8 weights."""
    sums, levels = scratch(shares, _ROWS, PANEL, np.int32), np.empty(x.shape, np.uint8)
    ranges = np.empty((len(x), 2), np.float32)
    for share in prange(shares):
        _quantize(x, levels, ranges, np.intp(share), shares)
    for share in prange(shares):
        _matmul(levels, ranges, panels, scales, bias, out, sums[share], np.intp(share), shares)


@parallel
def accumulate(gradient: Array, x: Array, sums: Array, add: bool, shares: int) -> None:
    """Set or add to the gradient of bfloat16 weights and then of the bias, laid end to end in a row of `sums`.

    With a row for each thread, they share out the tokens; with one row, the outputs.
    """
    pairs = scratch(shares, _TOKENS // 2, _OUTPUTS + LANES, np.float32)  # at a stride that spreads over the cache
    panels = scratch(shares, _TOKENS // 2 * -(-x.shape[1] // PANEL), PANEL, np.float32)
    outputs, inputs = gradient.shape[1], x.shape[1]
    for share in prange(shares):
        own = sums[np.intp(share) % len(sums)]
        tokens = part(len(x), np.intp(share) % len(sums), len(sums))
        vectors = part(outputs // LANES, np.intp(share) // len(sums), shares // len(sums))
        d_weights, d_bias = own[:-outputs].reshape(outputs, inputs), own[-outputs:].reshape(1, outputs)
        _accumulate(gradient, x, tokens, vectors, add, d_weights, d_bias, pairs[share].view(np.uint16), panels[share])


@compiled
def _pack(words: Array, panel: int, panels: Array) -> None:
    outputs, depth = words.shape
    for j in range(0, PANEL, LANES):
        first = min(panel * PANEL + j, outputs - LANES)
        for k in range(depth):
            for lane in range(LANES):
                panels[np.uintp(panel * depth + k), np.uintp(j + lane)] = words[np.uintp(first + lane), k]


@compiled
def _quantize(x: Array, levels: Array, ranges: Array, share: int, shares: int) -> None:
    """Round each row to 256 levels between its own extremes, keeping the step and the lowest."""
    for i in range(*part(len(x), share, shares)):
        low = high = load(x, i, 0)
        for j in range(0, x.shape[1], LANES):
            low, high = smaller(low, load(x, i, j)), larger(high, load(x, i, j))
        lowest = -peak(spread(0) - low)
        step = max((peak(high) - lowest) / np.float32(255), _TINY)
        ranges[i, 0], ranges[i, 1] = step, lowest
        for j in range(0, x.shape[1], LANES):
            store(levels, i, j, (load(x, i, j) - spread(lowest)) * spread(np.float32(1) / step))


@compiled
def _matmul(
    x: Array,
    ranges: Array | None,
    panels: Array,
    scales: Array,
    bias: Array,
    out: Array,
    sums: Array,
    share: int,
    shares: int,
) -> None:
    per_word, outputs = 4 // x.itemsize, out.shape[1]
    depth, count = x.shape[1] // per_word, -(-outputs // PANEL)
    if len(x) >= shares * _FEW_ROWS:
        (top, bottom), (left, right) = part(len(x), share, shares), (0, count)
    else:  # with few rows the time goes into reading the weights, so those are shared out
        (top, bottom), (left, right) = (0, len(x)), part(count, share, shares)
    for block in range(top, bottom, _ROWS):
        end = min(block + _ROWS, bottom)
        for panel in range(left, right):
            for k in range(0, depth, _DEPTH):
                for i in range(block, end, _HEIGHT):
                    rows, some = min(_HEIGHT, end - i), min(_DEPTH, depth - k)
                    here = i - block if depth > _DEPTH else 0
                    for row in range(i, i + rows):
                        for j in range(0, PANEL, _LINE // out.itemsize):
                            prefetch(out, row, panel * PANEL + j)
                    _multiply((x, i, k * per_word), (panels, panel * depth + k, 0), (sums, here, 0), some, rows, k > 0)
                    for row in range(rows if k + some == depth else 0):
                        for j in range(0, PANEL, LANES):
                            value, column = load(sums, here + row, j), min(panel * PANEL + j, outputs - LANES)
                            if ranges is not None:
                                step, lowest = spread(ranges[i + row, 0]), spread(ranges[i + row, 1])
                                value = (value * step + load(scales, 1, column) * lowest) * load(scales, 0, column)
                            if panel * PANEL + j < outputs:
                                store(out, i + row, column, value + load(bias, 0, column))


@compiled
def _accumulate(
    gradient: Array,
    x: Array,
    tokens: tuple[int, int],
    vectors: tuple[int, int],
    add: bool,
    d_weights: Array,
    d_bias: Array,
    pairs: Array,
    panels: Array,
) -> None:
    """The sum runs over tokens, so each word pairs two neighbouring tokens."""
    inputs = x.shape[1]
    for block in range(tokens[0], max(tokens[1], tokens[0] + 1), _TOKENS):  # once even with no tokens, to write zeros
        end, adding = min(block + _TOKENS, tokens[1]), add or block > tokens[0]
        depth, ahead = (end - block + 1) // 2, 0
        tiles = -(-(vectors[1] - vectors[0]) * LANES // _HEIGHT) * -(-inputs // PANEL)
        lines = -(-min(_TOKENS, tokens[1] - end) * inputs * x.itemsize // (_LINE * max(tiles, 1)))
        for k in range(depth):
            for j in range(0, inputs, LANES):
                a, b = _two(x, block + 2 * k, j, end)
                store_pairs(panels, j // PANEL * depth + k, j % PANEL, a, b)
        for left in range(vectors[0] * LANES, vectors[1] * LANES, _OUTPUTS):
            right = min(left + _OUTPUTS, vectors[1] * LANES)
            for j in range(left, left if adding else right, LANES):
                store(d_bias, 0, j, spread(0))
            for k in range(depth):
                for j in range(left, right, LANES):
                    a, b = _two(gradient, block + 2 * k, j, end)
                    store_pairs(pairs, k, 2 * (j - left), a, b)
                    store(d_bias, 0, j, load(d_bias, 0, j) + (a + b))
            j = 0
            while j < inputs:
                whole = j + PANEL <= inputs
                for i in range(left, right, _HEIGHT):
                    for _ in range(lines):  # the forward pass left the next block's inputs far from the cache
                        prefetch(x, end, ahead)
                        ahead += _LINE // x.itemsize
                    places = (pairs, 0, 2 * (i - left)), (panels, j // PANEL * depth, j % PANEL), (d_weights, i, j)
                    if whole:
                        _multiply_transposed(places[0], places[1], places[2], depth, min(_HEIGHT, right - i), adding)
                    else:
                        _multiply_edge(places[0], places[1], places[2], depth, min(_HEIGHT, right - i), adding)
                j += PANEL if whole else LANES


@compiled
def _two(x: Array, row: int, column: int, end: int) -> tuple:
    return load(x, row, column), load(x, row + 1, column) if row + 1 < end else spread(0)
