"""Translating and scoring in the course of training. Each worker does a share, and all get the whole."""

from dataclasses import dataclass

import numpy as np

from nmtkit.decoding import batched
from nmtkit.decoding.batched import Search
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged
from nmtkit.runtime.distributed import ALONE, Workers


@dataclass(frozen=True)
class Generator:
    model: EncoderDecoder
    search: Search
    workers: Workers = ALONE
    subwords: np.ndarray | None = None  # those that greedy search may write

    def __call__(self, source: Ragged, languages: tuple[int, int]) -> Ragged:
        own, found = self._own(source), Ragged.from_rows([])
        if len(own):
            found = batched.generate(
                self.model, source.take(own), languages, self.search, subwords=self.subwords
            ).tokens
        return Ragged.concatenate(self.workers.gather(found))

    def log_probs(
        self, model: EncoderDecoder, source: Ragged, target: Ragged, languages: tuple[int, int]
    ) -> np.ndarray:
        own = self._own(source)
        return np.concatenate(
            self.workers.gather(batched.rescore(model, source.take(own), target.take(own), languages))
        )

    def _own(self, text: Ragged) -> np.ndarray:
        return np.array_split(np.arange(len(text)), self.workers.count)[self.workers.rank]
