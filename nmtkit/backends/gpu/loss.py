"""Cross-entropy and its gradient."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional as F

from nmtkit.backends.base import Losses


def cross_entropy(x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float) -> Losses:
    d_logits, losses = F.linear(x, table, bias), torch.empty_like(weights)
    _cross_entropy[(len(x),)](
        d_logits, labels, weights, losses, len(table), smoothing, 4096, num_warps=8, enable_fp_fusion=True
    )
    return losses, (d_logits @ table, d_logits.T @ x, d_logits.sum(0))


@triton.jit
def _cross_entropy(
    logits: tl.tensor, labels: tl.tensor, weights: tl.tensor, losses: tl.tensor, size: tl.tensor, smoothing: float,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Replace a row of logits by the gradient of its weighted loss."""
    token, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    row, label, weight = logits + token * size, tl.load(labels + token), tl.load(weights + token)
    top, sums, plain = -1e30, tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, size, BLOCK):
        x = tl.load(row + start + lanes, start + lanes < size, -float("inf")).to(tl.float32)
        higher = tl.maximum(top, tl.max(x, 0))
        top, sums = higher, sums * tl.exp(top - higher) + tl.exp(x - higher)
        plain += tl.where(start + lanes < size, x, 0)
    norm, chosen = top + tl.log(tl.sum(sums, 0)), tl.load(row + label).to(tl.float32)
    tl.store(losses + token, norm - (1 - smoothing) * chosen - smoothing * tl.sum(plain, 0) / size)
    tl.debug_barrier()  # every thread has read the label's logit
    for start in range(0, size, BLOCK):
        places = start + lanes
        x = tl.load(row + places, places < size, 0).to(tl.float32)
        wanted = smoothing / size + tl.where(places == label, 1 - smoothing, 0)
        tl.store(row + places, weight * (tl.exp(x - norm) - wanted), places < size)
