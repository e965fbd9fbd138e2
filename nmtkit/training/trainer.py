"""The training loop, shared by every method: update, validate, save, stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec
import numpy as np
import torch

from nmtkit import progress as display
from nmtkit.errors import InputError, Stopped
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Card
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.training import schedule, validation
from nmtkit.training.config import Config
from nmtkit.training.feeds import Feed, Streams
from nmtkit.training.optimizer import Optimizer
from nmtkit.training.run import Progress, Result, Run
from nmtkit.training.validation import Judge

_SAVE_SECONDS = 600
_MOST_FAILURES = 10
_FAILURE_CHECK_STEPS = 100


@dataclass
class Trainer:
    config: Config
    run: Run
    optimizer: Optimizer
    feed: Feed
    judge: Judge
    card: Card
    vocabulary: Vocabulary
    progress: Progress
    _warned: set[str] = field(default_factory=set)

    def train(self, started: float) -> Result:
        """`started` is when the command began, on the monotonic clock."""
        config, progress = self.config, self.progress
        streams = Streams(config.seed, progress.given)
        self._origin, self._saved = started - progress.seconds, time.monotonic()
        with _deferred_signals() as signals, display.bar("training", config.steps, progress.step) as advance:
            while progress.step < config.steps and not self._out_of_patience():
                goal = schedule.next_validation(config, progress.step)
                advance(self._some_updates(streams, goal))
                if progress.step == goal:
                    self._validate()
                if time.monotonic() - self._saved > _SAVE_SECONDS:
                    self._save()
                if signals:
                    self._save()
                    raise Stopped(f"Stopped at step {progress.step}. Run the same command to resume.", signals[0])
        assert progress.best
        seconds = round(time.monotonic() - self._origin, 1)
        result = Result(progress.step, progress.target_tokens, seconds, progress.step < config.steps, progress.best)
        self.run.finish(result)
        return result

    def _some_updates(self, streams: Streams, goal: int) -> int:
        config, progress = self.config, self.progress
        rng = np.random.default_rng([config.seed, progress.step])
        seed_torch(int(rng.integers(1 << 62)), self.optimizer.master.device)
        batches = self.feed.batches(streams, progress.step, goal - progress.step, rng)
        for batch in batches:
            progress.step += 1
            progress.target_tokens += batch.tokens
            self.optimizer.update(batch, schedule.learning_rate(config.optimizer, progress.step, config.steps))
            if progress.step % _FAILURE_CHECK_STEPS == 0 or progress.step == goal:
                self._stop_if_diverged()
        return len(batches)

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
        config, progress = self.config, self.progress
        report, loss = self.judge(), self.optimizer.mean_loss()
        best = progress.best is None or report["score"] >= progress.best["score"]
        seconds = round(time.monotonic() - self._origin, 1)
        counts = {"step": progress.step, "target_tokens": progress.target_tokens, "seconds": seconds}
        progress.history.append(counts | {"loss": loss} | report | {"best": best})
        shown = ({} if loss is None else {"loss": loss}) | report
        figures = (
            f"{name} {value:.2f}" for name, value in shown.items() if name not in ("score", "empty_rate", "alike_rate")
        )
        display.say(f"step {progress.step:>5}  {seconds:4.0f}s  {'  '.join(figures)}{'  *' if best else ''}")
        if progress.step > max(config.warm_start_steps, config.optimizer.warmup):
            for name, message in validation.troubles(report).items():
                if name not in self._warned:
                    self._warned.add(name)
                    display.warn(message)

        assert progress.best
        kept = {*schedule.checkpoint_steps(config), progress.best["step"], progress.step}
        card = msgspec.structs.replace(self.card, step=progress.step)
        checkpoint.save(
            checkpoint.folder_of(self.run.path, progress.step), card, self.optimizer.weights(), self.vocabulary
        )
        self._save()
        self.run.keep_only(kept)

    def _save(self) -> None:
        self.progress.seconds = time.monotonic() - self._origin
        self.run.save(self.progress, self.optimizer.state())
        self._saved = time.monotonic()

    def _out_of_patience(self) -> bool:
        history, best, patience = self.progress.history, self.progress.best, self.config.validation.patience
        return bool(
            patience and best and history[-1]["step"] - max(best["step"], self.config.warm_start_steps) >= patience
        )


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, to be acted on between updates. A second one acts at once."""
    received: list[int] = []
    wanted = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()

    before = {number: signal.signal(number, note) for number in wanted}
    try:
        yield received
    finally:
        restore()
