"""What one update trains on. A batch knows its own loss, so the trainer need not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from nmtkit.device import upload
from nmtkit.models import ops
from nmtkit.models.packing import Packed, bucket
from nmtkit.models.transformer import LanguageModel, Transformer
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END


class Batch(Protocol):
    @property
    def tokens(self) -> int:
        """How many are predicted."""

    def loss(self, model: Any, smoothing: float) -> Tensor:
        """The weighted sum over those tokens."""


@dataclass(frozen=True)
class Examples:
    """Translation, denoising and back-translation all come down to these."""

    source: Ragged
    target: Ragged
    languages: np.ndarray  # [sentence, (source, target)]
    weights: np.ndarray

    @staticmethod
    def of(source: Ragged, target: Ragged, languages: tuple[int, int]) -> "Examples":
        return Examples(source, target, np.tile(languages, (len(source), 1)), np.ones(len(source), np.float32))

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        return Examples(
            Ragged.concatenate(part.source for part in parts),
            Ragged.concatenate(part.target for part in parts),
            np.concatenate([part.languages for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.source.take(rows), self.target.take(rows), self.languages[rows], self.weights[rows])

    def weighted(self, weight: float) -> "Examples":
        return replace(self, weights=self.weights * np.float32(weight))

    @property
    def tokens(self) -> int:
        return len(self.target.values) + len(self.target)

    def loss(self, model: Transformer, smoothing: float) -> Tensor:
        source = self.source.keep(self.source.positions < model.config.positions - 2)  # noise can lengthen one
        packed, states = model.decode(model.encode(source, self.languages[:, 0]), self.target, self.languages[:, 1])
        labels = self.target.append(END)
        targets, weights = packed.per_token(labels.values, END), packed.per_token(self.weights[labels.rows], 0)
        return ops.cross_entropy(states, model.output_table, model.output_bias, targets, weights, smoothing)


@dataclass(frozen=True)
class Masked:
    """Windows of text, with the original tokens at some of their places to predict."""

    text: Ragged
    language: int
    places: np.ndarray
    labels: np.ndarray

    @property
    def tokens(self) -> int:
        return len(self.labels)

    def loss(self, model: LanguageModel, smoothing: float) -> Tensor:
        states = model.read(Packed(self.text, self.language, model.device)).states
        spare = (0, bucket(self.tokens, 16) - self.tokens)
        columns = self.places, self.labels, np.ones(self.tokens, np.float32)
        places, labels, weights = (upload(np.pad(column, spare), model.device) for column in columns)
        predicted = ops.lookup(states, places)
        return ops.cross_entropy(predicted, model.output_table, model.output_bias, labels, weights, smoothing)
