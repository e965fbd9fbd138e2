"""The loops as functions of tensors."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from nmtkit.models.kernels import attention, ranking
from nmtkit.models.kernels.vectors import LANES
from nmtkit.ragged import Ragged


def attend_to_rows(q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
    _share_threads(torch.get_num_threads())
    out = torch.empty(q.shape, dtype=q.dtype)
    attention.step(
        _array(q.contiguous()), _array(store), rows.contiguous().numpy(), lengths.numpy(), heads, _array(out)
    )
    return out


def likeliest(logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
    _share_threads(torch.get_num_threads())
    values, norms = torch.empty(len(logits), count), torch.empty(len(logits))
    tokens = torch.empty(values.shape, dtype=torch.long)
    ranking.likeliest(_array(logits.contiguous()), lowest, values.numpy(), tokens.numpy(), norms.numpy())
    return values, tokens, norms


class Attend(torch.autograd.Function):
    """Attention between packed sentences. Without `kv`, `x` holds queries, keys and values side by side."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kv: Tensor | None, queries: Ragged, keys: Ragged, heads: int, causal: bool
    ) -> Tensor:
        _share_threads(torch.get_num_threads())
        ctx.inputs = [x.detach()] if kv is None else [x.detach(), kv.detach()]
        ctx.texts = queries, keys
        longest = (-(-int(text.lengths.max()) // LANES) * LANES for text in ctx.texts)
        ctx.weights = torch.empty(len(queries), heads, *longest).numpy()
        out = _for_rows(x.new_empty(len(x), x.shape[1] // 3 if kv is None else x.shape[1]), queries)
        attention.forward(*_ends(ctx.inputs), queries.offsets, keys.offsets, causal, ctx.weights, _array(out))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        d_inputs = [_for_rows(torch.empty_like(x), text) for x, text in zip(ctx.inputs, ctx.texts, strict=False)]
        offsets = (text.offsets for text in ctx.texts)
        attention.backward(*_ends(ctx.inputs), *offsets, ctx.weights, _array(d_out.contiguous()), *_ends(d_inputs))
        return *d_inputs, *[None] * (6 - len(d_inputs))


def _array(x: Tensor) -> np.ndarray:
    return x.detach().view(torch.uint16 if x.dtype == torch.bfloat16 else x.dtype).numpy()


def _ends(inputs: list[Tensor]) -> tuple[np.ndarray, np.ndarray]:
    return _array(inputs[0]), _array(inputs[-1])


def _for_rows(empty: Tensor, text: Ragged) -> Tensor:
    """Clear the padding slots after the real tokens, which the loops never write."""
    empty[len(text.values) :] = 0
    return empty


@cache
def _share_threads(threads: int) -> None:
    """Use as many threads as torch does. Starting numba's pool resets torch's count, so that is set again."""
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)
