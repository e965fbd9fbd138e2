"""Text with some of its tokens hidden: windows of one language (MLM), or a sentence beside its translation (TLM)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from nmtkit.runtime.ragged import Ragged
from nmtkit.text.vocabulary import END, MASK, SPECIALS
from nmtkit.training.data.batches import Masked
from nmtkit.training.data.texts import Dataset
from nmtkit.training.settings.config import MaskingConfig


class Maskable(ABC):
    def __init__(self, name: str, pieces: int, config: MaskingConfig) -> None:
        self.name, self.pieces, self.config = name, pieces, config

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self, rows: np.ndarray, rng: np.random.Generator) -> Masked: ...

    def _hide(self, parts: Ragged, languages: np.ndarray, rng: np.random.Generator) -> Masked:
        """Of the tokens chosen, 80% are masked, 10% kept and 10% replaced. A part's first is never chosen."""
        candidates = np.flatnonzero(parts.positions)
        places = rng.choice(candidates, max(1, round(self.config.share * len(candidates))), replace=False)
        tokens, labels, fate = parts.values.copy(), np.full_like(parts.values, -1), rng.random(len(places))
        labels[places] = tokens[places]
        random = rng.integers(SPECIALS, self.pieces, len(places))
        tokens[places] = np.select([fate < 0.8, fate < 0.9], [MASK, labels[places]], random)
        return Masked(parts.with_values(tokens), parts.with_values(labels), languages)


class Windows(Maskable):
    """Cut from one language's sentences joined by `</s>`."""

    def __init__(self, text: Ragged, language: int, pieces: int, config: MaskingConfig) -> None:
        super().__init__(f"Masked {language}", pieces, config)
        self.text, self.language = text, language
        self._starts = text.offsets + np.arange(len(text) + 1)  # where each sentence's `</s>` would be in the stream

    def __len__(self) -> int:
        return max(1, int(self._starts[-1]) // self.config.length)

    def batch(self, rows: np.ndarray, rng: np.random.Generator) -> Masked:
        length = self.config.length
        stream = ((rows * length + rng.integers(length))[:, None] + np.arange(length)).ravel() % self._starts[-1]
        sentences = np.searchsorted(self._starts, stream, side="right") - 1
        tokens = np.where(
            stream == self._starts[sentences], END, self.text.values[stream - sentences - 1].astype(np.int64)
        )
        windows = Ragged.from_lengths(tokens, np.full(len(rows), length))
        return self._hide(windows, np.full((len(rows), 1), self.language), rng)


class TranslationLM(Maskable):
    """`</s> x </s> </s> y </s>`, where positions start again and the language changes at y."""

    def __init__(self, pairs: Sequence[Dataset], pieces: int, config: MaskingConfig) -> None:
        super().__init__("Masked pairs", pieces, config)
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs[0])

    def batch(self, rows: np.ndarray, rng: np.random.Generator) -> Masked:
        sides = Ragged.concatenate(side.take(rows) for side in self.pairs).prepend(END).append(END)
        in_turn = np.arange(len(sides)).reshape(2, -1).T.ravel()
        return self._hide(sides.take(in_turn), np.tile([0, 1], (len(rows), 1)), rng)
