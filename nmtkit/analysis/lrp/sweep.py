"""One recorded teacher-forced pass, from which each step's top logit is sent back to the tokens."""

from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit.analysis.lrp.rules import Rule
from nmtkit.backends.base import logit_chunks
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import ByDevice, upload

# The size of the largest relevance tensor. It decides how many sentences, or how many steps of one, go at once.
_CELLS = ByDevice(cpu=1 << 24, accelerator=1 << 29)


class Pass(ABC):
    watched: tuple[type[nn.Module], ...]  # the kinds of module whose calls are recorded

    def __init__(self, model: EncoderDecoder, source: Ragged, target: Ragged, languages: tuple[int, int]) -> None:
        self.model, self.language = model, languages[1]
        self.calls: dict[nn.Module, list[tuple[tuple[Any, ...], Any]]] = defaultdict(list)  # arguments and result
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, self.watched):
                    hooks.enter_context(module.register_forward_hook(lambda m, x, y: self.calls[m].append((x, y))))
            self.memory = model.encode_sentences(source, languages[0])
            self.target, self._states = model.decode_sentences(self.memory, target, self.language)
        self.source = self.memory.source
        chunks = logit_chunks(len(self._states), model.vocab_size, model.device)
        self.predicted = torch.cat([F.linear(self._states[c], *model.head(self.language)).argmax(1) for c in chunks])

    def relevance(self, rule: Rule) -> tuple[Tensor, Tensor]:
        """[sentence, step, token] for the source and for the decoder's input, whose first token is the start symbol."""
        (table, bias), steps, device = self.model.head(self.language), self.target.length, self.model.device
        chosen = rule.logit(self._states, table[self.predicted], bias[self.predicted])
        chosen = self.target.padded(chosen) * self.target.real[..., None]
        cells = _CELLS.on(device)
        size = max(1, cells // (len(chosen) * max(steps, self.source.length) * widest(self.model)))
        to_source, to_prefix = [], []
        for start in range(0, steps, size):
            stop = min(start + size, steps)  # later tokens cannot matter to these steps
            own = upload(np.arange(stop)[:, None] == np.arange(start, stop), device)
            source, prefix = self.sweep(rule, chosen[:, :stop, None] * own[..., None])
            to_source.append(source)
            to_prefix.append(F.pad(prefix, (0, steps - stop)))
        return torch.cat(to_source, 1), torch.cat(to_prefix, 1)

    @abstractmethod
    def sweep(self, rule: Rule, r: Tensor) -> tuple[Tensor, Tensor]:
        """Send relevance [sentence, token, step, channel] back from the decoder's output."""


def widest(model: EncoderDecoder) -> int:
    return 4 * model.config.width if model.config.kind == "lstm" else model.config.feed_forward
