"""Language models: left to right, masked, and masked beside a translation (Lample & Conneau 2019)."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.languages import Direction
from nmtkit.training.data.batches import Examples, Masked
from nmtkit.training.data.masking import Masker, stream_starts
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Objective


class CausalLM(Objective[Examples]):
    """A decoder whose source is always empty."""

    title, name, reads = "causal LM", "Continuation", "mono"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return {(language, language): text for language, text in texts.mono.items()}

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        return Examples.of(empty_sources(len(rows)), self.target.take(rows), self.languages, self.criterion)


def empty_sources(count: int) -> Ragged:
    return Ragged.from_rows([()] * count)


class _Masking(Objective[Masked]):
    @cached_property
    def masker(self) -> Masker:
        return Masker(self.setup.config.masking, len(self.setup.vocabulary), self.criterion)


class MaskedLM(_Masking):
    title, name, reads = "masked LM", "Masked", "mono"
    texts = staticmethod(CausalLM.texts)

    @cached_property
    def _starts(self) -> np.ndarray:
        return stream_starts(self.target.text)

    def __len__(self) -> int:
        return self.masker.count_windows(self.target.text)

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Masked:
        return self.masker.windows(self.target.text, self._starts, self.languages[1], rows, rng)


class TranslationLM(_Masking):
    title, name, reads = "translation LM", "Masked pairs", "pairs"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return {(a, b): text for (a, b), text in texts.parallel.items() if a < b}

    @property
    def stream(self) -> str:
        return super().stream if len(self.setup.texts.languages) > 2 else self.name

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Masked:
        sides = self.setup.texts.parallel[self.direction[::-1]].take(rows), self.target.take(rows)
        return self.masker.pairs(sides, self.languages, rng)
