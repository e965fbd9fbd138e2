"""The kernels as functions of tensors, with their gradients."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.backends.base import Losses
from nmtkit.backends.cpu import attention, matmul, rows
from nmtkit.backends.cpu.tensors import array, threads
from nmtkit.backends.cpu.vectors import LANES
from nmtkit.ragged import Ragged

_MOST_SUMS = 1 << 23  # numbers in all the threads' own copies of a gradient
_LOSS_ROWS = 192  # for each thread at once


@dataclass(frozen=True)
class PackedWeight:
    """A weight matrix in the order in which the matmul kernel reads it."""

    words: np.ndarray
    outputs: int
    scales: np.ndarray | None = None  # if they are int8

    @staticmethod
    def of(weight: Tensor, int8: bool = False) -> PackedWeight:
        threads()
        values, scales = array(weight.contiguous()), None
        if int8:
            levels, scales = np.empty(values.shape, np.int8), np.empty((2, len(values)), np.float32)
            matmul.quantize_weights(values, levels, scales)
            values = levels
        panels = PackedWeight._empty(len(values), values[0].nbytes // 4)
        matmul.pack(values.view(np.float32), panels)
        return PackedWeight(panels, len(values), scales)

    @staticmethod
    def transposed(weight: Tensor) -> PackedWeight:
        panels = PackedWeight._empty(weight.shape[1], len(weight) // 2)
        matmul.pack_transposed(array(weight), panels)
        return PackedWeight(panels, weight.shape[1])

    @staticmethod
    def _empty(outputs: int, depth: int) -> np.ndarray:
        return torch.empty(-(-outputs // matmul.PANEL) * depth, matmul.PANEL).numpy()  # torch aligns its memory

    def apply(self, x: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        out = x.new_empty(*x.shape[:-1], self.outputs) if out is None else out
        rest = _zeros(self.outputs, x.dtype) if bias is None else array(bias), array(out), threads()
        if self.scales is None:
            matmul.multiply(array(x.contiguous()), self.words, *rest)
        else:
            matmul.multiply_int8(array(x.contiguous()), self.words, self.scales, *rest)
        return out


@cache
def _zeros(size: int, dtype: torch.dtype) -> np.ndarray:
    return array(torch.zeros(size, dtype=dtype))


class _Sums:
    """The gradient of a linear layer's weights and bias, in float32 until it is complete."""

    def __init__(self, weight: Tensor) -> None:
        self._weight, self._begun, size = weight, False, weight.numel() + len(weight)
        self._rows = torch.empty(threads() if threads() * size <= _MOST_SUMS else 1, size).numpy()

    def add(self, d_out: Tensor, x: Tensor) -> None:
        matmul.accumulate(array(d_out), array(x), self._rows, self._begun, threads())
        self._begun = True

    def gradients(self) -> tuple[Tensor, Tensor]:
        both, size = _summed(self._rows, self._weight), self._weight.numel()
        return both[:size].view(self._weight.shape), both[size:]


def _summed(sums: np.ndarray, like: Tensor) -> Tensor:
    out = like.new_empty(sums.shape[1])
    rows.sum_rows(sums, array(out))
    return out


