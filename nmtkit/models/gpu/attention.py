"""Attention over packed sentences, with no padding: a program takes a block of one sentence and one head.

Scores are never stored. The backward pass makes them again from each row's log-sum-exp (Dao 2023).
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from nmtkit.models.packing import Packed


class Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kv: Tensor | None, queries: Packed, keys: Packed, heads: int, causal: bool, dropout: float
    ) -> Tensor:
        q, k, v = _parts(x, kv)
        out, norms = q.new_zeros(q.shape), q.new_empty(len(q), heads, dtype=torch.float32)
        seed = torch.randint(1 << 31, (1,), device=x.device) if dropout else norms
        longest = max(queries.length, keys.length)
        block = 64 if longest > 128 and x.element_size() == 2 else 32
        ctx.grid = queries.sentences, heads, triton.cdiv(longest, block)
        ctx.shared = norms, queries.spans, keys.spans, seed, q.stride(0), k.stride(0)
        ctx.shared += heads, q.shape[1] // heads, causal, dropout, block
        _forward[ctx.grid](q, k, v, out, *ctx.shared, num_warps=block // 16, num_stages=1)
        ctx.save_for_backward(x, kv, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, kv, out = ctx.saved_tensors
        d_x, d_kv = torch.zeros_like(x), None if kv is None else torch.zeros_like(kv)
        tensors = *_parts(x, kv), out, d_out.contiguous(), *_parts(d_x, d_kv)
        _backward[ctx.grid](*tensors, *ctx.shared, num_warps=4, num_stages=1)
        return d_x, d_kv, None, None, None, None, None


def _parts(x: Tensor, kv: Tensor | None) -> tuple[Tensor, ...]:
    return x.chunk(3, 1) if kv is None else (x, *kv.chunk(2, 1))


@triton.jit
def _span(spans: tl.tensor) -> tl.tensor:
    return tl.load(spans + 2 * tl.program_id(0)), tl.load(spans + 2 * tl.program_id(0) + 1).to(tl.int32)


@triton.jit
def _cells(base: tl.tensor, rows: tl.tensor, stride: tl.tensor, CHANNELS: tl.constexpr) -> tl.tensor:
    return base + rows[:, None] * stride + tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.dot(a.to(b.dtype), b, input_precision="ieee")


@triton.jit
def _scores(q: tl.tensor, k: tl.tensor, i: tl.tensor, j: tl.tensor, keys: tl.tensor, CAUSAL: tl.constexpr) -> tl.tensor:
    visible = j[None, :] < (i[:, None] + 1 if CAUSAL else keys)
    return tl.where(visible, _dot(q, tl.trans(k)) * q.shape[1] ** -0.5, -float("inf"))


@triton.jit
def _kept(seed: tl.tensor, rows: tl.tensor, j: tl.tensor, RATE: tl.constexpr) -> tl.tensor:
    """Dropout's factor for each weight, the same in both passes."""
    factor = 1.0
    if RATE > 0:
        draws = tl.rand(tl.load(seed).to(tl.int32), rows.to(tl.int32)[:, None] * 1024 + j[None, :], 7)
        factor = tl.where(draws >= RATE, 1 / (1 - RATE), 0.0)
    return factor


