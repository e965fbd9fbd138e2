"""Norms, activations, dropout, embedding and the loss, run by the back end of their tensors' device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends.base import widened


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return backends.of(x).layer_norm(x, self.weight, self.bias, self.eps)


def activate(x: Tensor, name: str) -> Tensor:
    return backends.of(x).gelu(x) if name == "gelu" else getattr(F, name)(x)


def add_dropout(x: Tensor, h: Tensor, rate: float) -> Tensor:
    """x + dropout(h), for two tensors of one shape."""
    return backends.of(h).dropout(h, rate, x) if rate else x + h


def dropout(x: Tensor, rate: float) -> Tensor:
    return backends.of(x).dropout(x, rate, None) if rate else x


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


def cross_entropy(x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float) -> Tensor:
    """The weighted sum of each token's label-smoothed loss under the logits `x @ table.T + bias`."""
    return _CrossEntropy.apply(x, table, bias, labels, weights, smoothing)


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradient chunk by chunk on the way forward, so that all the logits are never held at once."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float
    ) -> Tensor:
        losses, ctx.gradients = backends.of(x).cross_entropy(x, table, bias, labels, weights, smoothing)
        return losses @ weights

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.gradients), None, None, None
