"""Recovering a real sentence from its translation: word by word at first, and then the model's own."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import MASK, SPECIALS
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.noise import corrupt
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Objective
from nmtkit.training.objectives.denoising import fading_share
from nmtkit.training.objectives.generation import Generator
from nmtkit.training.optim.schedule import along
from nmtkit.training.settings.config import Config


class BackTranslation(Objective[Examples]):
    title, name, reads = "back-translation", "BackTranslation", "mono"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return texts.unaligned

    @staticmethod
    def warm_start(config: Config) -> int:
        return round(config.back_translation.warm_start * config.scheduled_steps)

    @staticmethod
    def needs_lexicon(config: Config) -> bool:
        return BackTranslation.warm_start(config) > 0

    def share(self, step: int) -> float:
        return 1 - self.setup.pair_share - fading_share(self.setup, step)

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        config, sources = self.setup.config, []
        if by_word := int(self._word_share(step) * len(rows)):
            sources.append(self.setup.word_noise(*self.direction[::-1])(self.target.take(rows[:by_word]), 1.0, rng))
        if by_word < len(rows):
            written = self._generate(self.target.take(rows[by_word:]), self.languages[::-1])
            sources.append(corrupt(written, MASK, config.noise, rng) if config.back_translation.noise else written)
        return Examples.of(Ragged.concatenate(sources), self.target.take(rows), self.languages, self.criterion)

    def _word_share(self, step: int) -> float:
        """Some sources stay word by word after the warm start, or the model would drift from what the lexicon knows."""
        config = self.setup.config
        start, (first, last) = self.warm_start(config), config.back_translation.word_share
        if step < start:
            return 1.0
        return along(((start, first), (config.scheduled_steps, last)), step) if start else 0.0

    @cached_property
    def _generate(self) -> Generator:
        setup = self.setup
        seen = np.flatnonzero(setup.texts.counts(self.direction[0], len(setup.vocabulary)))
        return setup.generator(
            1, np.union1d(np.arange(SPECIALS), seen) if setup.config.back_translation.own_pieces else None
        )
