import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs GNU OpenMP and two cores"
)

# A thread that spins between operations hardly ever goes to sleep, and one that does not does so after each.
PROGRAM = """
import queue, resource, time, torch
from nmtkit.runtime import device
from nmtkit.runtime import threads

shares = queue.Queue()
threads._waiting_shares = lambda: iter(shares.get, None)
device.choose("cpu")
x = torch.ones(1 << 18)

def sleeps(*seen):
    for share in seen:
        shares.put(share)
    time.sleep(0.5)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    for _ in range(100):
        x.add_(1)
        sum(range(10_000))
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before

print(sleeps(0.0), sleeps(0.5), sleeps(*[0.0] * 5))
"""


def test_threads_stop_spinning_while_the_machine_is_busy(shell):
    Path("program.py").write_text(PROGRAM)
    done = shell("OMP_NUM_THREADS=2 GOMP_SPINCOUNT=infinite python program.py")
    idle, busy, idle_again = map(int, done.stdout.split())
    assert busy > 30 > 2 * max(idle, idle_again)


def test_waiting_for_a_core_is_seen(shell):
    program = "import os; from nmtkit.runtime import threads; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    program += "import subprocess, threading; shares = threads._waiting_shares()\n"
    program += "rival = subprocess.Popen(['sh', '-c', 'while :; do :; done'])\n"
    program += "look = threading.Thread(target=lambda: print(next(shares))); look.start()\n"
    program += "while look.is_alive(): pass\n"
    Path("program.py").write_text(program + "rival.kill()")
    assert float(shell("python program.py").stdout) > 0.3
