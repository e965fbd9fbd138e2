import os
import threading
from pathlib import Path

import pytest

from nmtkit import files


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
