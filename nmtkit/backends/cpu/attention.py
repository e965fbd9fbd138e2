"""Attention. Sentences lie end to end, so no padding is read, copied or multiplied.

Scores are [key, query]. With a query to each lane, a softmax never has to add across a vector.
"""

import numpy as np
from numba import prange

from nmtkit.backends.cpu.tiles import tile
from nmtkit.backends.cpu.vectors import (
    LANES,
    compiled,
    exp,
    if_less,
    lane_numbers,
    larger,
    load,
    parallel,
    part,
    peak,
    prefetch,
    scratch,
    spread,
    store,
    total,
    transpose,
)

Array = np.ndarray
Place = tuple[Array, int, int]  # an array, and the row and column at which a matrix starts in it
_ZERO = np.intp(0)  # numba would compile a separate version for a literal 0


@parallel
def forward(
    q: Array, kv: Array, queries: Array, keys: Array, causal: bool, weights: Array, out: Array, shares: int
) -> None:
    """Fill `weights` [sentence, head, key, query] and `out`. `queries` and `keys` hold each sentence's first row.

    The queries are the first columns of `q`, and the keys and values the last of `kv`, so one array can be both.
    """
    width, (sentences, heads, most_keys, most_queries) = out.shape[1], weights.shape
    wide = scratch(shares, most_queries + 2 * most_keys, width + LANES, np.float32)
    transposed = scratch(shares, width // heads, most_queries, np.float32)
    for share in prange(shares):
        start, end = part(sentences, np.intp(share), shares)
        for s in range(start, end):
            own, seen = slice(queries[s], queries[s + 1]), slice(keys[s], keys[s + 1])
            _forward(q[own], kv[seen], causal, weights[s], out[own], wide[share], transposed[share])


@parallel
def backward(
    q: Array, kv: Array, queries: Array, keys: Array, weights: Array, d_out: Array, d_q: Array, d_kv: Array, shares: int
) -> None:
    width, (sentences, heads, most_keys, most_queries) = d_out.shape[1], weights.shape
    wide = scratch(shares, 2 * most_queries + 2 * most_keys, width + LANES, np.float32)
    transposed = scratch(shares, width // heads + most_keys, most_queries, np.float32)
    for share in prange(shares):
        start, end = part(sentences, np.intp(share), shares)
        for s in range(start, end):
            own, seen = slice(queries[s], queries[s + 1]), slice(keys[s], keys[s + 1])
            _backward(q[own], kv[seen], weights[s], d_out[own], d_q[own], d_kv[seen], wide[share], transposed[share])


@parallel
def step(q: Array, kv: Array, rows: Array, lengths: Array, heads: int, out: Array, shares: int) -> None:
    """One query for each hypothesis, which attends to `kv[rows[i, :lengths[i]]]`."""
    weights = scratch(shares, heads + 1, -(-max(rows.shape[1], out.shape[1]) // LANES) * LANES, np.float32)
    for share in prange(shares):
        some = slice(*part(len(q), np.intp(share), shares))
        _step(q[some], kv, rows[some], lengths[some], out[some], weights[share])


@compiled
def _forward(q: Array, kv: Array, causal: bool, weights: Array, out: Array, wide: Array, transposed: Array) -> None:
    width, channels = out.shape[1], len(transposed)
    k, v = weights.shape[2], weights.shape[2] + len(kv)  # rows of `wide`, after the queries'
    _widen(q, _ZERO, wide, _ZERO)
    _widen(kv, kv.shape[1] - 2 * width, wide, k)
    _widen(kv, kv.shape[1] - width, wide, v)
    for head in range(len(weights)):
        w, c = weights[head], head * channels
        _transpose((wide, _ZERO, c), len(q), channels, transposed)
        _multiply((wide, k, c), (transposed, _ZERO, _ZERO), (w, _ZERO, _ZERO), len(kv), channels, len(q))
        for i in range(0, len(q), LANES):
            _softmax(w, i, len(kv), causal, np.float32(1 / np.sqrt(channels)))
        _multiply_transposed((w, _ZERO, _ZERO), (wide, v, c), (out, _ZERO, c), len(q), len(kv), channels)


@compiled
def _backward(
    q: Array, kv: Array, weights: Array, d_out: Array, d_q: Array, d_kv: Array, wide: Array, transposed: Array
) -> None:
    width, channels = d_out.shape[1], d_out.shape[1] // len(weights)
    d, k, v = weights.shape[2], 2 * weights.shape[2], 2 * weights.shape[2] + len(kv)
    keys, scale = kv.shape[1] - 2 * width, spread(1 / np.sqrt(channels))
    _widen(q, _ZERO, wide, _ZERO)
    _widen(d_out, _ZERO, wide, d)
    _widen(kv, keys, wide, k)
    _widen(kv, keys + width, wide, v)
    d_scores = transposed, channels, _ZERO
    for head in range(len(weights)):
        w, c = weights[head], head * channels
        _transpose((wide, d, c), len(q), channels, transposed)
        _multiply((wide, v, c), (transposed, _ZERO, _ZERO), d_scores, len(kv), channels, len(q))
        for i in range(0, len(q), LANES):
            mean = spread(0)
            for j in range(len(kv)):
                mean += load(w, j, i) * load(transposed, channels + j, i)
            for j in range(len(kv)):
                store(transposed, channels + j, i, load(w, j, i) * (load(transposed, channels + j, i) - mean) * scale)
        _multiply((w, _ZERO, _ZERO), (wide, d, c), (d_kv, _ZERO, keys + width + c), len(kv), len(q), channels)
        _multiply(d_scores, (wide, _ZERO, c), (d_kv, _ZERO, keys + c), len(kv), len(q), channels)
        _multiply_transposed(d_scores, (wide, k, c), (d_q, _ZERO, c), len(q), len(kv), channels)


@compiled
def _step(q: Array, kv: Array, rows: Array, lengths: Array, out: Array, weights: Array) -> None:
    width, heads = out.shape[1], len(weights) - 1  # the last row holds the query
    channels = width // heads
    for i, length in enumerate(lengths):
        following = min(i + 1, len(rows) - 1)
        for c in range(0, width, LANES):
            store(weights, heads, c, load(q, i, c) * spread(1 / np.sqrt(channels)))
        for j in range(length):
            row, ahead = rows[i, np.uintp(j)], rows[following, np.uintp(j)]
            for c in range(0, 2 * width, 64 // kv.itemsize):  # rows lie far apart, so the processor cannot foresee them
                prefetch(kv, ahead, c)
            for head in range(heads):
                products = spread(0)
                for c in range(head * channels, (head + 1) * channels, LANES):
                    products += load(weights, heads, c) * load(kv, row, c)
                weights[np.uintp(head), np.uintp(j)] = total(products)
        for head in range(heads):
            top, sums = spread(-np.inf), spread(0)
            for j in range(0, length, LANES):
                top = larger(top, if_less(lane_numbers(), spread(length - j), load(weights, head, j), top))
            top = spread(peak(top))
            for j in range(0, length, LANES):
                powers = if_less(lane_numbers(), spread(length - j), exp(load(weights, head, j) - top), spread(0))
                store(weights, head, j, powers)
                sums += powers
            share = spread(np.float32(1) / total(sums))
            for c in range(head * channels, (head + 1) * channels, 2 * LANES):
                d = min(c + LANES, (head + 1) * channels - LANES)
                mixed = other = spread(0)
                for j in range(length):
                    weight, row = spread(weights[np.uintp(head), np.uintp(j)]), rows[i, np.uintp(j)]
                    mixed, other = mixed + weight * load(kv, row, width + c), other + weight * load(kv, row, width + d)
                store(out, i, c, mixed * share)
                store(out, i, d, other * share)


@compiled
def _widen(source: Array, column: int, wide: Array, first: int) -> None:
    """One of queries, keys and values into `wide` from row `first`, as float32."""
    for row in range(len(source)):
        for c in range(0, wide.shape[1] - LANES, LANES):
            store(wide, first + row, c, load(source, row, column + c))


@compiled
def _transpose(source: Place, rows: int, channels: int, transposed: Array) -> None:
    wide, first, column = source
    for row in range(rows, -(-rows // LANES) * LANES):  # the spare lanes must not be slow numbers, such as denormals
        for c in range(0, channels, LANES):
            store(wide, first + row, column + c, spread(0))
    for row in range(0, rows, LANES):
        for c in range(0, channels, LANES):
            transpose(wide, first + row, column + c, transposed, c, row)


@compiled
def _softmax(scores: Array, query: int, keys: int, causal: bool, scale: float) -> None:
    """In place, for a vector of queries."""
    last = lane_numbers() + spread(query if causal else keys)  # that each may see
    visible = min(keys, query + LANES) if causal else keys
    top, sums = spread(-np.inf), spread(0)
    for j in range(visible):
        top = if_less(last, spread(j), top, larger(top, load(scores, j, query)))
    for j in range(visible):
        power = if_less(last, spread(j), spread(0), exp((load(scores, j, query) - top) * spread(scale)))
        store(scores, j, query, power)
        sums += power
    share = spread(1) / sums
    for j in range(keys):
        store(scores, j, query, load(scores, j, query) * share if j < visible else spread(0))


_double, _single, _double_transposed, _single_transposed = (
    tile(height, vectors, transposed) for transposed in (False, True) for height, vectors in ((4, 2), (8, 1))
)


@compiled
def _multiply(a: Place, b: Place, out: Place, rows: int, depth: int, columns: int) -> None:
    for j in range(0, columns, 2 * LANES):
        height = 4 if j + LANES < columns else 8
        for i in range(0, rows, height):
            left, right, place = (a[0], a[1] + i, a[2]), (b[0], b[1], b[2] + j), (out[0], out[1] + i, out[2] + j)
            if height == 4:
                _double(left, right, place, depth, rows - i, False)
            else:
                _single(left, right, place, depth, rows - i, False)


@compiled
def _multiply_transposed(a: Place, b: Place, out: Place, rows: int, depth: int, columns: int) -> None:
    """The same with `a` transposed."""
    for j in range(0, columns, 2 * LANES):
        height = 4 if j + LANES < columns else 8
        for i in range(0, rows, height):
            left, right, place = (a[0], a[1], a[2] + i), (b[0], b[1], b[2] + j), (out[0], out[1] + i, out[2] + j)
            if height == 4:
                _double_transposed(left, right, place, depth, rows - i, False)
            else:
                _single_transposed(left, right, place, depth, rows - i, False)
