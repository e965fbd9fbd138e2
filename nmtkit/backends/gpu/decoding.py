"""One decoding step: attention to the key-value cache, and the top-k tokens."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def attend_to_rows(q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
    out, channels = q.new_empty(q.shape), q.shape[1] // heads
    _attend[len(q), heads](
        q, store, rows, lengths, out, q.stride(0), rows.stride(0),
        q.shape[1], channels, triton.next_power_of_2(channels), num_warps=1, enable_fp_fusion=True,
    )  # fmt: skip
    return out


@triton.jit(do_not_specialize=["rows_stride"])
def _attend(
    q: tl.tensor, store: tl.tensor, rows: tl.tensor, lengths: tl.tensor, out: tl.tensor, q_stride: tl.tensor,
    rows_stride: int, WIDTH: tl.constexpr, CHANNELS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    query, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)
    channels, used, length = tl.program_id(1) * CHANNELS + lanes, lanes < CHANNELS, tl.load(lengths + query)
    x = tl.load(q + query * q_stride + channels, used, 0).to(tl.float32) * CHANNELS**-0.5
    top, total, mixed = -float("inf"), 0.0, tl.zeros([LANES], tl.float32)
    for start in range(0, length, 16):
        places = start + tl.arange(0, 16)
        keys = store + tl.load(rows + query * rows_stride + places, places < length, 0)[:, None] * (2 * WIDTH)
        mask = (places < length)[:, None] & used[None, :]
        k, v = tl.load(keys + channels[None, :], mask, 0), tl.load(keys + WIDTH + channels[None, :], mask, 0)
        scores = tl.where(places < length, tl.sum(k.to(tl.float32) * x[None, :], 1), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 0))
        weights, fade = tl.exp(scores - higher), tl.exp(top - higher)
        top, total = higher, total * fade + tl.sum(weights, 0)
        mixed = mixed * fade + tl.sum(weights[:, None] * v.to(tl.float32), 0)
    tl.store(out + query * WIDTH + channels, mixed / total, used)


def top_k(logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
    values, norms = (logits.new_empty(shape, dtype=torch.float32) for shape in ((len(logits), count), len(logits)))
    tokens = torch.empty_like(values, dtype=torch.long)
    blocks = triton.next_power_of_2(triton.cdiv(logits.shape[1], 1024))
    _top_k[(len(logits),)](
        logits, values, tokens, norms, logits.shape[1], count, lowest, 1024, blocks, num_warps=2, enable_fp_fusion=True
    )
    return values, tokens, norms


@triton.jit(do_not_specialize=["count", "lowest"])
def _top_k(
    logits: tl.tensor, values: tl.tensor, tokens: tl.tensor, norms: tl.tensor, size: tl.tensor, count: int, lowest: int,
    BLOCK: tl.constexpr, BLOCKS: tl.constexpr,
) -> None:  # fmt: skip
    """One pass finds each block's highest. Each winner then needs only its own block read again."""
    row, lanes, blocks = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK), tl.arange(0, BLOCKS)
    highest, top, sums = tl.full([BLOCKS], -float("inf"), tl.float32), -1e30, tl.zeros([BLOCK], tl.float32)
    for block in range(tl.cdiv(size, BLOCK)):
        places = block * BLOCK + lanes
        x = tl.load(logits + row * size + places, places < size, -float("inf")).to(tl.float32)
        higher = tl.maximum(top, tl.max(x, 0))
        top, sums = higher, sums * tl.exp(top - higher) + tl.exp(x - higher)
        highest = tl.where(blocks == block, tl.max(tl.where(places >= lowest, x, -float("inf")), 0), highest)
    tl.store(norms + row, top + tl.log(tl.sum(sums, 0)))
    last, previous = -1, float("inf")
    for rank in range(count):
        value, winner = tl.max(highest, 0), tl.argmax(highest, 0)
        places = winner * BLOCK + lanes
        x = tl.load(logits + row * size + places, (places < size) & (places >= lowest), -float("inf")).to(tl.float32)
        # Winners come in order of value and, among equals, of place.
        last = tl.min(tl.where((x == value) & (places > tl.where(value < previous, -1, last)), places, size - 1), 0)
        previous = value
        left = tl.where((x < value) | ((x == value) & (places > last)), x, -float("inf"))
        highest = tl.where(blocks == winner, tl.max(left, 0), highest)
        tl.store(values + row * count + rank, value)
        tl.store(tokens + row * count + rank, last)
