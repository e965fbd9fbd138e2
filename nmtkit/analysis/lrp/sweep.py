"""One recorded teacher-forced pass, and the sweep that sends each step's top logit back through it."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit.analysis.lrp.rules import Heads, Rule
from nmtkit.device import upload
from nmtkit.models import ops
from nmtkit.models.packing import Packed
from nmtkit.models.transformer import CrossAttention, FeedForward, SelfAttention, Stack, Sublayer, Transformer
from nmtkit.ragged import Ragged

# The size of the largest relevance tensor. It decides how many sentences, or how many steps of one, go at once.
CELLS = {"cpu": 1 << 24, "cuda": 1 << 29}


class Pass:
    def __init__(self, model: Transformer, source: Ragged, target: Ragged, languages: tuple[int, int]) -> None:
        self.model = model
        self._seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, nn.Linear | nn.LayerNorm | Sublayer | Stack):
                    hooks.enter_context(module.register_forward_hook(self._record))
            memory = model.encode(source, languages[0])
            self.target, self._states = model.decode(memory, target, languages[1])
        self.source = memory.source
        chunks = ops.logit_chunks(len(self._states), len(model.output_table), model.device)
        self.predicted = torch.cat(
            [F.linear(self._states[c], model.output_table, model.output_bias).argmax(1) for c in chunks]
        )

    def _record(self, module: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> None:
        self._seen[module] = arguments[0], output

    def relevance(self, rule: Rule) -> tuple[Tensor, Tensor]:
        """[sentence, step, token] for the source and for the decoder's input, whose first token is the start symbol."""
        model, steps = self.model, self.target.length
        chosen = rule.logit(self._states, model.output_table[self.predicted], model.output_bias[self.predicted])
        chosen = self.target.padded(chosen) * self.target.visible[:, 0, 0, :steps, None]
        longest = max(steps, self.source.length)
        size = max(1, CELLS[model.device.type] // (len(chosen) * longest * model.config.feed_forward))
        parts = [
            _Sweep(self, rule, range(start, min(start + size, steps))).run(chosen) for start in range(0, steps, size)
        ]
        return torch.cat([source for source, _ in parts], 1), torch.cat(
            [F.pad(p, (0, steps - p.shape[2])) for _, p in parts], 1
        )

    def seen(self, module: nn.Module, tokens: Packed, length: int | None) -> tuple[Tensor, Tensor]:
        """A module's input and output, as [sentence, token, channel]."""
        x, y = (tokens.padded(values)[:, :length] for values in self._seen[module])
        return x, y


class _Sweep:
    """Some steps, back through the decoder and then the encoder."""

    def __init__(self, recorded: Pass, rule: Rule, steps: range) -> None:
        self.recorded, self.rule, self.steps = recorded, rule, steps
        self.to_memory: Tensor | float = 0.0  # summed over the decoder's layers

    def run(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        model, steps = self.recorded.model, self.steps
        own = upload(np.arange(steps.stop)[:, None] == np.array(steps), model.device)
        prefix = self._stack(model.decoder, self.recorded.target, chosen[:, : steps.stop, None] * own[..., None])
        assert isinstance(self.to_memory, Tensor)
        return self._stack(model.encoder, self.recorded.source, self.to_memory), prefix

    def _stack(self, stack: Stack, tokens: Packed, r: Tensor) -> Tensor:
        self.tokens, self.length = tokens, r.shape[1]  # later tokens cannot matter to these steps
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
            if self.tokens is self.recorded.target:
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
