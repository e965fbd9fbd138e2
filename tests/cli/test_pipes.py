import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from nmtkit.decoding.translator import Translator


def test_one_pipe_gives_what_files_give(shell, nmtkit, run, data):
    piped = shell(f"nmtkit robustness --format json <(nmtkit perturb {data}/test.parquet | nmtkit translate {run})")
    nmtkit("perturb", data / "test.parquet", "-o", "noisy.parquet")
    nmtkit("translate", run, "noisy.parquet", "-o", "translated.parquet")
    assert json.loads(piped.stdout) == nmtkit("robustness", "translated.parquet", "--format", "json").json


def test_head_ends_a_pipe_quietly(shell, corpus):
    done = shell(f"nmtkit perturb {corpus}/mono.en --kind case | head -1")
    assert (len(done.stdout.splitlines()), done.stderr) == (1, b"")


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
        "train --help",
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
