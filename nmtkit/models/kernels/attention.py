"""Attention. Sentences lie end to end, so no padding is read, copied or multiplied."""

import numpy as np
from numba import prange

from nmtkit.models.kernels.vectors import (
    LANES,
    compiled,
    exp,
    first,
    larger,
    load,
    parallel,
    peak,
    prefetch,
    spread,
    store,
    total,
    transpose,
)

Array = np.ndarray
ROWS = 8  # multiplied at once, each in a register of its own
_QUERIES = 32  # given to a thread at once when decoding
_ZERO = np.intp(0)  # a literal would be compiled for apart


@parallel
def forward(q: Array, kv: Array, queries: Array, keys: Array, causal: bool, weights: Array, out: Array) -> None:
    """Fill `weights` [sentence, head, query, key] and `out`. `queries` and `keys` hold each sentence's first row.

    The queries are the first columns of `q`, and the keys and values the last of `kv`, so one array can be both.
    """
    for s in prange(len(weights)):
        own, seen = slice(queries[s], queries[s + 1]), slice(keys[s], keys[s + 1])
        _forward(q[own], kv[seen], causal, weights[s], out[own])


@parallel
def backward(
    q: Array, kv: Array, queries: Array, keys: Array, weights: Array, d_out: Array, d_q: Array, d_kv: Array
) -> None:
    for s in prange(len(weights)):
        own, seen = slice(queries[s], queries[s + 1]), slice(keys[s], keys[s + 1])
        _backward(q[own], kv[seen], weights[s], d_out[own], d_q[own], d_kv[seen])


@parallel
def step(q: Array, kv: Array, rows: Array, lengths: Array, heads: int, out: Array) -> None:
    """One query for each hypothesis, which attends to `kv[rows[i, :lengths[i]]]`."""
    for block in prange(-(-len(q) // _QUERIES)):
        some = slice(block * _QUERIES, (block + 1) * _QUERIES)
        _step(q[some], kv, rows[some], lengths[some], heads, out[some])


@compiled
def _forward(q: Array, kv: Array, causal: bool, weights: Array, out: Array) -> None:
    width, channels = out.shape[1], out.shape[1] // len(weights)
    x, turned = _scratch(weights, channels)
    for head in range(len(weights)):
        w, start, values = weights[head], head * channels, kv.shape[1] - width + head * channels
        _turn(kv, values - width, x, turned)
        _widen(q, start, x)
        _multiply(x, turned, len(q), channels, len(kv), w, _ZERO)
        for i in range(len(q)):
            _softmax(w, i, i + 1 if causal else len(kv), len(kv), channels**-0.5)
        _widen(kv, values, x)
        _multiply(w, x, len(q), len(kv), channels, out, start)


@compiled
def _backward(q: Array, kv: Array, weights: Array, d_out: Array, d_q: Array, d_kv: Array) -> None:
    width, channels = d_out.shape[1], d_out.shape[1] // len(weights)
    x, turned = _scratch(weights, channels)
    d_scores, scale = np.empty_like(weights[0]), spread(channels**-0.5)
    for head in range(len(weights)):
        w, start, values = weights[head], head * channels, kv.shape[1] - width + head * channels
        _turn(kv, values, x, turned)
        _widen(d_out, start, x)
        _multiply(w.T, x, len(kv), len(q), channels, d_kv, values)
        _multiply(x, turned, len(q), channels, len(kv), d_scores, _ZERO)
        for i in range(len(q)):
            mean = spread(0)
            for j in range(0, len(kv), LANES):
                mean += load(w, i, j) * load(d_scores, i, j)
            mean = spread(total(mean))
            for j in range(0, len(kv), LANES):
                store(d_scores, i, j, load(w, i, j) * (load(d_scores, i, j) - mean) * scale)
        _widen(kv, values - width, x)
        _multiply(d_scores, x, len(q), len(kv), channels, d_q, start)
        _widen(q, start, x)
        _multiply(d_scores.T, x, len(kv), len(q), channels, d_kv, values - width)


@compiled
def _step(q: Array, kv: Array, rows: Array, lengths: Array, heads: int, out: Array) -> None:
    width, channels = q.shape[1], q.shape[1] // heads
    weights = np.zeros((heads, rows.shape[1] + LANES), np.float32)
    for i, length in enumerate(lengths):
        following = min(i + 1, len(rows) - 1)
        for j in range(length):
            for c in range(0, 2 * width, 2 * LANES):  # rows lie far apart, so the processor cannot foresee them
                prefetch(kv, rows[following, j], c)
            for head in range(heads):
                products = spread(0)
                for c in range(head * channels, (head + 1) * channels, LANES):
                    products += load(q, i, c) * load(kv, rows[i, j], c)
                weights[head, j] = total(products)
        for head in range(heads):
            _softmax(weights, head, length, length, channels**-0.5)
            for c in range(head * channels, (head + 1) * channels, LANES):
                mixed = spread(0)
                for j in range(length):
                    mixed += spread(weights[head, np.uintp(j)]) * load(kv, rows[i, np.uintp(j)], width + c)
                store(out, i, c, mixed)


@compiled
def _scratch(weights: Array, channels: int) -> tuple[Array, Array]:
    _, queries, keys = weights.shape
    return np.zeros((max(queries, keys), channels), np.float32), np.zeros((channels, keys), np.float32)


@compiled
def _widen(source: Array, start: int, x: Array) -> None:
    """One head's channels of `source` into `x`, as float32."""
    for row in range(len(source)):
        for c in range(0, x.shape[1], LANES):
            store(x, row, c, load(source, row, start + c))


@compiled
def _turn(source: Array, start: int, x: Array, turned: Array) -> None:
    _widen(source, start, x)
    for row in range(0, len(source), LANES):
        for c in range(0, len(turned), LANES):
            transpose(x, row, c, turned)


@compiled
def _softmax(scores: Array, row: int, visible: int, length: int, scale: float) -> None:
    """In place, over the first `visible` scores of a row; the rest, up to `length`, become 0."""
    top, sums = spread(-np.inf), spread(0)
    for j in range(0, visible, LANES):
        top = larger(top, first(load(scores, row, j), spread(visible - j), top))
    top = spread(peak(top))
    for j in range(0, length, LANES):
        powers = first(exp((load(scores, row, j) - top) * spread(scale)), spread(visible - j), spread(0))
        store(scores, row, j, powers)
        sums += powers
    share = spread(np.float32(1) / total(sums))
    for j in range(0, visible, LANES):
        store(scores, row, j, load(scores, row, j) * share)


@compiled
def _multiply(a: Array, b: Array, rows: int, inner: int, columns: int, out: Array, start: int) -> None:
    """out[:rows, start:start + columns] = a @ b. `a` has spare rows up to a multiple of ROWS."""
    for block in range(0, rows, ROWS):
        i = np.uintp(block)
        for j in range(0, columns, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
            for n in range(inner):
                row = load(b, n, j)
                s0 += spread(a[i, n]) * row
                s1 += spread(a[i + np.uintp(1), n]) * row
                s2 += spread(a[i + np.uintp(2), n]) * row
                s3 += spread(a[i + np.uintp(3), n]) * row
                s4 += spread(a[i + np.uintp(4), n]) * row
                s5 += spread(a[i + np.uintp(5), n]) * row
                s6 += spread(a[i + np.uintp(6), n]) * row
                s7 += spread(a[i + np.uintp(7), n]) * row
            for offset, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                if block + offset < rows:
                    store(out, block + offset, start + j, sums)
