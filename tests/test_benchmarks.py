import importlib
import re
import sys
from pathlib import Path

import pytest

from nmtkit.decoding.batched import Search

FOLDER = Path(__file__).parent.parent / "recipes" / "benchmarks"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


def test_a_row_gives_medians_and_the_ratio_with_and_without_start_up(module):
    timing = module("timing")
    ours, theirs = timing.Timing([2, 3, 11], 1, 0.5), timing.Timing([8, 6, 11], 4, 1.25)
    expected = "| job | 3.00 s (1.0), 0.50 GB | peer: 8.00 s (4.0), 1.25 GB | 2.00 (1.00) |  |"
    assert str(timing.Row("job", ours, ("peer", theirs))) == expected


def test_commands_take_turns_and_a_failure_is_not_timed(module, tmp_path):
    timing = module("timing")
    runner = timing.Runner(tmp_path, threads=1, rounds=2)
    runner.race("job", timing.Command("a", "echo a >> log", "echo - >> log"), timing.Command("b", "echo b >> log"))
    assert Path("log").read_text().split() == list("--abab")
    with pytest.raises(SystemExit, match="no luck"):
        runner.run("echo 'no' luck; false | true")


def test_peers_are_forced_to_the_length_at_which_translate_stops(module):
    assert Search().limit == module("decoding").LENGTH_LIMIT


def test_the_benchmark_runs(shell, corpus):
    done = shell(f"python {FOLDER}/cpu.py {corpus} --jobs preprocess --rounds 1 --threads 1")
    assert re.search(r"`preprocess`, .* GB \| SentencePiece: .* GB \| \d+\.\d\d \|", done.stdout.decode()), done.stderr
