"""Norms, activations, dropout, embedding, ranking and the loss, faster or more exact than the stock ones."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit.models import gpu, linear
from nmtkit.runtime.device import ByDevice
lazy from nmtkit.models.gpu import loss, steps
lazy from nmtkit.models.kernels import layers, tensors  # a GPU need not wait for numba to load

_LOGITS_AT_ONCE = ByDevice(cpu=1 << 21, accelerator=1 << 28)


def has_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def _fills_vectors(x: Tensor) -> bool:
    return has_kernels(x) and x.shape[-1] % 16 == 0


def likeliest(logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` highest logits from token `lowest` on, their tokens, and each whole row's log-sum-exp."""
    if has_kernels(logits) and logits.shape[1] >= 16:
        return tensors.likeliest(logits, count, lowest)
    if gpu.suits(logits):
        return steps.likeliest(logits, count, lowest)
    values, places = logits[:, lowest:].topk(count)
    return values.float(), places + lowest, logits.float().logsumexp(1)


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return layers.Norm.run(x, self.weight, self.bias, self.eps) if _fills_vectors(x) else super().forward(x)


def activate(x: Tensor, name: str) -> Tensor:
    return layers.Gelu.run(x) if name == "gelu" and _fills_vectors(x) else getattr(F, name)(x)


def add_dropped(x: Tensor, h: Tensor, rate: float) -> Tensor:
    """x + dropout(h), for two tensors of one shape."""
    if not rate:
        return x + h
    return layers.AddDropped.apply(x, h, rate) if _fills_vectors(h) else x + F.dropout(h, rate)


def dropout(x: Tensor, rate: float) -> Tensor:
    return layers.AddDropped.apply(None, x, rate) if rate and _fills_vectors(x) else F.dropout(x, rate)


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
    size = max(256, _LOGITS_AT_ONCE.on(device) // pieces // 256 * 256)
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
        method = layers.losses_and_gradients if linear.trains_compiled(table) else _losses_and_gradients
        if gpu.suits(x):
            method = loss.losses_and_gradients
        losses, ctx.gradients = method(x, table, bias, labels, weights, smoothing)
        return losses @ weights

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.gradients), None, None, None


def _losses_and_gradients(
    x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float
) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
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
    return losses, (d_x, d_table.to(x.dtype), d_bias.to(x.dtype))
