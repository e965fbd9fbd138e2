"""Sentences on the device, packed end to end so that only attention ever sees padding."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmtkit.device import upload
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import PAD


def bucket(size: int, steps: int) -> int:
    """Round up to one of `steps` sizes per doubling. Kernels are chosen, and on a CPU compiled, once per shape."""
    unit = max(1, (1 << size.bit_length()) // (2 * steps))
    return -(-size // unit) * unit


@dataclass
class Packed:
    """The tokens of a batch, followed by some padding slots that round their number up. Built on the host."""

    text: Ragged
    sentence_languages: np.ndarray
    device: torch.device
    _indexes: dict[tuple[int, int], tuple[Tensor, Tensor]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sentences, self.length = len(self.text), bucket(int(self.text.lengths.max()), 8)
        self._real = np.arange(self.length) < self.text.lengths[:, None]
        spare = bucket(len(self.text.values), 16) - len(self.text.values)
        self.slots = np.concatenate([np.flatnonzero(self._real), np.flatnonzero(~self._real)[:spare]])
        self.tokens = self.per_token(self.text.values, PAD)
        self.positions = self.per_token(self.text.positions, 0)
        self.languages = self.per_token(self.sentence_languages[self.text.rows], 0)

    def per_token(self, values: np.ndarray, fill: float) -> Tensor:
        """One value for each real token, and `fill` for the padding slots."""
        return upload(np.pad(values, (0, len(self.slots) - len(values)), constant_values=fill), self.device)

    @cached_property
    def visible(self) -> Tensor:
        """[sentence, 1, 1, position]: true for real tokens."""
        return upload(self._real[:, None, None], self.device)

    def padded(self, x: Tensor) -> Tensor:
        """[token, channel] -> [sentence, position, channel]. Padding repeats some real token."""
        return self.to_heads(x, 1, 1)[0, :, 0, : int(self.text.lengths.max())]

    def to_heads(self, x: Tensor, parts: int, heads: int) -> Tensor:
        """[token, part * head * channel] -> [part, sentence, head, position, channel], in one copy."""
        padded = _Move.apply(x.view(len(x) * parts * heads, -1), *self._moves(parts, heads), None)
        return padded.view(parts, self.sentences, heads, self.length, -1)

    def from_heads(self, x: Tensor) -> Tensor:
        """[sentence, head, position, channel] -> [token, head * channel]."""
        spread, gather = self._moves(1, x.shape[1])
        return _Move.apply(x.reshape(-1, x.shape[-1]), gather, spread, self._unused(x.shape[1])).view(
            len(self.slots), -1
        )

    def _moves(self, parts: int, heads: int) -> tuple[Tensor, Tensor]:
        """For each padded row its packed row (any, for an unused slot), and for each packed row its padded row."""
        if (parts, heads) not in self._indexes:
            sentence, position = np.divmod(self.slots[:, None, None], self.length)
            part, head = np.ogrid[:parts, :heads]
            gather = (((part * self.sentences + sentence) * heads + head) * self.length + position).ravel()
            spread = np.zeros(parts * self.sentences * heads * self.length, np.int64)
            spread[gather] = np.arange(len(gather))
            self._indexes[parts, heads] = upload(spread, self.device), upload(gather, self.device)
        return self._indexes[parts, heads]

    def _unused(self, heads: int) -> Tensor:
        return upload(np.flatnonzero(~np.repeat(self._real[:, None], heads, axis=1)), self.device)


class _Move(torch.autograd.Function):
    """Select rows. No real row is taken twice, so the gradient is a selection too, and not a slow scattered sum."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, inverse: Tensor, dropped: Tensor | None) -> Tensor:
        ctx.inverse, ctx.dropped = inverse, dropped
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        moved = gradient.index_select(0, ctx.inverse)
        return moved if ctx.dropped is None else moved.index_fill_(0, ctx.dropped, 0), None, None, None
