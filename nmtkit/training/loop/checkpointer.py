"""What the main rank writes as training goes: checkpoints, the state to resume from, and the log."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import batched
from typing import Any

import msgspec
lazy from torch.utils.tensorboard import SummaryWriter

from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Metadata
from nmtkit.runtime import progress as display
from nmtkit.runtime.errors import UsageError
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.training.loop import validation
from nmtkit.training.loop.progress import Progress
from nmtkit.training.loop.run import BOARD, Run
from nmtkit.training.optim import schedule
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings.config import Config

_SAVE_SECONDS = 600
_FIGURES_A_LINE = 6
_UNSHOWN = ("step", "target_tokens", "seconds", "best", "score", "empty_rate", "alike_rate")


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise UsageError("--tensorboard needs an extra: pip install 'nmtkit[tensorboard]'.")


@dataclass
class Checkpointer:
    run: Run
    config: Config
    metadata: Metadata
    vocabulary: Vocabulary
    optimizer: Optimizer
    progress: Progress
    tensorboard: bool = False
    _warned: set[str] = field(default_factory=set)
    _saved: float = field(default_factory=time.monotonic)

    def validated(self, samples: Sequence[str]) -> None:
        """Tell of the latest validation, and keep its weights."""
        step = self.progress.step
        self._tell(self.progress.history[-1], samples)
        metadata = msgspec.structs.replace(self.metadata, step=step)
        checkpoint.save(checkpoint.folder_of(self.run.path, step), metadata, self.optimizer.weights(), self.vocabulary)
        self.save()
        self.tidy()

    def tidy(self) -> None:
        assert self.progress.best
        earlier = (step for step in checkpoint.steps_of(self.run.path) if 0 < step <= self.progress.carried_on)
        scheduled = schedule.checkpoint_steps(self.config)
        self.run.keep_only({*earlier, *scheduled, self.progress.best["step"], self.progress.step})

    def save(self, only_if_due: bool = False) -> None:
        if not only_if_due or time.monotonic() - self._saved > _SAVE_SECONDS:
            self.run.save(self.progress, self.optimizer.state())
            self._saved = time.monotonic()

    def _tell(self, record: Mapping[str, Any], samples: Sequence[str]) -> None:
        values = {name: value for name, value in record.items() if value is not None}
        figures = [f"{name} {value:.2f}" for name, value in values.items() if name not in _UNSHOWN]
        if len(figures) > _FIGURES_A_LINE:
            figures.insert(0, f"score {record['score']:.2f}")
        first, *rest = map("  ".join, batched(figures, _FIGURES_A_LINE, strict=False))
        display.say(f"step {record['step']:>5}  {record['seconds']:4.0f}s  {first}{'  *' if record['best'] else ''}")
        for line in (*rest, *samples):
            display.say(f"{'':19}{line}")
        if record["step"] > max(self.metadata.training["warm_start_steps"], self.config.optimizer.warmup):
            for name, message in validation.troubles(record).items():
                if name not in self._warned:
                    self._warned.add(name)
                    display.warn(message)
        if self.tensorboard:
            with SummaryWriter(self.run.path / BOARD, purge_step=record["step"]) as board:
                for name in values.keys() - {"step", "best"}:
                    board.add_scalar(name, values[name], record["step"])
