import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.decoding.translator import Translator


def test_one_pipe_gives_what_files_give(shell, nmtkit, run, data):
    piped = shell(f"nmtkit robustness --format json <(nmtkit perturb {data}/test.parquet | nmtkit translate {run})")
    nmtkit("perturb", data / "test.parquet", "-o", "noisy.parquet")
    nmtkit("translate", run, "noisy.parquet", "-o", "translated.parquet")
    assert json.loads(piped.stdout) == nmtkit("robustness", "translated.parquet", "--format", "json").json


@pytest.mark.parametrize("layout", ["text", "tsv", "parquet"])
def test_head_ends_a_pipe_quietly(shell, corpus, layout):
    Path("long").write_bytes((corpus / "mono.en").read_bytes() * 2)
    done = shell(f"nmtkit perturb long --kind case --format {layout} | head -1")
    assert (done.stdout.count(b"\n"), done.stderr) == (1, b"")


def test_a_step_that_fails_midway_passes_no_table_on(nmtkit, run, data, monkeypatch):
    translate = Translator.translate

    def failing(self, lines, direction, *rest):
        if direction == ("fr", "en"):
            raise OSError("the second direction fails")
        return translate(self, lines, direction, *rest)

    monkeypatch.setattr(Translator, "translate", failing)
    Path("earlier.parquet").write_text("earlier")
    nmtkit.refuses("translate", run, data / "test.parquet", saying="fails")
    nmtkit.refuses("translate", run, data / "test.parquet", "-o", "earlier.parquet", saying="fails")
    assert Path("earlier.parquet").read_text() == "earlier"


def test_the_step_after_a_failed_one_fails_too(shell, corpus, cases):
    Path("late.fr").write_bytes((corpus / "mono.fr").read_bytes() * 4 + (cases / "latin1.fr").read_bytes())
    done = shell("nmtkit perturb late.fr --format parquet | nmtkit score -o rows.parquet; echo ${PIPESTATUS[@]}")
    assert done.stdout == b"1 1\n"
    assert b"late.fr, line 24003" in done.stderr
    assert b"Did the step before it fail?" in done.stderr
    assert not Path("rows.parquet").exists()


def test_parquet_passes_through_a_named_pipe_and_stdout_carries_only_data(shell, nmtkit, cases):
    nmtkit("preprocess", "--train", cases / "plain", "--langs", "en,fr", "-o", "file")
    done = shell(
        "mkfifo pipe; cat pipe > noisy.parquet & nmtkit perturb <(cat file/train.parquet) -o pipe && wait && "
        f"nmtkit preprocess --train <(paste {cases}/plain.{{en,fr}}) --columns en=1,fr=2 --langs en,fr -o piped"
    )
    assert (done.returncode, done.stdout, Path("pipe").is_fifo()) == (0, b"", True)
    assert pq.read_table("noisy.parquet").to_pylist() == nmtkit("perturb", "file/train.parquet").rows
    assert pq.read_table("piped/train.parquet") == pq.read_table("file/train.parquet")


@pytest.mark.parametrize(
    "command", ["perturb", "translate", "score", "robustness", "reorder", "similarity", "lrp", "report"]
)
def test_no_command_writes_over_its_input_or_takes_text_for_a_table(nmtkit, run, bert, cases, command):
    start = [command, *{"translate": [run], "lrp": [run], "similarity": ["--encoder", bert]}.get(command, [])]
    shutil.copy(cases / "plain.en", "table.parquet")
    Path("link").symlink_to("table.parquet")
    nmtkit.refuses(*start, "table.parquet", "-o", "link", saying="both an input and the output")
    nmtkit.refuses(*start, "table.parquet", "-o", "out", saying=["table.parquet is not a Parquet table", "text"])
    pq.write_table(pa.table({"sentence": ["a"]}), "table.parquet")
    nmtkit.refuses(*start, "table.parquet", "-o", "out", saying=["has the columns sentence", "Expected"])


def test_a_file_redirected_to_stdin_is_an_input_too(shell, cases):
    shutil.copy(cases / "plain.en", "mine")
    assert b"both an input and the output" in shell("nmtkit perturb --kind case -o mine < mine").stderr


