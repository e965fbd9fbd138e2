"""Sentences on the device, packed end to end so that only attention and recurrence ever see padding."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmtkit.ragged import Ragged
from nmtkit.runtime.device import upload


def bucket(size: int, steps: int) -> int:
    """Round up to one of `steps` sizes per doubling. Kernels are chosen, and on a CPU compiled, once per shape."""
    unit = max(1, (1 << size.bit_length()) // (2 * steps))
    return -(-size // unit) * unit


class Shape(NamedTuple):
    sentences: int
    length: int
    tokens: int

    @staticmethod
    def of(text: Ragged) -> Shape:
        return Shape(len(text), int(text.lengths.max()), bucket(len(text.values), 16))

    @staticmethod
    def common(*texts: Ragged) -> Shape:
        """One of very few shapes, which holds each of the texts."""
        sentences, length, tokens = map(max, zip(*map(Shape.of, texts), strict=True))
        return Shape(bucket(sentences, 2), bucket(max(length, 8), 2), bucket(tokens, 8))


class Packed:
    """The tokens of a batch, followed by padding tokens that round their number up.

    All that the device needs is in `tensors`, whose sizes follow from the shape alone.
    """

    def __init__(
        self,
        text: Ragged,
        languages: np.ndarray | int,
        device: torch.device,
        shape: Shape | None = None,
        parts: Ragged | None = None,
    ) -> None:
        """`languages` has one for each sentence or, if sentences are divided into `parts`, for each of those."""
        self.text, self.device = text, device
        self.sentences, self.length, self.size = shape or Shape.of(text)
        count, parts = len(text.values), parts or text
        self.length += count == self.sentences * self.length < self.size  # padding tokens need an empty slot
        self.sentence_languages = np.broadcast_to(languages, len(parts))
        slots = text.rows * self.length + text.positions
        by_slot = np.zeros((2, self.sentences * self.length), np.int64)
        by_slot[0, slots], by_slot[1, slots] = np.arange(count), 1
        by_token = np.zeros((4, self.size), np.int64)
        by_token[:, :count] = text.values, parts.positions, self.sentence_languages[parts.rows], slots
        by_token[3, count:] = by_slot[1].argmin()
        self.tensors = upload(by_token, device), upload(by_slot, device)
        (self.tokens, self.positions, self.languages, self._slots), (self._owners, self._filled) = self.tensors

    def per_token(self, values: np.ndarray, fill: float) -> Tensor:
        """One value for each real token, and `fill` for the padding."""
        padded = np.full(self.size, fill, values.dtype)
        padded[: len(values)] = values
        return upload(padded, self.device)

    @cached_property
    def real(self) -> Tensor:
        """[sentence, position]"""
        return self._filled.view(self.sentences, self.length).bool()

    @cached_property
    def visible(self) -> Tensor:
        """[sentence, 1, 1, position]. Even a padding sentence shows its first, so that no softmax is empty."""
        return (self.real | (torch.arange(self.length, device=self.device) == 0))[:, None, None]

    def padded(self, x: Tensor) -> Tensor:
        """[token, channel] -> [sentence, position, channel]. Padding repeats a real token, and must get no gradient."""
        return _Move.apply(x, self._owners, self._slots, None).view(self.sentences, self.length, -1)

    def unpadded(self, x: Tensor) -> Tensor:
        """[sentence, position, ...] -> [token, channel]"""
        return _Move.apply(x.reshape(len(self._owners), -1), self._slots, self._owners, self.real.view(-1, 1))


class _Move(torch.autograd.Function):
    """Select rows. No real row is taken twice, so the gradient is a selection too, and not a slow scattered sum."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, inverse: Tensor, kept: Tensor | None) -> Tensor:
        ctx.inverse, ctx.kept = inverse, kept
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        moved = gradient.index_select(0, ctx.inverse)
        return moved if ctx.kept is None else moved.mul_(ctx.kept), None, None, None
