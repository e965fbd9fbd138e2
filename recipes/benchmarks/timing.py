"""Running commands in turn, for their time and peak memory.

A child's peak memory starts from its parent's, so the benchmark itself loads no heavy library.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PYTHON = shlex.quote(sys.executable)
PROGRAMS = shlex.quote(str(Path(__file__).resolve().parent / "programs"))


class Command(NamedTuple):
    name: str
    line: str
    least: str | None = None  # the same with next to nothing to do, which gives the start-up time


class Timing(NamedTuple):
    seconds: list[float]
    start_up: float | None
    gigabytes: float

    @property
    def working(self) -> list[float]:
        """Each round's seconds after start-up."""
        return [max(seconds - (self.start_up or 0), 1e-3) for seconds in self.seconds]

    def __str__(self) -> str:
        start_up = "" if self.start_up is None else f" ({self.start_up:.1f})"
        return f"{statistics.median(self.seconds):.2f} s{start_up}, {self.gigabytes:.2f} GB"


class Row(NamedTuple):
    job: str
    ours: Timing
    peer: tuple[str, Timing] | None = None
    note: str = ""

    def __str__(self) -> str:
        cells = [self.job, str(self.ours), "", "", self.note]
        if self.peer:
            name, theirs = self.peer
            cells[2:4] = f"{name}: {theirs}", _ratio(theirs.seconds, self.ours.seconds)
            if all(t.start_up and min(t.working) > t.start_up / 10 for t in (theirs, self.ours)):  # or it is noise
                cells[3] += f" ({_ratio(theirs.working, self.ours.working)})"
        return f"| {' | '.join(cells)} |"


HEADING = "| Job | nmtkit | Peer | Ratio | Note |\n|---|--:|--:|--:|---|"


def _ratio(theirs: list[float], ours: list[float]) -> str:
    return f"{statistics.median(a / b for a, b in zip(theirs, ours, strict=True)):.2f}"


@dataclass
class Runner:
    folder: Path
    threads: int
    rounds: int
    _start_ups: dict[str, float] = field(default_factory=dict)

    def run(self, line: str) -> tuple[float, float]:
        """Seconds, and the gigabytes of the largest process. Exactly `threads` cores are open to it."""
        cores = sorted(os.sched_getaffinity(0))[: self.threads]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"OMP_NUM_THREADS": str(self.threads), "CUDA_VISIBLE_DEVICES": "", "PATH": path}
        with tempfile.TemporaryFile() as log:
            started = time.perf_counter()
            process = subprocess.Popen(
                ["bash", "-eo", "pipefail", "-c", line], cwd=self.folder, env=environment, stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )  # fmt: skip
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if process.returncode:
                log.seek(0)
                sys.exit(f"This failed: {line}\n{log.read().decode(errors='replace')[-2000:]}")
        return seconds, usage.ru_maxrss / 2**20

    def race(self, job: str, ours: Command, peer: Command | None = None) -> Row:
        commands = [ours, peer] if peer else [ours]
        start_ups = [self._start_up(command.least) if command.least else None for command in commands]
        rounds = [[self.run(command.line) for command in commands] for _ in range(self.rounds)]
        own, *other = (
            Timing([seconds for seconds, _ in runs], start_up, max(size for _, size in runs))
            for start_up, *runs in zip(start_ups, *rounds, strict=True)
        )
        return Row(job, own, (peer.name, other[0]) if peer else None)

    def _start_up(self, line: str) -> float:
        """The first run may have to compile, or to read its libraries from the disk."""
        if line not in self._start_ups:
            self._start_ups[line] = min(self.run(line)[0] for _ in range(2))
        return self._start_ups[line]
