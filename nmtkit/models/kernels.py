"""Attention for one decoding step on a CPU, reading keys and values where they lie instead of gathering them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from torch import Tensor


def attend_in_place(q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
    result = torch.empty(q.shape, dtype=torch.float32)
    bits = store.view(torch.uint16) if store.dtype == torch.bfloat16 else store.float()
    kernel = _kernel(heads, q.shape[1] // heads)
    kernel(q.float().contiguous().numpy(), bits.numpy(), rows.contiguous().numpy(), lengths.numpy(), result.numpy())
    return result.to(q.dtype)


@intrinsic
def _widen(typing_context: Any, value: Any) -> Any:
    """A float32 as it is, or the bits of a bfloat16, which NumPy has no type for, as a float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if value == types.float32:
            return arguments[0]
        word = ir.IntType(32)
        return builder.bitcast(builder.shl(builder.zext(arguments[0], word), word(16)), ir.FloatType())

    return types.float32(value), generate


@cache
def _kernel(heads: int, channels: int) -> Callable[..., None]:
    """Sizes known at compile time let the inner loops unroll into a few vector instructions."""
    width, scale = heads * channels, np.float32(channels**-0.5)

    @njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
    def attend(q: np.ndarray, store: np.ndarray, rows: np.ndarray, lengths: np.ndarray, result: np.ndarray) -> None:
        weights = np.empty((heads, rows.shape[1]), np.float32)
        mixed = np.empty(width, np.float32)
        for query in range(len(q)):
            length = lengths[query]
            for position in range(length):
                row = rows[query, position]
                for head in range(heads):
                    score = np.float32(0)
                    for channel in range(head * channels, (head + 1) * channels):
                        score += q[query, channel] * _widen(store[row, channel])
                    weights[head, position] = score * scale
            for head in range(heads):
                top, total = weights[head, 0], np.float32(0)
                for position in range(length):
                    top = max(top, weights[head, position])
                for position in range(length):
                    weights[head, position] = np.exp(weights[head, position] - top)
                    total += weights[head, position]
                for position in range(length):
                    weights[head, position] /= total
            for channel in range(width):
                mixed[channel] = 0
            for position in range(length):
                row = rows[query, position]
                for head in range(heads):
                    weight = weights[head, position]
                    for channel in range(head * channels, (head + 1) * channels):
                        mixed[channel] += weight * _widen(store[row, width + channel])
            for channel in range(width):
                result[query, channel] = mixed[channel]

    return attend
