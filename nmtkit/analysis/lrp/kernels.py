"""The heavy steps of the αβ rule as compiled loops, for float32 on a processor with AVX-512."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nmtkit.backends.cpu.layers import PackedWeight
from nmtkit.backends.cpu.matmul import PANEL
from nmtkit.backends.cpu.tensors import array, threads
from nmtkit.backends.cpu.tiles import tile
from nmtkit.backends.cpu.vectors import (
    LANES,
    compiled,
    if_less,
    lane_numbers,
    larger,
    load,
    magnitude,
    parallel,
    part,
    scratch,
    spread,
    store,
    total,
)

Array = np.ndarray
_HEIGHT = 5
_multiply = tile(_HEIGHT, PANEL // LANES)


def through_linear(r: Tensor, x: Tensor, slopes: tuple[Tensor, Tensor], weight: Tensor, bias: Tensor) -> Tensor:
    """Rows without relevance are skipped: in a decoder, every token has none from the steps before it."""
    given, steps, (outputs, inputs) = array(r.contiguous()), r.shape[2], weight.shape
    rows = np.flatnonzero(r.sum(-1).numpy())
    scaled, sums, out = (
        torch.empty(2, len(rows), outputs),
        np.empty((len(rows), 2), np.float32),
        x.new_zeros(*r.shape[:3], inputs),
    )
    threads()
    _scale(given, rows, steps, *(array(slope.contiguous()) for slope in slopes), array(bias), scaled.numpy(), sums)
    panels = weight.unflatten(1, (-1, PANEL)).transpose(0, 1).clone(memory_format=torch.contiguous_format)
    signed = PackedWeight(array(panels), inputs).apply(scaled[0])
    unsigned = PackedWeight(array(panels.abs_()), inputs).apply(scaled[1])
    _share(array(signed), array(unsigned), rows, steps, array(x.contiguous()), sums, array(out))
    return out


def sizes(left: Tensor, right: Tensor, diagonal: Tensor) -> Tensor:
    """The row sums of each token's |left @ right + diag(diagonal)|, which is never held whole."""
    out = torch.empty_like(diagonal)
    threads()
    _sizes(left.numpy(), right.numpy(), diagonal.numpy(), out.numpy())
    return out


def through_sizes(r: Tensor, left: Tensor, right: Tensor, diagonal: Tensor) -> Tensor:
    """Each token's r @ |left @ right + diag(diagonal)|."""
    out = r.new_empty(r.shape)
    _through_sizes(r.contiguous().numpy(), left.numpy(), right.numpy(), diagonal.numpy(), out.numpy(), threads())
    return out


@parallel
def _scale(
    r: Array, rows: Array, steps: int, signed: Array, unsigned: Array, bias: Array, out: Array, sums: Array
) -> None:
    """`sums` gets each row's relevance, and what passes through the bias."""
    for i in prange(len(rows)):
        row, token = rows[i], rows[i] // steps
        came_in = from_bias = spread(0)
        for j in range(0, r.shape[1], LANES):
            u, w = load(r, row, j) * load(signed, token, j), load(r, row, j) * load(unsigned, token, j)
            store(out[0], i, j, u)
            store(out[1], i, j, w)
            came_in += load(r, row, j)
            from_bias += u * load(bias, 0, j) + w * magnitude(load(bias, 0, j))
        sums[i, 0], sums[i, 1] = total(came_in), total(from_bias)


@parallel
def _share(signed: Array, unsigned: Array, rows: Array, steps: int, x: Array, sums: Array, out: Array) -> None:
    for i in prange(len(rows)):
        row, token = rows[i], rows[i] // steps
        from_bias, added = spread(sums[i, 1] / x.shape[1]), spread(0)
        for j in range(0, x.shape[1], LANES):
            value = load(x, token, j)
            shared = larger(spread(0), from_bias + load(signed, i, j) * value + load(unsigned, i, j) * magnitude(value))
            store(out, row, j, shared)
            added += shared
        found = total(added)
        factor = spread(sums[i, 0] / found if found > 0 else np.float32(0))
        for j in range(0, x.shape[1], LANES):
            store(out, row, j, load(out, row, j) * factor)


@parallel
def _sizes(left: Array, right: Array, diagonal: Array, out: Array) -> None:
    for token in prange(len(out)):
        _token_sizes(left[token], right[token], diagonal[token], out[token])


@parallel
def _through_sizes(r: Array, left: Array, right: Array, diagonal: Array, out: Array, shares: int) -> None:
    panels = scratch(shares, out.shape[2], PANEL, np.float32)
    for share in prange(shares):
        start, end = part(len(out), np.intp(share), shares)
        for token in range(start, end):
            _token_through_sizes(r[token], left[token], right[token], diagonal[token], panels[share], out[token])


@compiled
def _token_sizes(left: Array, right: Array, diagonal: Array, out: Array) -> None:
    for row in range(len(out)):
        sums = spread(0)
        for j in range(0, len(out), LANES):
            sums += _size(left, right, diagonal, row, j)
        out[row] = total(sums)


@compiled
def _token_through_sizes(r: Array, left: Array, right: Array, diagonal: Array, panel: Array, out: Array) -> None:
    for start in range(0, len(panel), PANEL):
        for row in range(len(panel)):
            for j in range(0, PANEL, LANES):
                store(panel, row, j, _size(left, right, diagonal, row, start + j))
        for step in range(0, len(r), _HEIGHT):
            _multiply((r, step, 0), (panel, 0, 0), (out, step, start), len(panel), len(r) - step, False)


@compiled
def _size(left: Array, right: Array, diagonal: Array, row: int, column: int) -> Any:
    i = np.uintp(row)
    z = spread(left[i, 0]) * load(right, 0, column) + spread(left[i, 1]) * load(right, 1, column)
    z += spread(left[i, 2]) * load(right, 2, column)
    if column <= row < column + LANES:
        z += if_less(magnitude(lane_numbers() - spread(row - column)), spread(1), spread(diagonal[i]), spread(0))
    return magnitude(z)
