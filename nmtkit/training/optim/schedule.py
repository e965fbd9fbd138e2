"""What changes with the step: the learning rate, mixing curves, and when to validate and keep a checkpoint."""

import numpy as np

from nmtkit.training.settings.config import Config, Curve, OptimizerConfig

_FIRST_CHECKPOINT = 16


def learning_rate(config: OptimizerConfig, step: int, steps: int) -> float:
    """The rate of update number `step`, counting from 1."""
    if step < config.warmup:
        return config.rate * step / config.warmup
    if config.decay == "inverse-sqrt":
        return config.rate * (max(config.warmup, 1) / step) ** 0.5
    return config.rate * (min(1.0, 2 * (steps - step + 1) / steps) if config.decay == "linear" else 1.0)


def along(curve: Curve, x: float) -> float:
    xs, ys = zip(*sorted(curve), strict=True)
    return float(np.interp(x, xs, ys))


def checkpoint_steps(config: Config) -> list[int]:
    """The gaps double up to a tenth of the run, since the early stages of training are short."""
    widest, steps = max(config.steps // 10, _FIRST_CHECKPOINT), [_FIRST_CHECKPOINT]
    while 2 * steps[-1] < widest:
        steps.append(2 * steps[-1])
    evenly = range(widest, config.steps - widest // 2, widest)
    return sorted({*(step for step in steps if step < config.steps), *evenly, config.steps})


def next_validation(config: Config, step: int) -> int:
    upcoming = min(later for later in checkpoint_steps(config) if later > step)
    interval = config.validation.interval
    return min(upcoming, (step // interval + 1) * interval) if interval else upcoming
