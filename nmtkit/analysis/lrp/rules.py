"""How one operation passes relevance from its output back to its inputs.

Activations are [sentence, token, channel]. Relevance is [sentence, token, step, channel]: a rule's shares do not
depend on the step explained, so all steps go back in one sweep.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.runtime.device import ByDevice
lazy from nmtkit.analysis.lrp import kernels  # a GPU need not wait for numba to load

# Matmuls here avoid the back end: nearly each has a new shape, for which oneDNN would compile and keep a kernel.

_EPSILON = 1e-5
_CELLS = ByDevice(cpu=1 << 18, accelerator=1 << 27)  # of per-token matrices held at once


@dataclass(frozen=True)
class Heads:
    """An attention layer's activations, as [sentence, head, token, channel], and its weights [..., query, key]."""

    q: Tensor
    k: Tensor
    v: Tensor
    weights: Tensor


@dataclass(frozen=True)
class Affine:
    weight: Tensor
    bias: Tensor


class Rule(Protocol):
    def logit(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """What each token's vector gets from its own chosen logit, x · weight + bias."""

    def linear(self, r: Tensor, x: Tensor, y: Tensor, layer: nn.Linear | Affine) -> Tensor: ...

    def activation(self, r: Tensor, x: Tensor, y: Tensor) -> Tensor: ...

    def gate(self, r: Tensor, gate: Tensor) -> Tensor:
        """For the signal that `gate` multiplies."""

    def residual(self, r: Tensor, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]: ...

    def norm(self, r: Tensor, x: Tensor, layer: nn.LayerNorm) -> Tensor: ...

    def attention(self, r: Tensor, heads: Heads) -> tuple[Tensor, Tensor, Tensor]:
        """For q, k and v. Here relevance is [sentence, head, token, step, channel]."""

    def tokens(self, r: Tensor, x: Tensor) -> Tensor:
        """[sentence, token, step]: how much each vector entering the first layer counts."""


@dataclass(frozen=True)
class AlphaBeta:
    """The αβ rule of Voita, Sennrich & Titov (2021), in closed form.

    Output o shares its relevance among inputs i by z = x_i · ∂y_o/∂x_i + f(0)_o / n: α of it by the positive z and β by
    the negative. The inputs are then rescaled to the total that came in.
    """

    alpha: float = 0.5
    beta: float = 0.5
    exact_bias: bool = False  # otherwise a linear layer's bias is split by its own sign, which leaves two matmuls

    def logit(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        z = x * weight + bias[..., None] / x.shape[-1]
        up, down = z.clamp(min=0), z.clamp(max=0)
        one = x.new_ones(*x.shape[:-1], 1)
        plus, minus = self._slopes(up.sum(-1, keepdim=True), down.sum(-1, keepdim=True))
        return _rescaled(plus * up + minus * down, one)

    def linear(self, r: Tensor, x: Tensor, y: Tensor, layer: nn.Linear | Affine) -> Tensor:
        weight, bias, n = layer.weight, layer.bias, x.shape[-1]
        if self.exact_bias:
            rows = zip(r.flatten(0, 1), x.flatten(0, 1), strict=True)
            parts = [self._by_matrix(part[None], (weight * row + bias[:, None] / n)[None]) for part, row in rows]
            return _rescaled(torch.cat(parts).unflatten(0, r.shape[:2]), r)
        size, magnitudes = x.abs(), weight.abs()
        slopes = self._signed_slopes(y, F.linear(size, magnitudes, bias.abs()))
        if kernels := _kernels(r, x):
            return kernels.through_linear(r, x, slopes, weight, bias)
        u, w = (r * slope[:, :, None] for slope in slopes)
        from_bias = (u @ bias + w @ bias.abs())[..., None] / n
        shared = torch.addcmul(from_bias, F.linear(u, weight.T), x[:, :, None])
        shared.addcmul_(F.linear(w, magnitudes.T), size[:, :, None])
        return _rescaled(shared.clamp_(min=0), r)

    def activation(self, r: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return r

    def gate(self, r: Tensor, gate: Tensor) -> Tensor:
        return r

    def residual(self, r: Tensor, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.stack([x, h])
        up, down = both.clamp(min=0), both.clamp(max=0)
        plus, minus = self._slopes(up.sum(0), down.sum(0))
        to_x, to_h = (r * share[:, :, None] for share in plus * up + minus * down)
        factor = _factor(r.sum(-1, keepdim=True), to_x.sum(-1, keepdim=True) + to_h.sum(-1, keepdim=True))
        return to_x.mul_(factor), to_h.mul_(factor)

    def norm(self, r: Tensor, x: Tensor, layer: nn.LayerNorm) -> Tensor:
        n, flat = x.shape[-1], x.flatten(0, 1)
        deviation = (flat.var(-1, unbiased=False, keepdim=True) + layer.eps).sqrt()
        scaled, normal = flat / deviation, (flat - flat.mean(-1, keepdim=True)) / deviation
        # Each token's z is a diagonal plus a matrix of rank three.
        gain, bias = layer.weight.expand_as(flat), layer.bias.expand_as(flat)
        left = torch.stack([-gain, -gain * normal, bias], dim=-1) / n
        right = torch.stack([scaled, scaled * normal, torch.ones_like(flat)], dim=1)
        diagonal, some = gain * scaled, r.flatten(0, 1)
        totals = (left @ right.sum(-1, keepdim=True))[..., 0] + diagonal
        if kernels := _kernels(r, x):
            signed, unsigned = self._signed_slopes(totals, kernels.sizes(left, right, diagonal))
            shared = kernels.through_sizes(some * unsigned[:, None], left, right, diagonal)
        else:
            shared, signed = torch.empty_like(some), torch.empty_like(flat)
            size = max(1, (_CELLS.on(x.device)) // n**2)
            for chunk in (slice(start, start + size) for start in range(0, len(flat), size)):
                z = left[chunk] @ right[chunk]
                z.diagonal(dim1=1, dim2=2).add_(diagonal[chunk])
                signed[chunk], unsigned = self._signed_slopes(totals[chunk], z.abs_().sum(-1))
                torch.bmm(some[chunk] * unsigned[:, None], z, out=shared[chunk])
        u = some * signed[:, None]
        shared.baddbmm_(u @ left, right).addcmul_(u, diagonal[:, None])
        return _rescaled(shared.clamp_(min=0).view(r.shape), r)

    def attention(self, r: Tensor, heads: Heads) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, softmax and the product with the values count as one function. Queries are i, keys j."""
        q, k, v, a = heads.q, heads.k, heads.v, heads.weights
        out = a @ v
        g = a[..., None] * (v[:, :, None] - out[:, :, :, None])  # [i, j, output channel]
        p = q[:, :, :, None] * k[:, :, None] / q.shape[-1] ** 0.5  # [i, j, key channel]
        y = g.mT @ p  # [i, output channel, key channel]
        g_size, p_size, y_size, v_size = g.abs(), p.abs(), y.abs(), v.abs()
        total = out + 2 * y.sum(-1)
        size = a @ v_size + y_size.sum(-1) + (g_size * p_size.sum(-1, keepdim=True)).sum(3)
        u, w = (r * slope[:, :, :, None] for slope in self._signed_slopes(total, size))
        to_q = (u @ y).add_(w @ y_size)
        to_k = ((u @ g.mT).permute(0, 1, 4, 3, 2) @ p.transpose(2, 3)).add_(
            (w @ g_size.mT).permute(0, 1, 4, 3, 2) @ p_size.transpose(2, 3)
        )
        by_u, by_w = ((a.mT @ s.flatten(3)).unflatten(3, s.shape[3:]) for s in (u, w))
        to_v = by_u.mul_(v[:, :, :, None]).addcmul_(by_w, v_size[:, :, :, None])
        sums = [part.clamp_(min=0).sum(4, keepdim=True).sum(2, keepdim=True) for part in (to_q, to_k, to_v)]
        factor = _factor(r.sum(4, keepdim=True).sum(2, keepdim=True), sums[0] + sums[1] + sums[2])
        return to_q.mul_(factor), to_k.mul_(factor), to_v.mul_(factor)

    def tokens(self, r: Tensor, x: Tensor) -> Tensor:
        return r.sum(-1)

    def _slopes(self, up: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
        """Relevance per unit of positive and of negative contribution, given the sums of each."""
        return self.alpha / (up + _EPSILON), self.beta / (down - _EPSILON)

    def _signed_slopes(self, total: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """The same per unit of z and of |z|, given the sums of each, since S⁺z⁺ + S⁻z⁻ = u·z + w·|z|."""
        up, down, rounding = (total + size) / 2, (total - size) / 2, 4 * torch.finfo(size.dtype).eps * size
        # A sign that no contribution has gets no slope. One of 1/ε would magnify the rounding in u·z + w·|z|.
        plus, minus = self._slopes(up.where(up > rounding, torch.inf), down.where(down < -rounding, -torch.inf))
        return (plus + minus) / 2, (plus - minus) / 2

    def _by_matrix(self, r: Tensor, z: Tensor) -> Tensor:
        """The rule itself, for z [token, output, input]."""
        up, down = z.clamp(min=0), z.clamp(max=0)
        plus, minus = self._slopes(up.sum(-1), down.sum(-1))
        return (r * plus[:, None]) @ up + (r * minus[:, None]) @ down


def _kernels(r: Tensor, x: Tensor) -> ModuleType | None:
    if not backends.of(r).has_matmul_kernel or r.dtype != torch.float32 or r.shape[-1] % 16 or x.shape[-1] % 64:
        return None
    return kernels


def _factor(wanted: Tensor, found: Tensor) -> Tensor:
    return (wanted / found).where(found > 0, 0)


def _rescaled(shared: Tensor, came_in: Tensor) -> Tensor:
    return shared.mul_(_factor(came_in.sum(-1, keepdim=True), shared.sum(-1, keepdim=True)))


class AttnLRP:
    """Achtibat et al. (2024): input times gradient, with a changed backward pass. It passes back the gradient."""

    def logit(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return weight

    def linear(self, r: Tensor, x: Tensor, y: Tensor, layer: nn.Linear | Affine) -> Tensor:
        return F.linear(r, layer.weight.T)

    def activation(self, r: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return r * (y / x).where(x != 0, 0)[:, :, None]

    def gate(self, r: Tensor, gate: Tensor) -> Tensor:
        return r * gate[:, :, None]

    def residual(self, r: Tensor, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return r, r

    def norm(self, r: Tensor, x: Tensor, layer: nn.LayerNorm) -> Tensor:
        scaled = r * layer.weight / (x.var(-1, unbiased=False, keepdim=True) + layer.eps).sqrt()[:, :, None]
        return scaled - scaled.mean(-1, keepdim=True)

    def attention(self, r: Tensor, heads: Heads) -> tuple[Tensor, Tensor, Tensor]:
        a = heads.weights[:, :, :, None]
        to_weights = torch.einsum("bhisc,bhjc->bhisj", r, heads.v)
        to_scores = a * (to_weights - (a * to_weights).sum(-1, keepdim=True)) / heads.q.shape[-1] ** 0.5
        return (
            torch.einsum("bhisj,bhjc->bhisc", to_scores, heads.k) / 4,
            torch.einsum("bhisj,bhic->bhjsc", to_scores, heads.q) / 4,
            torch.einsum("bhij,bhisc->bhjsc", heads.weights, r) / 2,
        )

    def tokens(self, r: Tensor, x: Tensor) -> Tensor:
        """Signed values do not sum to 1, so shares are made of their magnitudes."""
        return (r * x[:, :, None]).sum(-1).abs()
