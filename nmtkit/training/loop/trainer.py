"""The training loop, shared by every method and run by every worker: update, validate, save, stop."""

import time
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from nmtkit.runtime import progress as display
from nmtkit.runtime.distributed import Workers
from nmtkit.runtime.errors import InputError, Stopped
from nmtkit.training.data.batches import Batch
from nmtkit.training.data.samplers import BatchSampler
from nmtkit.training.data.streams import Streams
from nmtkit.training.loop import signals
from nmtkit.training.loop.checkpointer import Checkpointer
from nmtkit.training.loop.progress import Progress
from nmtkit.training.loop.run import Result
from nmtkit.training.loop.validation import Validator
from nmtkit.training.optim import schedule
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings.config import Config

_MOST_FAILURES = 10
_FAILURE_CHECK_STEPS = 100


@dataclass
class Trainer:
    config: Config
    optimizer: Optimizer
    sampler: BatchSampler[Batch]
    validator: Validator
    progress: Progress
    workers: Workers
    checkpointer: Checkpointer | None  # the main rank's
    warm_start: int = 0  # patience is counted from its end

    def train(self, started: float, validate_first: bool = False) -> Result:
        """`started` is when the command began, on the monotonic clock.

        A model that translates already is validated first, so that the best checkpoint is never worse than it.
        """
        config, progress, checkpointer = self.config, self.progress, self.checkpointer
        self._origin = started - progress.seconds
        with signals.deferred() as received, display.bar("training", config.steps, progress.step) as advance:
            if validate_first and not progress.history:
                self._validate()
            while progress.step < config.steps and not self._out_of_patience():
                goal = schedule.next_validation(config, progress.step)
                advance(self._some_updates(goal))
                if progress.step == goal:
                    self._validate()
                asked_to_stop = list(chain(*self.workers.gather(received)))
                if checkpointer:
                    checkpointer.save(only_if_due=not asked_to_stop)
                if asked_to_stop:
                    self.workers.gather(None)  # the first worker to leave makes torchrun end the rest
                    message = f"Stopped at step {progress.step}. Run the same command to resume."
                    raise Stopped(message, asked_to_stop[0])
        assert progress.best
        result = Result(
            progress.step, progress.target_tokens, self._clock(), progress.step < config.steps, progress.best
        )
        if checkpointer:
            checkpointer.tidy()
            checkpointer.run.finish(result)
        return result

    def _some_updates(self, goal: int) -> int:
        config, progress = self.config, self.progress
        rng = np.random.default_rng([config.seed, progress.step])
        seed_torch(int(rng.integers(1 << 62)) + self.workers.rank, self.optimizer.master.device)
        updates = min(config.batch.ahead, goal - progress.step)
        for batch in self.sampler.batches(Streams(config.seed, progress.given), progress.step, updates, rng):
            progress.step += 1
            progress.target_tokens += batch.tokens
            rate = schedule.learning_rate(config.optimizer, progress.step, config.steps)
            self.optimizer.update(
                batch, rate, schedule.along(config.vectors.freedom, progress.step / config.scheduled_steps)
            )
            if progress.step % _FAILURE_CHECK_STEPS == 0 or progress.step == goal:
                self._stop_if_diverged()
        self._clock()
        return updates

    def _stop_if_diverged(self) -> None:
        if (
            self.optimizer.failures >= min(_MOST_FAILURES, self.progress.step)
            or not self.optimizer.master.isfinite().all()
        ):
            raise InputError(
                f"The loss is no longer finite at step {self.progress.step}; the checkpoints so far are sound. "
                "Train again with a lower --set optimizer.rate."
            )

    def _validate(self) -> None:
        progress = self.progress
        report = {"loss": self.optimizer.mean_loss()} | progress.take_notes() | self.validator()
        best = progress.best is None or report["score"] >= progress.best["score"]
        counts = {"step": progress.step, "target_tokens": progress.target_tokens, "seconds": self._clock()}
        # Workers on unlike processors could round differently, and must not disagree on when to stop.
        progress.history.append(self.workers.from_main(lambda: counts | report | {"best": best}))
        if self.checkpointer:
            self.checkpointer.validated(self.validator.samples)

    def _clock(self) -> float:
        self.progress.seconds = round(time.monotonic() - self._origin, 1)
        return self.progress.seconds

    def _out_of_patience(self) -> bool:
        history, best, patience = self.progress.history, self.progress.best, self.config.validation.patience
        since = max(best["step"] if best else 0, self.warm_start, self.progress.carried_on)
        return bool(patience and best and history[-1]["step"] - since >= patience)


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
