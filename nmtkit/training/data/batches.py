"""What one update trains on. A batch knows how it becomes a loss, so the trainer need not."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from torch import Tensor

from nmtkit.models import ops
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.models.packing import Packed, Shape, bucket
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import upload
from nmtkit.text.vocabulary import END

type Criterion = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class CrossEntropy:
    """The usual criterion. Any other takes the same tensors, and equals itself so that examples can share it."""

    smoothing: float = 0.0

    def __call__(self, states: Tensor, table: Tensor, bias: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        return ops.cross_entropy(states, table, bias, labels, weights, self.smoothing)


@dataclass(frozen=True)
class Prediction:
    """Part of a batch, on the device. Its loss is tensor work alone, and the same work wherever `form` is the same."""

    source: Packed
    target: Packed | Tensor  # what the decoder is given, or else the places in the source to predict
    labels: Tensor
    weights: Tensor
    language: int  # of the decoder, where there are several
    criterion: Criterion

    @property
    def tensors(self) -> list[Tensor]:
        target = self.target.tensors if isinstance(self.target, Packed) else [self.target]
        return [*self.source.tensors, *target, self.labels, self.weights]

    @property
    def form(self) -> Hashable:
        return self.language, self.criterion, self.source.sentences, *(tensor.shape for tensor in self.tensors)

    def loss(self, model: Network) -> Tensor:
        """The weighted sum over the tokens predicted."""
        memory = model.encode(self.source)
        if isinstance(self.target, Packed):
            assert isinstance(model, EncoderDecoder)
            states = model.decode(memory, self.target)
        else:
            states = ops.lookup(memory.states, self.target)
        return self.criterion(states, *model.head(self.language), self.labels, self.weights)


class Batch(Protocol):
    def __len__(self) -> int: ...

    @property
    def tokens(self) -> int:
        """How many are predicted."""

    @property
    def sentences(self) -> int:
        """How many real ones its rows were made from."""

    def take(self, rows: np.ndarray) -> Self: ...

    def predictions(self, model: Network, few_shapes: bool = False) -> Iterator[Prediction]: ...


@dataclass(frozen=True)
class Examples:
    """Translation, denoising, back-translation and round-tripping all come down to these."""

    source: Ragged
    target: Ragged
    languages: np.ndarray  # [example, (source, target)]
    weights: np.ndarray
    choices: np.ndarray  # each example's place among the criteria
    origins: np.ndarray  # numbers, from 0, of the real sentences that they were made from
    criteria: tuple[Criterion, ...]

    @staticmethod
    def of(source: Ragged, target: Ragged, languages: tuple[int, int], criterion: Criterion) -> Examples:
        count = len(source)
        return Examples(
            source,
            target,
            np.tile(languages, (count, 1)),
            np.ones(count),
            np.zeros(count, int),
            np.arange(count),
            (criterion,),
        )

    @staticmethod
    def concatenate(parts: Sequence[Examples]) -> Examples:
        starts = np.cumsum([0, *(part.sentences for part in parts)])
        criteria = tuple(dict.fromkeys(criterion for part in parts for criterion in part.criteria))
        return Examples(
            Ragged.concatenate(part.source for part in parts),
            Ragged.concatenate(part.target for part in parts),
            np.concatenate([part.languages for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([np.take(list(map(criteria.index, part.criteria)), part.choices) for part in parts]),
            np.concatenate([part.origins + start for part, start in zip(parts, starts, strict=False)]),
            criteria,
        )

    def __len__(self) -> int:
        return len(self.target)

    @property
    def tokens(self) -> int:
        return len(self.target.values) + len(self.target)

    @property
    def sentences(self) -> int:
        return int(self.origins.max()) + 1

    def take(self, rows: np.ndarray) -> Examples:
        columns = self.languages[rows], self.weights[rows], self.choices[rows]
        origins = np.unique(self.origins[rows], return_inverse=True)[1]
        return Examples(self.source.take(rows), self.target.take(rows), *columns, origins, self.criteria)

    def weighted(self, weight: float | np.ndarray) -> Examples:
        return replace(self, weights=self.weights * weight)

    def predictions(self, model: Network, few_shapes: bool = False) -> Iterator[Prediction]:
        assert isinstance(model, EncoderDecoder)
        decoders = self.languages[:, 1] * model.has_decoder_per_language
        for decoder, choice in sorted(set(zip(decoders.tolist(), self.choices.tolist(), strict=True))):
            alike = (decoders == decoder) & (self.choices == choice)
            part = self if alike.all() else self.take(np.flatnonzero(alike))
            source = part.source
            if source.lengths.max() > (most := model.config.positions - 2):  # noise can lengthen one
                source = source.keep(source.positions < most)
            source, given, labels = model.marked(source), part.target.prepend(END), part.target.append(END)
            shape = Shape.common(source, given) if few_shapes else None
            target = Packed(given, part.languages[:, 1], model.device, shape)
            yield Prediction(
                Packed(source, part.languages[:, 0], model.device, shape),
                target,
                target.per_token(labels.values, END),
                target.per_token(part.weights[labels.rows].astype(np.float32), 0),
                decoder,
                self.criteria[choice],
            )


@dataclass(frozen=True)
class Masked:
    """Rows of one or two parts, each in its own language, in which some tokens are to be predicted."""

    parts: Ragged
    labels: Ragged  # -1 where nothing is predicted
    languages: np.ndarray  # [row, part]
    criterion: Criterion

    def __len__(self) -> int:
        return len(self.languages)

    @property
    def tokens(self) -> int:
        return int((self.labels.values >= 0).sum())

    @property
    def sentences(self) -> int:
        return len(self)

    def take(self, rows: np.ndarray) -> Masked:
        parts = np.arange(len(self.parts)).reshape(self.languages.shape)[rows].ravel()
        return Masked(self.parts.take(parts), self.labels.take(parts), self.languages[rows], self.criterion)

    def predictions(self, model: Network, few_shapes: bool = False) -> Iterator[Prediction]:
        text = Ragged(self.parts.values, self.parts.offsets[:: self.languages.shape[1]])
        shape = Shape.common(text) if few_shapes else None
        hidden = np.flatnonzero(self.labels.values >= 0)
        columns = hidden, self.labels.values[hidden], np.ones(len(hidden), np.float32)
        spare = 0, bucket(max(len(hidden), 1), 4 if few_shapes else 16) - len(hidden)
        places, labels, weights = (upload(np.pad(column, spare), model.device) for column in columns)
        source = Packed(text, self.languages.ravel(), model.device, shape, self.parts)
        yield Prediction(source, places, labels, weights, 0, self.criterion)
