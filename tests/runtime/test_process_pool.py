import os
import signal
import subprocess
import sys

import pytest

from nmtkit.runtime import process_pool
from nmtkit.runtime.errors import InputError


@pytest.fixture(autouse=True)
def _two_workers_at_once(monkeypatch):
    monkeypatch.setattr(process_pool, "_ALONE_SECONDS", 0)
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 2)


def test_results_come_in_order_and_the_input_is_read_only_a_little_ahead():
    numbers = iter(range(50))
    with process_pool.ProcessPool() as workers:
        squares = workers.map(pow, ((number, 2) for number in numbers))
        assert next(squares) == 0
        assert (skipped := next(numbers)) < 8
        assert list(squares) == [number**2 for number in range(1, 50) if number != skipped]
        assert os.getpid() not in workers.map(os.getpid, [()] * 4)


def test_a_killed_worker_is_an_error_and_no_hang():
    with pytest.raises(InputError, match="worker process was killed"), process_pool.ProcessPool() as workers:
        list(workers.map(signal.raise_signal, [(signal.SIGKILL,)]))


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import os, signal; from joblib.externals import loky; from nmtkit.runtime import process_pool\n"
        "process_pool._ALONE_SECONDS = 0; loky.cpu_count = lambda: 2; workers = process_pool.ProcessPool()\n"
        "print(os.getpid() not in list(workers.map(os.getpid, [()])), flush=True); signal.raise_signal(signal.SIGKILL)"
    )
    # The pipe closes only when the workers, which share it, have gone.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout == b"True\n"


def test_workers_do_not_run_the_caller_s_script_again(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os; from joblib.externals import loky; from nmtkit.runtime import process_pool\n"
        "process_pool._ALONE_SECONDS = 0; loky.cpu_count = lambda: 2; print('began', flush=True)\n"
        "with process_pool.ProcessPool() as workers: print(os.getpid() not in list(workers.map(os.getpid, [()])))"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, timeout=60).stdout == b"began\nTrue\n"
