"""Round-tripping, or dual learning (He et al. 2016): reward translations that read well and come back intact."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nmtkit.text.languages import Direction
from nmtkit.training.data.batches import CrossEntropy, Examples
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Objective
from nmtkit.training.objectives.language_modelling import empty_sources
from nmtkit.training.settings.config import Config


class RoundTrip(Objective[Examples]):
    """x has K candidates y. The way back learns from each y → x, and the way out from x → y by its reward."""

    title, name, reads = "round trips", "RoundTrip", "mono"

    @staticmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        return {direction: text for direction, text in texts.unaligned.items() if direction in texts.parallel}

    @staticmethod
    def warm_start(config: Config) -> int:
        return round(config.round_trip.warm_start * config.scheduled_steps)

    def share(self, step: int) -> float:
        return 0.0 if step < self.warm_start(self.setup.config) else 1 - self.setup.pair_share

    def weight(self, iteration: int) -> float:
        """In the warm start an iteration is an update of translation in each direction."""
        return float(len(self.setup.texts.parallel) * iteration >= self.warm_start(self.setup.config))

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        config, language_model, (other, own) = self.setup.config.round_trip, self.setup.language_model, self.languages
        assert language_model
        count, generate = config.candidates, self.setup.generator(config.candidates)
        origins, score = np.arange(len(rows)).repeat(count), generate.log_probs
        x, y = self.target.take(rows[origins]), generate(self.target.take(rows), (own, other))
        # Per token, since sums would favour short candidates and long sentences.
        fluency = score(language_model, empty_sources(len(y)), y, (other, other)) / (y.lengths + 1)
        reconstruction = score(generate.model, y, x, (other, own)) / (x.lengths + 1)
        self.setup.progress.note(lm_reward=fluency, reconstruction_reward=reconstruction)
        rewards = (config.alpha * fluency + (1 - config.alpha) * reconstruction).reshape(-1, count)
        # Every raw reward is negative, and would push down the best candidate too.
        advantages = (rewards - rewards.mean(1, keepdims=True)).ravel()

        ways = [Examples.of(y, x, (other, own), self.criterion).weighted((1 - config.alpha) / count)]
        if config.weight:
            # Label smoothing would turn a reward into something else.
            ways.append(Examples.of(x, y, (own, other), CrossEntropy()).weighted(config.weight * advantages / count))
        return replace(Examples.concatenate(ways), origins=np.tile(origins, len(ways)))