def test_a_format_that_is_only_read_is_never_faked(nmtkit, cases):
    nmtkit.refuses("perturb", cases / "plain.en", "-o", "out.xlsx", saying=["not written", ".tsv"])


def test_no_command_s_help_or_usage_error_loads_a_heavy_library(shell):
    script = """
import sys, typer
from nmtkit.cli.main import app
for name in typer.main.get_command(app).commands:
    for option, status in (("--help", 0), ("--no-such-option", 2)):
        try:
            app([name, option])
        except SystemExit as end:
            assert end.code == status
print(sorted({"torch", "transformers", "pyarrow", "numpy", "langcodes", "typer"} & set(sys.modules)))
"""
    assert shell("python -", input=script.encode()).stdout.endswith(b"['typer']\n")


def test_text_is_utf8_under_the_c_locale(shell, cases):
    copy = "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0 nmtkit perturb --kind misspell --probability 0"
    assert shell(f"{copy} < {cases}/keep.gu").stdout == (cases / "keep.gu").read_bytes()
    refused = shell(f"{copy} < {cases}/latin1.fr")
    assert (refused.returncode, refused.stdout, refused.stderr.count(b"\n")) == (1, b"", 1)


def test_a_terminal_gets_a_readable_view_and_never_parquet(environment):
    Path("a").write_text("a [sic] :dog: b\n")
    screen, terminal = pty.openpty()
    command = ["nmtkit", "perturb", "--source", "a", "--reference", "a", "--probability", "0"]
    assert subprocess.run(command, stdout=terminal, env=environment | {"COLUMNS": "120"}).returncode == 0
    assert b"a [sic] :dog: b" in os.read(screen, 1 << 16)
    assert subprocess.run([*command, "--format", "parquet"], stdout=terminal, env=environment).returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "translate --beam x run",
        "preprocess {corpus} --langs en,fr -o data",
        "perturb {corpus}/test.en --kind case",
        "score --hypothesis {corpus}/test.en --reference {corpus}/test.en",
        "robustness --hypothesis {corpus}/test.en --perturbed case={corpus}/test.en",
    ],
)
def test_help_usage_errors_and_string_work_load_no_torch(shell, corpus, arguments):
    done = shell(f"python -X importtime -m nmtkit {arguments.format(corpus=corpus)}")
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == (2 if "--beam" in arguments else 0)
    assert "typer" in imported
    assert not imported & {"torch", "transformers"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("perturb a --kind case >&-", "stdout: it is closed."),
        ("score --hypothesis a --reference a >/dev/full", "stdout: No space left on device."),
        ("perturb a --format parquet >/dev/full", "stdout: No space left on device."),
        ("perturb a --kind case -o /dev/full", "/dev/full: No space left on device."),
        ("--help >/dev/full", "stdout: No space left on device."),
        ("--version >&-", "stdout: it is closed."),
        ("score <&-", "stdin is closed. Name an input file."),
    ],
)
def test_a_closed_or_full_stream_is_named(shell, command, message):
    Path("a").write_text("A dog runs.\n")
    done = shell(f"nmtkit {command}")
    assert (done.returncode, done.stderr.decode().splitlines()[-1]) == (1, f"error: {message}")
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("ending", ["-o out <&- >&- 2>&-", "2>&- >out"])
def test_a_closed_stream_that_is_not_needed_does_no_harm(shell, ending):
    Path("a").write_text("A dog runs.\n")
    assert shell(f"nmtkit perturb a --kind case --probability 0 {ending}").returncode == 0
    assert Path("out").read_text() == "A dog runs.\n"


def test_a_broken_pipe_is_quiet_without_sigpipe(nmtkit, monkeypatch):
    monkeypatch.delattr(signal, "SIGPIPE")
    monkeypatch.setattr("nmtkit.cli.inputs.write_lines", mock.Mock(side_effect=BrokenPipeError))
    outcome = nmtkit.attempt("perturb", "--kind", "case", stdin="a")
    assert (outcome.status, outcome.err) == (141, "")
