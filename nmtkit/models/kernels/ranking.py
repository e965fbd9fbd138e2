"""The likeliest tokens of each row of logits, with their log-probabilities, in one pass through memory."""

import numpy as np
from numba import prange

from nmtkit.models.kernels.vectors import LANES, compiled, exp, larger, load, parallel, peak, spread, store, total

_ROWS = 16  # given to a thread at once


@parallel
def likeliest(logits: np.ndarray, lowest: int, values: np.ndarray, tokens: np.ndarray, norms: np.ndarray) -> None:
    """Fill `values` and `tokens`, best first, from token `lowest` on; and `norms` with each row's log-sum-exp."""
    for block in prange(-(-len(logits) // _ROWS)):
        some = slice(block * _ROWS, (block + 1) * _ROWS)
        _likeliest(logits[some], lowest, values[some], tokens[some], norms[some])


@compiled
def _likeliest(logits: np.ndarray, lowest: int, values: np.ndarray, tokens: np.ndarray, norms: np.ndarray) -> None:
    size, last = logits.shape[1], values.shape[1] - 1
    row = np.full((1, size + LANES), -np.inf, np.float32)
    for i in range(len(logits)):
        top, sums = spread(-np.inf), spread(0)
        for j in range(0, size, LANES):
            lanes = load(logits, i, min(j, size - LANES))
            store(row, 0, min(j, size - LANES), lanes)
            top = larger(top, lanes)
        top = spread(peak(top))
        for rank in range(last + 1):
            values[i, rank], tokens[i, rank] = -np.inf, lowest
        for j in range(0, size, LANES):
            lanes = load(row, 0, j)
            sums += exp(lanes - top)
            if peak(lanes) <= values[i, last]:
                continue
            for token in range(max(j, lowest), j + LANES):
                rank = last
                while rank >= 0 and row[0, token] > values[i, rank]:
                    if rank < last:
                        values[i, rank + 1], tokens[i, rank + 1] = values[i, rank], tokens[i, rank]
                    values[i, rank], tokens[i, rank] = row[0, token], token
                    rank -= 1
        norms[i] = peak(top) + np.log(total(sums))
