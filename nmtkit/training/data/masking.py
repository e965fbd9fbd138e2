"""Text with some of its tokens hidden: windows of one language (MLM), or a sentence beside its translation (TLM)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END, MASK, SPECIALS
from nmtkit.training.data.batches import Criterion, Masked
from nmtkit.training.settings.config import MaskingConfig


@dataclass(frozen=True)
class Masker:
    config: MaskingConfig
    vocabulary_size: int
    criterion: Criterion

    def count_windows(self, text: Ragged) -> int:
        return max(1, (len(text.values) + len(text)) // self.config.length)

    def windows(
        self, text: Ragged, starts: np.ndarray, language: int, rows: np.ndarray, rng: np.random.Generator
    ) -> Masked:
        """Cut from one language's sentences joined by `</s>`. `starts` is the text's `stream_starts`."""
        length = self.config.length
        stream = ((rows * length + rng.integers(length))[:, None] + np.arange(length)).ravel() % starts[-1]
        sentences = np.searchsorted(starts, stream, side="right") - 1
        tokens = np.where(stream == starts[sentences], END, text.values[stream - sentences - 1].astype(np.int64))
        windows = Ragged.from_lengths(tokens, np.full(len(rows), length))
        return self._hide(windows, np.full((len(rows), 1), language), rng)

    def pairs(self, sides: Sequence[Ragged], languages: tuple[int, int], rng: np.random.Generator) -> Masked:
        """`</s> x </s> </s> y </s>`, where positions start again and the language changes at y."""
        parts = Ragged.concatenate(sides).prepend(END).append(END)
        in_turn = np.arange(len(parts)).reshape(2, -1).T.ravel()
        return self._hide(parts.take(in_turn), np.tile(languages, (len(sides[0]), 1)), rng)

    def _hide(self, parts: Ragged, languages: np.ndarray, rng: np.random.Generator) -> Masked:
        """Of the tokens chosen, 80% are masked, 10% kept and 10% replaced. A part's first is never chosen."""
        candidates = np.flatnonzero(parts.positions)
        places = rng.choice(candidates, max(1, round(self.config.share * len(candidates))), replace=False)
        tokens, labels, fate = parts.values.copy(), np.full_like(parts.values, -1), rng.random(len(places))
        labels[places] = tokens[places]
        random = rng.integers(SPECIALS, self.vocabulary_size, len(places))
        tokens[places] = np.select([fate < 0.8, fate < 0.9], [MASK, labels[places]], random)
        return Masked(parts.with_values(tokens), parts.with_values(labels), languages, self.criterion)


def stream_starts(text: Ragged) -> np.ndarray:
    """Where each sentence's `</s>` would be if all were joined."""
    return text.offsets + np.arange(len(text) + 1)
