"""Learning from real pairs: of sentences, or of words."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from nmtkit.text.languages import Direction
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Objective, Reads

_MOST_WORD_SHARE = 0.1


class Translation(Objective[Examples]):
    title, name = "translation", "Translation"
    reads: ClassVar[Reads] = "pairs"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        """The way out of a target language is learnt too if it must make that language's sources."""
        wanted = (x for x in texts.parallel if x[1] in texts.targets or x[::-1] in texts.unaligned)
        return {direction: texts.parallel[direction] for direction in wanted}

    @property
    def source(self) -> Dataset:
        return self.setup.texts.parallel[self.direction[::-1]]

    def share(self, step: int) -> float:
        return max(self.setup.pair_share, 1e-9) if self.setup.texts.unaligned else 1.0  # it may be alone for a while

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.maximum(self.source.lengths(rows), self.target.lengths(rows))

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        return Examples.of(self.source.take(rows), self.target.take(rows), self.languages, self.criterion)


class WordTranslation(Translation):
    """A word list as short pairs, for a run that translates nothing word by word."""

    title, name, reads = "word translation", "Words", "word list"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return {direction: words for direction, words in texts.word_list.items() if direction[1] in texts.targets}

    @property
    def source(self) -> Dataset:
        return self.setup.texts.word_list[self.direction[::-1]]

    def share(self, step: int) -> float:
        texts = self.setup.texts
        return min(_MOST_WORD_SHARE, sum(map(len, texts.word_list.values())) / texts.sentences)
