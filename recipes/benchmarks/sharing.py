"""`train` and `translate` beside other busy programs: with the default threads, and with one."""

import subprocess
import sys
from collections.abc import Iterator

from materials import Materials
from timing import Command, Row

BUSY = 2  # processes


def beside_busy_processes(materials: Materials) -> Iterator[Row]:
    steps, lines = materials.count(48), materials.text("valid", materials.source)[: materials.count(1000)]
    train = f"nmtkit train {materials.data()} --method supervised --set validation.sentences=1 -o run --overwrite"
    translate = f"nmtkit translate {materials.model()} {materials.write('source', lines)} --to {materials.target}"
    jobs = {f"`train`, {steps} updates": f"{train} --steps {steps}", f"`translate`, {len(lines):,} lines": translate}
    rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(BUSY)]
    try:
        for job, line in jobs.items():
            ours, alone = Command("nmtkit", f"unset OMP_NUM_THREADS; {line}"), f"OMP_NUM_THREADS=1 {line}"
            yield materials.runner.race(f"{job}, beside {BUSY} busy processes", ours, Command("One thread", alone))
    finally:
        for rival in rivals:
            rival.kill()
