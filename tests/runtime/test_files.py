import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from nmtkit.runtime import files


def test_a_failed_write_leaves_the_earlier_file_and_no_litter(tmp_path):
    Path("out").write_bytes(b"earlier")
    with pytest.raises(ZeroDivisionError), files.writing(Path("out")) as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out": b"earlier"}


def test_a_named_pipe_is_written_to_and_survives():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()))
    reader.start()
    files.write_bytes(Path("pipe"), b"data")
    reader.join()
    assert received == [b"data"]
    assert Path("pipe").is_fifo()


def test_a_link_keeps_pointing_at_its_target():
    Path("link").symlink_to("target")
    files.write_bytes(Path("link"), b"data")
    assert Path("target").read_bytes() == b"data"


def test_the_next_write_clears_what_a_killed_process_left_and_spares_a_live_one(tmp_path, environment):
    script = """
import sys, pathlib
from nmtkit.runtime import files
with files.writing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"data")
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment}
    Path(".partial-results").mkdir()
    Path(".partial-results/mine").touch()
    with (
        subprocess.Popen([sys.executable, "-c", script, "live"], **pipes) as live,
        subprocess.Popen([sys.executable, "-c", script, "killed"], **pipes) as killed,
    ):
        assert live.stdout.readline() and killed.stdout.readline()
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.glob(".partial-*"))) == 3
        files.write_bytes(Path("next"), b"data")
    assert sorted(os.listdir()) == [".partial-results", "live", "next"]
    assert Path("live").read_bytes() == b"data"


def test_a_scratch_folder_gets_a_minute_to_be_locked():
    for name in (".partial-newborn_", ".partial-deserted"):
        Path(name).mkdir()
    os.utime(".partial-deserted", (0, 0))
    files.write_bytes(Path("next"), b"data")
    assert sorted(os.listdir()) == [".partial-newborn_", "next"]
