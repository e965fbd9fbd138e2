"""Recovering a sentence from a corrupted copy, in which some words may be another language's."""

from collections.abc import Mapping

import numpy as np

from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import MASK
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.noise import corrupt
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Objective, Setup
from nmtkit.training.optim.schedule import along
from nmtkit.training.settings.config import Config


class Denoising(Objective[Examples]):
    title, name, reads = "denoising", "Denoising", "mono"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return texts.unaligned

    @staticmethod
    def needs_lexicon(config: Config) -> bool:
        return config.denoising.replace > 0

    @staticmethod
    def label(direction: Direction) -> str:
        return direction[1]  # the other language only lends some words

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        config, target, (_, own) = self.setup.config, self.target.take(rows), self.languages
        if config.denoising.replace:
            source = self.setup.word_noise(*self.direction[::-1])(target, config.denoising.replace, rng)
        else:
            source = corrupt(target, MASK, config.noise, rng)
        return Examples.of(source, target, (own, own), self.criterion)


class FadingDenoising(Denoising):
    """It gives way to back-translation."""

    def share(self, step: int) -> float:
        return fading_share(self.setup, step)

    def weight(self, iteration: int) -> float:
        return along(self.setup.config.denoising.weight, iteration)


def fading_share(setup: Setup, step: int) -> float:
    return min(along(setup.config.denoising.share, step / setup.config.scheduled_steps), 1 - setup.pair_share)