@triton.jit
def _forward(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, Out: tl.tensor,
    norms: tl.tensor, q_spans: tl.tensor, k_spans: tl.tensor, seed: tl.tensor, q_stride: tl.tensor, k_stride: tl.tensor,
    HEADS: tl.constexpr, CHANNELS: tl.constexpr, CAUSAL: tl.constexpr, RATE: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    q_start, queries = _span(q_spans)
    k_start, keys = _span(k_spans)
    first = tl.program_id(2) * BLOCK
    if first < queries:
        i = first + tl.arange(0, BLOCK)
        rows = (q_start + i) * HEADS + tl.program_id(1)
        q = tl.load(_cells(Q, q_start + i, q_stride, CHANNELS), i[:, None] < queries, 0)
        top, total = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
        mixed = tl.zeros([BLOCK, CHANNELS], tl.float32)
        for start in range(0, first + 1 if CAUSAL else keys, BLOCK):
            j = start + tl.arange(0, BLOCK)
            k = tl.load(_cells(K, k_start + j, k_stride, CHANNELS), j[:, None] < keys, 0)
            v = tl.load(_cells(V, k_start + j, k_stride, CHANNELS), j[:, None] < keys, 0)
            scores = _scores(q, k, i, j, keys, CAUSAL)
            higher = tl.maximum(top, tl.max(scores, 1))
            weights, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
            top, total = higher, total * fade + tl.sum(weights, 1)
            mixed = mixed * fade[:, None] + _dot(weights * _kept(seed, rows, j, RATE), v)
        tl.store(_cells(Out, q_start + i, HEADS * CHANNELS, CHANNELS), mixed / total[:, None], i[:, None] < queries)
        tl.store(norms + rows, top + tl.log(total), i < queries)


@triton.jit
def _backward(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, Out: tl.tensor,
    DOut: tl.tensor, DQ: tl.tensor, DK: tl.tensor, DV: tl.tensor,
    norms: tl.tensor, q_spans: tl.tensor, k_spans: tl.tensor, seed: tl.tensor, q_stride: tl.tensor, k_stride: tl.tensor,
    HEADS: tl.constexpr, CHANNELS: tl.constexpr, CAUSAL: tl.constexpr, RATE: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """First for this block of queries, over all keys; then for this block of keys, over all queries."""
    q_start, queries = _span(q_spans)
    k_start, keys = _span(k_spans)
    first, lanes = tl.program_id(2) * BLOCK, tl.arange(0, BLOCK)
    for FOR_KEYS in tl.static_range(2):
        if first < (keys if FOR_KEYS else queries):
            summed, d_v = tl.zeros([BLOCK, CHANNELS], tl.float32), tl.zeros([BLOCK, CHANNELS], tl.float32)
            for start in range(0, queries if FOR_KEYS else keys, BLOCK):
                i, j = (start if FOR_KEYS else first) + lanes, (first if FOR_KEYS else start) + lanes
                rows = (q_start + i) * HEADS + tl.program_id(1)
                q = tl.load(_cells(Q, q_start + i, q_stride, CHANNELS), i[:, None] < queries, 0)
                out = tl.load(_cells(Out, q_start + i, HEADS * CHANNELS, CHANNELS), i[:, None] < queries, 0)
                d_out = tl.load(_cells(DOut, q_start + i, HEADS * CHANNELS, CHANNELS), i[:, None] < queries, 0)
                k = tl.load(_cells(K, k_start + j, k_stride, CHANNELS), j[:, None] < keys, 0)
                v = tl.load(_cells(V, k_start + j, k_stride, CHANNELS), j[:, None] < keys, 0)
                weights = tl.exp(_scores(q, k, i, j, keys, CAUSAL) - tl.load(norms + rows, i < queries, 0)[:, None])
                kept, mean = _kept(seed, rows, j, RATE), tl.sum(out.to(tl.float32) * d_out.to(tl.float32), 1)
                d_scores = weights * (_dot(d_out, tl.trans(v)) * kept - mean[:, None]) * CHANNELS**-0.5
                if FOR_KEYS:
                    summed += _dot(tl.trans(d_scores), q)
                    d_v += _dot(tl.trans(weights * kept), d_out)
                else:
                    summed += _dot(d_scores, k)
            own = first + lanes
            if FOR_KEYS:
                tl.store(_cells(DK, k_start + own, k_stride, CHANNELS), summed, own[:, None] < keys)
                tl.store(_cells(DV, k_start + own, k_stride, CHANNELS), d_v, own[:, None] < keys)
            else:
                tl.store(_cells(DQ, q_start + own, q_stride, CHANNELS), summed, own[:, None] < queries)
