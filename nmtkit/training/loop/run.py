"""A run's folder: its settings, its record of validations, and the one state that it resumes from."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import safetensors
from torch import Tensor

from nmtkit.models import checkpoint
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines
from nmtkit.training.loop.progress import VERSION, Progress
from nmtkit.training.settings.config import Config
from nmtkit.training.settings.resolve import read_config, read_toml

CONFIG_FILE, STATE_FILE, RESULT_FILE, LEXICON_FILE = "config.toml", "resume.safetensors", "result.json", "lexicon.tsv"
BOARD = "tensorboard"
_OWN = (RESULT_FILE, STATE_FILE, checkpoint.METRICS_FILE, checkpoint.CHECKPOINTS, BOARD, LEXICON_FILE, CONFIG_FILE)


class Result(msgspec.Struct):
    steps: int
    target_tokens: int
    seconds: float
    stopped_early: bool
    best: dict[str, Any]
    version: int = VERSION


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path

    def begun(self) -> Config | None:
        """The settings of the run that is here, unless it has learnt nothing yet."""
        return None if set(self._found()) <= {CONFIG_FILE, LEXICON_FILE} else read_config(self.path / CONFIG_FILE)

    @contextmanager
    def claimed(self, fresh: Config | None) -> Iterator[None]:
        """Hold the folder for one process, to resume what is there or to start anew with `fresh` settings."""
        with files.staging(self.path / CONFIG_FILE):
            lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise InputError(
                f"Another process is training in {self.path}. Stop it, or give -o another folder."
            ) from error
        try:
            self._start(fresh)
            yield
        finally:
            lock.release()

    def _start(self, fresh: Config | None) -> None:
        found = self._found()
        for folder in self.path, self.path / checkpoint.CHECKPOINTS:
            files.clear_abandoned(folder, even_new=True)  # no other process is training here
        if fresh:
            for name in found:
                files.remove(self.path / name)
            files.write_bytes(self.path / CONFIG_FILE, msgspec.toml.encode(fresh))

    def _found(self) -> list[str]:
        found = [name for name in _OWN if (self.path / name).exists()]
        if found and not (CONFIG_FILE in found and "inputs" in read_toml(self.path / CONFIG_FILE)):
            raise InputError(f"{self.path} holds {found[0]} but is not a run. Give -o another folder.")
        return found

    def reopen(self, config: Config, progress: Progress, tensors: dict[str, Tensor]) -> None:
        """Carry the run on with longer settings. They come last, so that a kill leaves it to be reopened again."""
        files.remove(self.path / RESULT_FILE)
        self.save(progress, tensors)
        files.write_bytes(self.path / CONFIG_FILE, msgspec.toml.encode(config))

    def result(self) -> Result | None:
        path = self.path / RESULT_FILE
        return files.read_record(path, Result, VERSION) if path.exists() else None

    def finish(self, result: Result) -> None:
        files.write_record(self.path / RESULT_FILE, result)

    def save(self, progress: Progress, tensors: dict[str, Tensor]) -> None:
        """The state is written last: whatever a kill leaves ahead of it is simply made again."""
        files.write_bytes(self.path / checkpoint.METRICS_FILE, lines.encode(map(json.dumps, progress.history)))
        record, tensors = msgspec.json.encode(progress).decode(), {name: x.cpu() for name, x in tensors.items()}
        notes = {"progress": record, "checksum": _checksum(record, tensors)}
        checkpoint.write_tensors(self.path / STATE_FILE, tensors, notes)

    def load(self) -> tuple[Progress, dict[str, Tensor] | None]:
        path = self.path / STATE_FILE
        if not path.exists():
            if len(checkpoint.steps_of(self.path)) > 1:
                raise InputError(f"{path} is missing, so the run cannot resume. Add --overwrite to start it again.")
            return Progress(), None
        try:
            with safetensors.safe_open(path, "pt") as state:
                notes, tensors = state.metadata(), {name: state.get_tensor(name) for name in state.keys()}  # noqa: SIM118
            if notes["checksum"] != _checksum(notes["progress"], tensors):
                raise ValueError("wrong checksum")
            progress = msgspec.json.decode(notes["progress"], type=Progress)
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Start anew from a checkpoint with --init and another -o.") from error
        files.check_version(path, progress.version, VERSION)
        return progress, tensors

    def keep_only(self, steps: set[int]) -> None:
        for step in set(checkpoint.steps_of(self.path)) - steps:
            folder = checkpoint.folder_of(self.path, step)
            with files.staging(folder) as scratch:  # so that a kill leaves no half of it
                folder.rename(scratch / folder.name)


def _checksum(record: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(record.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].numpy().data)
    return digest.hexdigest()
