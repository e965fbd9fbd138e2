"""What happens to each token between the matmuls: norms, GELU, dropout and the loss, each in one pass."""

import math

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
    magnitude,
    noise,
    parallel,
    part,
    peak,
    polynomial,
    scratch,
    spread,
    store,
    total,
)

Array = np.ndarray
# The normal distribution's tail, good to 1e-7: Abramowitz & Stegun, 26.2.17.
_TAIL_STEP, _tail = 0.2316419, polynomial([0, 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429])
_DENSITY = 1 / math.sqrt(2 * math.pi)


@parallel
def norm(x: Array, gain: Array, moments: Array, bias: Array, epsilon: float, out: Array) -> None:
    """Layer normalisation. `moments` gets each row's mean, and the inverse of its deviation."""
    width = x.shape[1]
    for i in prange(len(x)):
        sums = squares = spread(0)
        for j in range(0, width, LANES):
            sums += load(x, i, j)
        mean = total(sums) / np.float32(width)
        for j in range(0, width, LANES):
            centred = load(x, i, j) - spread(mean)
            squares += centred * centred
        scale = np.float32(1) / np.sqrt(total(squares) / np.float32(width) + np.float32(epsilon))
        moments[i, 0], moments[i, 1] = mean, scale
        for j in range(0, width, LANES):
            store(out, i, j, (load(x, i, j) - spread(mean)) * spread(scale) * load(gain, 0, j) + load(bias, 0, j))


@parallel
def norm_backward(x: Array, gain: Array, moments: Array, d_out: Array, d_x: Array, sums: Array) -> None:
    """Each thread has a row of `sums`, for its part of the gain's gradient and then the bias's."""
    for share in prange(len(sums)):
        _norm_backward(x, gain, moments, d_out, d_x, sums, np.intp(share))


@parallel
def gelu(x: Array, d_out: Array | None, out: Array) -> None:
    """GELU, or given `d_out` its gradient."""
    for i in prange(len(x)):
        _gelu(x, d_out, out, i)


@parallel
def add_dropout(x: Array | None, h: Array, rate: float, seed: int, out: Array) -> None:
    """x + dropout(h). The mask follows from the seed, so the backward pass makes it again instead of reading it."""
    for i in prange(len(h)):
        _add_dropout(x, h, rate, seed, out, np.intp(i))


@parallel
def cross_entropy(
    logits: Array, size: int, labels: Array, weights: Array, smoothing: float, losses: Array, shares: int
) -> None:
    """Fill in each row's smoothed loss over its first `size` logits, and replace them by the weighted gradient."""
    powers = scratch(shares, 1, logits.shape[1], np.float32)
    for share in prange(shares):
        start, end = part(len(logits), np.intp(share), shares)
        for i in range(start, end):
            losses[i] = _cross_entropy(logits, i, size, labels[i], weights[i], np.float32(smoothing), powers[share])


@parallel
def sum_rows(sums: Array, out: Array) -> None:
    """The sum of the threads' parts of a gradient."""
    for block in prange(sums.shape[1] // LANES):
        total = load(sums, 0, block * LANES)
        for row in range(1, len(sums)):
            total += load(sums, row, block * LANES)
        store(out, 0, block * LANES, total)


@compiled
def _norm_backward(x: Array, gain: Array, moments: Array, d_out: Array, d_x: Array, sums: Array, share: int) -> None:
    width = x.shape[1]
    for j in range(0, 2 * width, LANES):
        store(sums, share, j, spread(0))
    for i in range(*part(len(x), share, len(sums))):
        mean, scale = spread(moments[i, 0]), spread(moments[i, 1])
        level = slope = spread(0)
        for j in range(0, width, LANES):
            normal, given = (load(x, i, j) - mean) * scale, load(d_out, i, j)
            store(sums, share, j, load(sums, share, j) + given * normal)
            store(sums, share, width + j, load(sums, share, width + j) + given)
            level += given * load(gain, 0, j)
            slope += given * load(gain, 0, j) * normal
        level, slope = spread(total(level) / np.float32(width)), spread(total(slope) / np.float32(width)) * scale
        for j in range(0, width, LANES):
            store(d_x, i, j, (load(d_out, i, j) * load(gain, 0, j) - level - (load(x, i, j) - mean) * slope) * scale)


@compiled
def _gelu(x: Array, d_out: Array | None, out: Array, i: int) -> None:
    zero, one = spread(0), spread(1)
    for j in range(0, x.shape[1], LANES):
        value = load(x, i, j)
        density = exp(value * value * spread(-0.5)) * spread(_DENSITY)
        tail = density * _tail(one / (one + spread(_TAIL_STEP) * magnitude(value)))
        below = if_less(value, zero, tail, one - tail)
        store(out, i, j, value * below if d_out is None else (below + value * density) * load(d_out, i, j))


@compiled
def _add_dropout(x: Array | None, h: Array, rate: float, seed: int, out: Array, i: int) -> None:
    for j in range(0, h.shape[1], LANES):
        draws = noise(np.uint32(seed + i * h.shape[1] + j))
        kept = if_less(draws, spread(rate), spread(0), load(h, i, j) * spread(1 / (1 - rate)))
        store(out, i, j, kept if x is None else kept + load(x, i, j))


@compiled
def _cross_entropy(
    logits: Array, i: int, size: int, label: int, weight: float, smoothing: float, powers: Array
) -> float:
    last, lanes = logits.shape[1] - LANES, lane_numbers()
    real = spread(size - last)  # lanes of the last vector
    ending = load(logits, i, last)
    top, sums = if_less(lanes, real, ending, spread(-np.inf)), if_less(lanes, real, ending, spread(0))
    for j in range(0, last, LANES):
        top, sums = larger(top, load(logits, i, j)), sums + load(logits, i, j)
    highest, mean = peak(top), total(sums) / np.float32(size)
    sums = if_less(lanes, real, exp(ending - spread(highest)), spread(0))
    store(powers, 0, last, sums)
    for j in range(0, last, LANES):
        power = exp(load(logits, i, j) - spread(highest))
        store(powers, 0, j, power)
        sums += power
    whole, lane = total(sums), spread(label % LANES)
    chosen = total(if_less(magnitude(lanes - lane), spread(1), load(logits, i, label - label % LANES), spread(0)))
    powers[0, label] -= (1 - smoothing) * whole
    for j in range(0, last + LANES, LANES):
        store(logits, i, j, load(powers, 0, j) * spread(weight / whole) - spread(weight * smoothing / size))
    return highest + np.log(whole) - (1 - smoothing) * chosen - smoothing * mean
