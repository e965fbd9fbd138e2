"""What an attention layer may look at: whole sentences, or the key-value cache of the steps so far.

A context receives a layer's projections and returns the mixed values, so the same layers serve both uses.
"""

from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor, nn

from nmtkit import backends
from nmtkit.models.network import Encoded
from nmtkit.models.packing import Packed
from nmtkit.runtime.device import upload


class Context(Protocol):
    def self_attention(self, layer: nn.Module, qkv: Tensor) -> Tensor:
        """`layer` tells one layer's keys and values from another's."""

    def cross_attention(self, project: nn.Module, q: Tensor) -> Tensor:
        """Attention to the source, whose keys and values `project` makes from the encoder's output."""


@dataclass
class Sentences:
    """All positions at once. If `causal`, self-attention shows each position only itself and its past."""

    tokens: Packed
    heads: int
    dropout: float
    causal: bool = False
    memory: Encoded | None = None

    def self_attention(self, layer: nn.Module, qkv: Tensor) -> Tensor:
        return backends.of(qkv).attend(qkv, None, self.tokens, self.tokens, self.heads, self.causal, self.dropout)

    def cross_attention(self, project: nn.Module, q: Tensor) -> Tensor:
        assert self.memory
        kv = project(self.memory.states)
        return backends.of(q).attend(q, kv, self.tokens, self.memory.source, self.heads, False, self.dropout)


@dataclass
class KeyValueCache:
    """One position at a time. Keys and values are written once and never moved.

    Each hypothesis lists the rows of the stores that are its own, so reordering beams or dropping finished
    sentences only reorders those lists, and the beams of a sentence share its source.
    """

    memory: Encoded
    heads: int
    position: int = 0
    _stores: dict[nn.Module, Tensor] = field(default_factory=dict)
    _written: int = 0

    def __post_init__(self) -> None:
        text, device = self.memory.source.text, self.memory.states.device
        numbers = text.with_values(text.offsets[text.rows] + text.positions)
        self._source_rows, self._source_lengths = upload(numbers.padded(0), device), upload(text.lengths, device)
        self._rows = self._source_rows[:, :0]

    def select(self, hypotheses: Tensor) -> None:
        self._rows, self._source_rows, self._source_lengths = (
            values.index_select(0, hypotheses) for values in (self._rows, self._source_rows, self._source_lengths)
        )

    def advance(self) -> None:
        """Give each hypothesis a row for the position about to be decoded."""
        start, self._written = self._written, self._written + len(self._rows)
        fresh = torch.arange(start, self._written, device=self._rows.device)
        self._rows = torch.cat([self._rows, fresh[:, None]], dim=1)
        self.position = self._rows.shape[1] - 1
        self._lengths = torch.full_like(fresh, self.position + 1)

    def self_attention(self, layer: nn.Module, qkv: Tensor) -> Tensor:
        width = qkv.shape[1] // 3
        store = self._stores.get(layer, qkv[:0, width:])
        if len(store) < self._written:
            # Sized for a translation about as long as its source, and doubled if it runs on.
            size = max(2 * len(store), self._written + len(qkv) * self._source_rows.shape[1])
            store, old = qkv.new_empty(size, 2 * width), store
            store[: len(old)] = old
            self._stores[layer] = store
        store[self._written - len(qkv) : self._written] = qkv[:, width:]
        return backends.of(qkv).attend_to_rows(qkv[:, :width], store, self._rows, self._lengths, self.heads)

    def cross_attention(self, project: nn.Module, q: Tensor) -> Tensor:
        if project not in self._stores:
            self._stores[project] = project(self.memory.states)
        store = self._stores[project]
        return backends.of(q).attend_to_rows(q, store, self._source_rows, self._source_lengths, self.heads)