class Matmul(torch.autograd.Function):
    """A linear layer in bfloat16."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.x, ctx.weight = x.contiguous(), weight
        return PackedWeight.of(weight).apply(ctx.x, bias)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        d_out, sums = d_out.contiguous(), _Sums(ctx.weight)
        sums.add(d_out, vars(ctx).pop("x"))
        d_weight, d_bias = sums.gradients()
        return PackedWeight.transposed(ctx.weight).apply(d_out), d_weight, d_bias if ctx.needs_input_grad[2] else None


class _Function(torch.autograd.Function):
    @classmethod
    def run(cls, *arguments: Any) -> Tensor:
        """Without gradients, skip autograd: in a step of decoding it would cost as much as the kernel."""
        return cls.apply(*arguments) if torch.is_grad_enabled() else cls.forward(SimpleNamespace(), *arguments)


class Norm(_Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        threads()
        values, out = array(x.contiguous()), x.new_empty(x.shape)
        ctx.saved = values, array(gain), np.empty((len(values), 2), np.float32)
        rows.norm(*ctx.saved, array(bias), epsilon, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        d_x, sums = d_out.new_empty(d_out.shape), np.empty((threads(), 2 * d_out.shape[-1]), np.float32)
        rows.norm_backward(*vars(ctx).pop("saved"), array(d_out.contiguous()), array(d_x), sums)
        return d_x, *_summed(sums, d_out).chunk(2), None


class Gelu(_Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        threads()
        ctx.x, out = array(x.contiguous()), x.new_empty(x.shape)
        rows.gelu(ctx.x, None, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Tensor:
        d_x = d_out.new_empty(d_out.shape)
        rows.gelu(vars(ctx).pop("x"), array(d_out.contiguous()), array(d_x))
        return d_x


class AddDropout(torch.autograd.Function):
    """x + dropout(h), or without `x` the dropout alone."""

    @staticmethod
    def forward(ctx: Any, x: Tensor | None, h: Tensor, rate: float) -> Tensor:
        threads()
        ctx.mask, out = (rate, int(torch.randint(1 << 32, ()))), h.new_empty(h.shape)
        rows.add_dropout(None if x is None else array(x.contiguous()), array(h.contiguous()), *ctx.mask, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, Tensor, None]:
        d_h = d_out.new_empty(d_out.shape)
        rows.add_dropout(None, array(d_out.contiguous()), *ctx.mask, array(d_h))
        return d_out if ctx.needs_input_grad[0] else None, d_h, None


def cross_entropy(x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float) -> Losses:
    """For bfloat16. The logits are made, and replaced by their gradient, in chunks that fit the cache."""
    size = len(table)
    if size % LANES:
        table, bias = F.pad(table, (0, 0, 0, -size % LANES)), F.pad(bias, (0, -size % LANES))
    packed, transposed, sums = PackedWeight.of(table), PackedWeight.transposed(table), _Sums(table)
    x, d_x, losses = x.contiguous(), x.new_empty(x.shape), torch.empty(len(x))
    step = _LOSS_ROWS * threads()
    for start in range(0, len(x), step):
        chunk = slice(start, start + step)
        logits = packed.apply(x[chunk], bias)
        each = labels[chunk].contiguous().numpy(), weights[chunk].float().numpy()
        rows.cross_entropy(array(logits), size, *each, float(smoothing), losses[chunk].numpy(), threads())
        transposed.apply(logits, out=d_x[chunk])
        sums.add(logits, x[chunk])
    d_table, d_bias = sums.gradients()
    return losses, (d_x, d_table[:size], d_bias[:size])


class Attend(torch.autograd.Function):
    """Attention between packed sentences. Without `kv`, `x` holds queries, keys and values side by side."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kv: Tensor | None, queries: Ragged, keys: Ragged, heads: int, causal: bool
    ) -> Tensor:
        ctx.inputs, ctx.texts = [x] if kv is None else [x, kv], (queries, keys)
        lanes = -(-int(queries.lengths.max()) // LANES) * LANES
        ctx.weights = torch.empty(len(queries), heads, int(keys.lengths.max()), lanes).numpy()
        out = x.new_empty(len(x), x.shape[1] // 3 if kv is None else x.shape[1])
        inputs, offsets = (array(ctx.inputs[0]), array(ctx.inputs[-1])), (queries.offsets, keys.offsets)
        attention.forward(*inputs, *offsets, causal, ctx.weights, _for_rows(out, queries), threads())
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        d_inputs = [torch.empty_like(x) for x in ctx.inputs]
        results = [_for_rows(d_x, text) for d_x, text in zip(d_inputs, ctx.texts, strict=False)]
        inputs, offsets = (array(ctx.inputs[0]), array(ctx.inputs[-1])), (text.offsets for text in ctx.texts)
        attention.backward(
            *inputs, *offsets, ctx.weights, array(d_out.contiguous()), results[0], results[-1], threads()
        )
        return *d_inputs, *[None] * (6 - len(d_inputs))


def _for_rows(empty: Tensor, text: Ragged) -> np.ndarray:
    """Clear the padding slots after the real tokens, which the kernels never write."""
    rows = array(empty)
    rows[len(text.values) :] = 0
    return rows
