"""Round-tripping, or dual learning (He et al. 2016): reward translations that read well and come back intact."""

from dataclasses import dataclass, replace

import numpy as np

from nmtkit.models.network import EncoderDecoder
from nmtkit.training.data.batches import Examples
from nmtkit.training.loop.run import Progress
from nmtkit.training.objectives.base import Objective, nothing
from nmtkit.training.objectives.generation import Generator
from nmtkit.training.settings.config import RoundTripConfig


@dataclass
class RoundTrip(Objective):
    """x has K candidates y. The way back learns from each y → x, and the way out from x → y by its reward."""

    generate: Generator
    language_model: EncoderDecoder
    config: RoundTripConfig
    progress: Progress

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        config, own, other, count = self.config, self.language, 1 - self.language, self.config.candidates
        origins, score = np.arange(len(rows)).repeat(count), self.generate.log_probs
        x, y = self.target.take(rows[origins]), self.generate(self.target.take(rows), (own, other))
        # Per token, since sums would favour short candidates and long sentences.
        fluency = score(self.language_model, nothing(len(y)), y, (other, other)) / (y.lengths + 1)
        reconstruction = score(self.generate.model, y, x, (other, own)) / (x.lengths + 1)
        self.progress.note(lm_reward=fluency, reconstruction_reward=reconstruction)
        rewards = (config.alpha * fluency + (1 - config.alpha) * reconstruction).reshape(-1, count)
        # Every raw reward is negative, and would push down the best candidate too.
        advantages = (rewards - rewards.mean(1, keepdims=True)).ravel()

        ways = [Examples.of(y, x, (other, own)).weighted((1 - config.alpha) / count)]
        if config.weight:
            out = Examples.of(x, y, (own, other)).weighted(config.weight * advantages / count)
            ways.append(replace(out, rewarded=np.ones(len(out), bool)))
        return replace(Examples.concatenate(ways), origins=np.tile(origins, len(ways)))
