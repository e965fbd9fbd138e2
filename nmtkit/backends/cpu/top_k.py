"""The top-k tokens of each row of logits, and its log-sum-exp."""

import numpy as np
from numba import prange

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
    scratch,
    spread,
    store,
    total,
)

Array = np.ndarray
_BLOCK = 8 * LANES  # logits under one maximum


@parallel
def top_k(logits: Array, lowest: int, values: Array, tokens: Array, norms: Array, shares: int) -> None:
    """Fill `values` and `tokens`, best first, from token `lowest` on; and `norms` with each row's log-sum-exp."""
    rows = scratch(shares, 2, -(-logits.shape[1] // _BLOCK) * _BLOCK, np.float32)
    for share in prange(shares):
        start, end = part(len(logits), np.intp(share), shares)
        for i in range(start, end):
            norms[i] = _top_k(logits, i, lowest, values[i], tokens[i], rows[share])


@compiled
def _top_k(logits: Array, i: int, lowest: int, values: Array, tokens: Array, row: Array) -> float:
    """`row` gets the logits as float32, and under them each block's maximum. Only the best blocks are searched."""
    size, blocks, none = logits.shape[1], row.shape[1] // _BLOCK, spread(-np.inf)
    for j in range(row.shape[1] - _BLOCK, row.shape[1], LANES):
        store(row, 0, j, none)
    store(row, 0, size - LANES, load(logits, i, size - LANES))
    top, sums = load(logits, i, size - LANES), spread(0)
    for j in range(0, size - LANES, LANES):
        store(row, 0, j, load(logits, i, j))
        top = larger(top, load(logits, i, j))
    highest = peak(top)
    for j in range(0, size, LANES):
        sums += exp(load(row, 0, j) - spread(highest))
    for token in range(lowest):
        row[0, token] = -np.inf
    store(row, 1, (blocks - 1) // LANES * LANES, none)
    for block in range(blocks):
        row[1, block] = _peak(row, 0, block * _BLOCK, _BLOCK)
    for rank in range(len(values)):
        best = _peak(row, 1, 0, blocks)
        block = _place(row, 1, 0, blocks, best)
        token = _place(row, 0, block * _BLOCK, _BLOCK, best)
        values[rank], tokens[rank] = best, max(token, lowest)
        row[0, token] = -np.inf
        row[1, block] = _peak(row, 0, block * _BLOCK, _BLOCK)
    return highest + np.log(total(sums))


@compiled
def _peak(row: Array, line: int, start: int, count: int) -> float:
    top = spread(-np.inf)
    for j in range(start, start + count, LANES):
        top = larger(load(row, line, j), top)  # in this order a NaN is passed over
    return peak(top)


@compiled
def _place(row: Array, line: int, start: int, count: int, highest: float) -> int:
    """Where the highest value first comes."""
    first = spread(-np.inf)
    for j in range(start, start + count, LANES):
        first = larger(first, if_less(load(row, line, j), spread(highest), first, spread(-j) - lane_numbers()))
    return int(-peak(first))
