"""The back end for float32 and bfloat16 on a CPU. A shape that does not fill whole vectors falls back to torch."""

import torch
from torch import Tensor

from nmtkit.backends.base import Backend, Layout, Losses, PackedLinear
from nmtkit.backends.cpu import attention, layers, onednn, top_k
from nmtkit.backends.cpu.tensors import array, threads
from nmtkit.backends.cpu.vectors import LANES
from nmtkit.runtime.jit import has_instructions


class NumbaBackend(Backend):
    """The matmul kernel needs AVX-512. Without it, and for bfloat16 where there is AMX, inference uses oneDNN."""

    def __init__(self, dtype: torch.dtype) -> None:
        suits_dtype = dtype == torch.float32 or (has_instructions("avx512bf16") and not has_instructions("amx-bf16"))
        self.has_matmul_kernel = has_instructions("avx512bw") and suits_dtype
        self._trains_with_kernel = self.has_matmul_kernel and dtype == torch.bfloat16
        self._has_onednn = onednn.supports(dtype)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self._trains_with_kernel and _fills_vectors(weight) and len(weight) % LANES == 0:
            return layers.Matmul.apply(x, weight, bias)
        return super().linear(x, weight, bias)

    def inference_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return onednn.linear(x, weight, bias) if self._has_onednn else super().inference_linear(x, weight, bias)

    def pack(self, weight: Tensor, int8: bool = False) -> PackedLinear:
        if (int8 or self.has_matmul_kernel) and _fills_vectors(weight):
            return layers.PackedWeight.of(weight, int8).apply
        return onednn.pack(weight) if self._has_onednn else super().pack(weight)

    def layer_norm(self, x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        return (super().layer_norm if x.shape[-1] % LANES else layers.Norm.run)(x, gain, bias, epsilon)

    def gelu(self, x: Tensor) -> Tensor:
        return super().gelu(x) if x.shape[-1] % LANES else layers.Gelu.run(x)

    def dropout(self, x: Tensor, rate: float, residual: Tensor | None) -> Tensor:
        return super().dropout(x, rate, residual) if x.shape[-1] % LANES else layers.AddDropout.apply(residual, x, rate)

    def attend(
        self, x: Tensor, kv: Tensor | None, queries: Layout, keys: Layout, heads: int, causal: bool, dropout: float
    ) -> Tensor:
        channels = x.shape[1] // heads // (3 if kv is None else 1)
        if dropout or channels % LANES:
            return super().attend(x, kv, queries, keys, heads, causal, dropout)
        return layers.Attend.apply(x, kv, queries.text, keys.text, heads, causal)

    def attend_to_rows(self, q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
        if q.shape[1] // heads % LANES:
            return super().attend_to_rows(q, store, rows, lengths, heads)
        out, cached = torch.empty(q.shape, dtype=q.dtype), (array(store), rows.contiguous().numpy(), lengths.numpy())
        attention.step(array(q.contiguous()), *cached, heads, array(out), threads())
        return out

    def top_k(self, logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
        if logits.shape[1] < LANES:
            return super().top_k(logits, count, lowest)
        values, norms = torch.empty(len(logits), count), torch.empty(len(logits))
        tokens = torch.empty(values.shape, dtype=torch.long)
        top_k.top_k(array(logits.contiguous()), lowest, values.numpy(), tokens.numpy(), norms.numpy(), threads())
        return values, tokens, norms

    def cross_entropy(
        self, x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float
    ) -> Losses:
        method = layers.cross_entropy if self._trains_with_kernel and _fills_vectors(table) else super().cross_entropy
        return method(x, table, bias, labels, weights, smoothing)


def _fills_vectors(weight: Tensor) -> bool:
    return weight.shape[0] >= LANES and weight.shape[1] % LANES == 0
