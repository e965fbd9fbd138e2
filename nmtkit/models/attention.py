"""Attention over packed sentences and over cached steps: compiled loops where they apply, and torch's elsewhere."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.models import gpu
from nmtkit.models.ops import has_kernels
from nmtkit.models.packing import Packed
lazy from nmtkit.models.gpu import steps
lazy from nmtkit.models.kernels import tensors  # a GPU need not wait for numba to load

torch.backends.cuda.enable_cudnn_sdp(False)  # it spends a tenth of a second planning for each new shape


def _compiled_suits(x: Tensor, channels: int) -> bool:
    return has_kernels(x) and channels % 16 == 0


def attend(
    x: Tensor, kv: Tensor | None, queries: Packed, keys: Packed, heads: int, causal: bool, dropout: float
) -> Tensor:
    """`x` holds the queries, and without `kv` the keys and values too, side by side."""
    channels = x.shape[1] // heads // (3 if kv is None else 1)
    if not dropout and _compiled_suits(x, channels):
        return tensors.Attend.apply(x, kv, queries.text, keys.text, heads, causal)
    parts = queries.padded(x).chunk(3, -1) if kv is None else (queries.padded(x), *keys.padded(kv).chunk(2, -1))
    q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    mixed = F.scaled_dot_product_attention(q, k, v, None if causal else keys.visible, dropout, is_causal=causal)
    return queries.unpadded(mixed.transpose(1, 2))


def attend_to_rows(q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
    """One decoding step: query i attends to the keys and values `store[rows[i, :lengths[i]]]`."""
    if _compiled_suits(q, q.shape[1] // heads):
        return tensors.attend_to_rows(q, store, rows, lengths, heads)
    if gpu.suits(q):
        return steps.attend_to_rows(q, store, rows, lengths, heads)
    k, v = store[rows].view(*rows.shape, 2, heads, -1).permute(2, 0, 3, 1, 4)
    visible = torch.arange(rows.shape[1], device=q.device) < lengths[:, None, None, None]
    return F.scaled_dot_product_attention(q.view(len(q), heads, 1, -1), k, v, visible).reshape(q.shape)
