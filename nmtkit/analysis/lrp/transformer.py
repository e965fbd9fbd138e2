"""Relevance through the Transformer: back through the decoder, and then the encoder."""

import torch
from torch import Tensor, nn

from nmtkit.analysis.lrp.rules import Heads, Rule
from nmtkit.analysis.lrp.sweep import Pass
from nmtkit.models.packing import Packed
from nmtkit.models.transformer import CrossAttention, FeedForward, SelfAttention, Stack, Sublayer, Transformer


class TransformerPass(Pass):
    model: Transformer
    watched = nn.Linear, nn.LayerNorm, Sublayer, Stack

    def sweep(self, rule: Rule, r: Tensor) -> tuple[Tensor, Tensor]:
        return _Sweep(self, rule).run(r)

    def seen(self, module: nn.Module, tokens: Packed, length: int | None) -> tuple[Tensor, Tensor]:
        """A module's input and output, as [sentence, token, channel]."""
        (((x, *_), y),) = self.calls[module]
        return tokens.padded(x)[:, :length], tokens.padded(y)[:, :length]


class _Sweep:
    def __init__(self, recorded: TransformerPass, rule: Rule) -> None:
        self.recorded, self.rule = recorded, rule
        self.to_memory: Tensor | float = 0.0  # summed over the decoder's layers

    def run(self, r: Tensor) -> tuple[Tensor, Tensor]:
        model = self.recorded.model
        prefix = self._stack(model.decoder, self.recorded.target, r)
        assert isinstance(self.to_memory, Tensor)
        return self._stack(model.encoder, self.recorded.source, self.to_memory), prefix

    def _stack(self, stack: Stack, tokens: Packed, r: Tensor) -> Tensor:
        self.tokens, self.length = tokens, r.shape[1]
        if isinstance(stack.norm, nn.LayerNorm):
            r = self._norm(r, stack.norm)
        for sublayer in reversed(stack.sublayers):
            pre = stack.config.norm == "pre"
            r = r if pre else self._norm(r, sublayer.norm)
            skipped, r = self.rule.residual(r, self._seen(sublayer)[0], self._seen(sublayer.out)[1])
            r = self._branch(self._linear(r, sublayer.out), sublayer)
            r = skipped + (self._norm(r, sublayer.norm) if pre else r)
        return self.rule.tokens(r, self._seen(stack)[0]).mT

    def _branch(self, r: Tensor, sublayer: Sublayer) -> Tensor:
        if isinstance(sublayer, FeedForward):
            return self._linear(
                self.rule.activation(r, self._seen(sublayer.up)[1], self._seen(sublayer.out)[0]), sublayer.up
            )
        if isinstance(sublayer, SelfAttention):
            q, k, v = self._seen(sublayer.qkv)[1].chunk(3, -1)
            visible = self.tokens.visible[..., : self.length]
            (((_, context), _),) = self.recorded.calls[sublayer]
            if context.causal:
                visible = visible.expand(-1, -1, self.length, -1).tril()
            return self._linear(torch.cat(self._attention(r, q, k, v, visible), -1), sublayer.qkv)
        assert isinstance(sublayer, CrossAttention)
        memory, kv = self.recorded.seen(sublayer.kv, self.recorded.source, None)
        k, v = kv.chunk(2, -1)
        to_q, *to_kv = self._attention(
            r, self._seen(sublayer.q)[1], k, v, self.recorded.source.visible[..., : kv.shape[1]]
        )
        self.to_memory = self.to_memory + self.rule.linear(torch.cat(to_kv, -1), memory, kv, sublayer.kv)
        return self._linear(to_q, sublayer.q)

    def _attention(self, r: Tensor, q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> list[Tensor]:
        r, q, k, v = (
            x.unflatten(-1, (self.recorded.model.config.heads, -1)).movedim(-2, 1).contiguous() for x in (r, q, k, v)
        )
        weights = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill_(~visible, -torch.inf).softmax(-1)
        return [part.movedim(1, -2).flatten(-2) for part in self.rule.attention(r, Heads(q, k, v, weights))]

    def _linear(self, r: Tensor, layer: nn.Linear) -> Tensor:
        return self.rule.linear(r, *self._seen(layer), layer)

    def _norm(self, r: Tensor, layer: nn.LayerNorm) -> Tensor:
        return self.rule.norm(r, self._seen(layer)[0], layer)

    def _seen(self, module: nn.Module) -> tuple[Tensor, Tensor]:
        return self.recorded.seen(module, self.tokens, self.length)
