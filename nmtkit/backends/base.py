"""The operations of a back end, in plain torch. The other back ends override those that they can run faster."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.ragged import Ragged
from nmtkit.runtime.device import ByDevice

type PackedLinear = Callable[[Tensor, Tensor | None], Tensor]  # of the input and the bias
type Losses = tuple[Tensor, tuple[Tensor, Tensor, Tensor]]  # each token's; and the gradients of x, table and bias

_LOGITS_AT_ONCE = ByDevice(cpu=1 << 21, accelerator=1 << 28)

torch.backends.cuda.enable_cudnn_sdp(False)  # it spends a tenth of a second planning for each new shape


class Layout(Protocol):
    """What attention needs of a `models.packing.Packed` batch."""

    text: Ragged

    @property
    def visible(self) -> Tensor: ...
    def padded(self, x: Tensor) -> Tensor: ...
    def unpadded(self, x: Tensor) -> Tensor: ...


class Backend:
    has_matmul_kernel = False

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(x, weight, bias)

    def inference_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Without gradients, for a weight that is used too seldom to be worth packing."""
        return F.linear(x, weight, bias)

    def pack(self, weight: Tensor, int8: bool = False) -> PackedLinear:
        """Without gradients, for a weight that is used many times. It may be copied, so pack it again if it changes."""
        return lambda x, bias: F.linear(x, weight, bias)

    def layer_norm(self, x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        return F.layer_norm(x, gain.shape, gain, bias, epsilon)

    def gelu(self, x: Tensor) -> Tensor:
        return F.gelu(x)

    def dropout(self, x: Tensor, rate: float, residual: Tensor | None) -> Tensor:
        return F.dropout(x, rate) if residual is None else residual + F.dropout(x, rate)

    def attend(
        self, x: Tensor, kv: Tensor | None, queries: Layout, keys: Layout, heads: int, causal: bool, dropout: float
    ) -> Tensor:
        """`x` holds the queries, and without `kv` the keys and values too, side by side."""
        parts = queries.padded(x).chunk(3, -1) if kv is None else (queries.padded(x), *keys.padded(kv).chunk(2, -1))
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, None if causal else keys.visible, dropout, is_causal=causal)
        return queries.unpadded(mixed.transpose(1, 2))

    def attend_to_rows(self, q: Tensor, store: Tensor, rows: Tensor, lengths: Tensor, heads: int) -> Tensor:
        """One decoding step: query i attends to the keys and values `store[rows[i, :lengths[i]]]`."""
        k, v = store[rows].view(*rows.shape, 2, heads, -1).permute(2, 0, 3, 1, 4)
        visible = torch.arange(rows.shape[1], device=q.device) < lengths[:, None, None, None]
        return F.scaled_dot_product_attention(q.view(len(q), heads, 1, -1), k, v, visible).reshape(q.shape)

    def top_k(self, logits: Tensor, count: int, lowest: int) -> tuple[Tensor, Tensor, Tensor]:
        """The `count` highest logits from token `lowest` on, their tokens, and each whole row's log-sum-exp."""
        values, places = logits[:, lowest:].topk(count)
        return values.float(), places + lowest, logits.float().logsumexp(1)

    def cross_entropy(
        self, x: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor, smoothing: float
    ) -> Losses:
        """Under the logits `x @ table.T + bias`. The gradients are those of the losses' weighted sum."""
        d_x, d_table, d_bias = torch.empty_like(x), widened(torch.zeros_like(table)), widened(torch.zeros_like(bias))
        losses = torch.empty_like(weights)
        mean_logits = widened(x) @ widened(table).mean(0) + widened(bias).mean()
        for chunk in logit_chunks(len(x), len(table), x.device):
            label, weight = labels[chunk, None], weights[chunk, None].to(x.dtype)
            logits = F.linear(x[chunk], table, bias)
            d_logits = logits.softmax(-1)
            nll = -widened(d_logits.gather(1, label)).clamp(min=1e-37).log()
            losses[chunk] = nll[:, 0] + smoothing * (logits.gather(1, label)[:, 0] - mean_logits[chunk])
            d_logits[torch.arange(len(label), device=x.device), label[:, 0]] -= 1 - smoothing
            d_logits.sub_(smoothing / len(table))
            torch.mul(d_logits @ table, weight, out=d_x[chunk])
            d_table += d_logits.T @ (x[chunk] * weight)
            d_bias += (weight.T @ d_logits)[0]
        return losses, (d_x, d_table.to(x.dtype), d_bias.to(x.dtype))


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def logit_chunks(tokens: int, vocab_size: int, device: torch.device) -> list[slice]:
    """Runs of tokens whose logits fit the cache of a CPU, or a modest share of a GPU's memory."""
    size = max(256, _LOGITS_AT_ONCE.on(device) // vocab_size // 256 * 256)
    return [slice(start, start + size) for start in range(0, tokens, size)]
