"""The token ids that one method may read, and nothing else."""

from dataclasses import dataclass

import numpy as np

from nmtkit.corpus.folder import DataFolder
from nmtkit.errors import InputError, UsageError
from nmtkit.ragged import Ragged


@dataclass(frozen=True)
class Texts:
    mono: list[Ragged]  # each is empty, or has one entry per language
    pairs: list[Ragged]

    @staticmethod
    def read(data: DataFolder, method: str, pairs: int) -> "Texts":
        if pairs and method in ("unsupervised", "mlm"):
            raise UsageError(f"--pairs has no meaning for {method} training. Use --method joint, or leave it out.")
        if method == "mlm":
            return Texts(data.mono() if data.has_mono else data.pairs(), [])
        if method == "supervised":
            return Texts([], data.pairs(pairs))
        data.require_mono(f"--method {method}")
        return Texts(data.mono(), data.pairs(pairs) if method == "joint" else [])

    @property
    def sentences(self) -> int:
        return sum(map(len, self.mono + self.pairs))

    @property
    def tokens(self) -> int:
        return sum(len(text.values) for text in self.mono + self.pairs)

    @property
    def longest(self) -> int:
        return max(int(text.lengths.max()) for text in self.mono + self.pairs)

    def no_longer_than(self, most: int) -> "Texts":
        if self.longest <= most:
            return self
        fit = np.flatnonzero(np.all([side.lengths <= most for side in self.pairs], axis=0))
        kept = Texts(
            [text.take(np.flatnonzero(text.lengths <= most)) for text in self.mono],
            [side.take(fit) for side in self.pairs],
        )
        if not all(map(len, kept.mono + kept.pairs)):
            raise InputError(f"Every sentence has more than {most} pieces. Raise it with --set batch.longest=N.")
        return kept

    def pieces_seen(self, language: int) -> np.ndarray:
        texts = self.mono[language : language + 1] + self.pairs[language : language + 1]
        return np.unique(np.concatenate([np.flatnonzero(np.bincount(text.values)) for text in texts]))


def default_method(data: DataFolder) -> str:
    return "unsupervised" if not data.has("train") else "joint" if data.has_mono else "supervised"
