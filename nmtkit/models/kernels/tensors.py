"""The loops of attention and ranking as functions of tensors, and what it takes to hand a tensor to a loop."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from nmtkit.models.kernels import attention, ranking
from nmtkit.models.kernels.vectors import LANES
from nmtkit.runtime.ragged import Ragged


def array(x: Tensor) -> np.ndarray:
    """The same memory, as rows of the last dimension."""
    values = (x.view(torch.uint16) if x.dtype is torch.bfloat16 else x.detach()).numpy()
    return values if values.ndim == 2 else values.reshape(-1, values.shape[-1])


def threads() -> int:
    """How many torch uses. The loops are set to use as many."""
    return _share_threads(torch.get_num_threads())


@cache
def _share_threads(count: int) -> int:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)  # starting numba's pool resets it
    return count


def attend_to_rows(q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
    out = torch.empty(q.shape, dtype=q.dtype)
    attention.step(
        array(q.contiguous()), array(store), rows.contiguous().numpy(), lengths.numpy(), heads, array(out), threads()
    )
    return out


def likeliest(logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
    values, norms = torch.empty(len(logits), count), torch.empty(len(logits))
    tokens = torch.empty(values.shape, dtype=torch.long)
    ranking.likeliest(array(logits.contiguous()), lowest, values.numpy(), tokens.numpy(), norms.numpy(), threads())
    return values, tokens, norms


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
    """Clear the padding slots after the real tokens, which the loops never write."""
    rows = array(empty)
    rows[len(text.values) :] = 0
    return rows
