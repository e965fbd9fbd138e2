"""Ranking, dropout, embedding and the loss, in forms faster, or more exact in bfloat16, than the stock ones."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_LOGITS_AT_ONCE = {"cpu": 1 << 21, "cuda": 1 << 28}


def has_kernels(x: Tensor) -> bool:
    return x.device.type == "cpu" and x.dtype in (torch.float32, torch.bfloat16)


def likeliest(logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` highest logits from token `lowest` on, their tokens, and each whole row's log-sum-exp."""
    if has_kernels(logits) and logits.shape[1] >= 16:
        from nmtkit.models.kernels import tensors

        return tensors.likeliest(logits, count, lowest)
    values, places = logits[:, lowest:].topk(count)
    return values.float(), places + lowest, logits.float().logsumexp(1)


def add_dropped(x: Tensor, h: Tensor, rate: float) -> Tensor:
    """x + dropout(h)."""
    if not rate or h.device.type != "cpu":
        return x + F.dropout(h, rate)
    return torch.addcmul(x, h, _mask(h, rate), value=1 / (1 - rate))


def dropout(x: Tensor, rate: float) -> Tensor:
    return x * _mask(x, rate) / (1 - rate) if rate and x.device.type == "cpu" else F.dropout(x, rate)


def _mask(like: Tensor, rate: float) -> Tensor:
    """A random window on a long fixed mask. Drawing fresh bits would cost a CPU more than the layer does."""
    pool = _pool(max(22, like.numel().bit_length() + 1), rate, like.dtype)
    start = int(torch.randint(len(pool) - like.numel(), ()))
    return pool[start : start + like.numel()].view(like.shape)


@lru_cache(maxsize=4)
def _pool(bits: int, rate: float, dtype: torch.dtype) -> Tensor:
    return (torch.rand(1 << bits, generator=torch.Generator().manual_seed(bits)) >= rate).to(dtype)


def lookup(table: Tensor, ids: Tensor) -> Tensor:
    return _Lookup.apply(table, ids) if torch.is_grad_enabled() else table.index_select(0, ids)


class _Lookup(torch.autograd.Function):
    """An embedding whose gradient is summed in float32: in bfloat16 a frequent row stops growing after 256 terms."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: Tensor) -> Tensor:
        ctx.ids, ctx.shape = ids, table.shape
        return table.index_select(0, ids)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        terms = widened(gradient)
        return terms.new_zeros(ctx.shape).index_add_(0, ctx.ids, terms).to(gradient.dtype), None


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def logit_chunks(tokens: int, pieces: int, device: torch.device) -> list[slice]:
    """Runs of tokens whose logits fit the cache of a CPU, or a modest share of a GPU's memory."""
    size = max(256, _LOGITS_AT_ONCE[device.type] // pieces // 256 * 256)
    return [slice(start, start + size) for start in range(0, tokens, size)]


def cross_entropy(x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float) -> Tensor:
    """The weighted sum of each token's label-smoothed loss under the logits `x @ table.T + bias`."""
    return _CrossEntropy.apply(x, table, bias, labels, weights, smoothing)


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradient chunk by chunk on the way forward, so that all the logits are never held at once."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float
    ) -> Tensor:
        d_x, d_table, d_bias = torch.empty_like(x), widened(torch.zeros_like(table)), widened(torch.zeros_like(bias))
        losses = torch.empty_like(weights)
        mean_logits = widened(x) @ widened(table).mean(0) + widened(bias).mean()
        for chunk in logit_chunks(len(x), len(table), x.device):
            label, weight = labels[chunk, None], weights[chunk, None].to(x.dtype)
            logits = F.linear(x[chunk], table, bias)
            error = logits.softmax(-1)
            surprise = -widened(error.gather(1, label)).clamp(min=1e-37).log()
            losses[chunk] = surprise[:, 0] + smoothing * (logits.gather(1, label)[:, 0] - mean_logits[chunk])
            error[torch.arange(len(label), device=x.device), label[:, 0]] -= 1 - smoothing
            error.sub_(smoothing / len(table))
            torch.mul(error @ table, weight, out=d_x[chunk])
            d_table += error.T @ (x[chunk] * weight)
            d_bias += (weight.T @ error)[0]
        ctx.gradients = d_x, d_table.to(x.dtype), d_bias.to(x.dtype)
        return losses @ weights

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.gradients), None, None, None
