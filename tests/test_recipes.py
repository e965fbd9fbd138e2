import re
from pathlib import Path

import pytest

from nmtkit.corpus.downloads import names

ROOT = Path(__file__).parent.parent
MAKE = f"make --no-print-directory -f {ROOT}/recipes/supervision/Makefile"


def commands(done):
    assert done.returncode == 0, done.stderr.decode()
    return re.findall(r"nmtkit ([\w-]+)", done.stdout.decode())


def test_the_study_runs_in_parallel_and_redoes_only_what_changed(shell, micro):
    settings = " ".join(micro)
    study = (
        f"OMP_NUM_THREADS=1 {MAKE} -j2 SIZE=toy OUT=out SYSTEMS='supervised-200 from-scratch' NETWORK='{settings}' "
        f"LM='--steps 4 {settings}' TRAIN='--steps 20' SEARCH='--beam 1' CURVE_SEARCH='--limit 4' EXPLAINED='--limit 2'"
    )
    done = shell(study)
    assert commands(done).count("train") == 2
    assert done.stdout.decode().endswith("The report is out/report.html\n")
    assert "from-scratch" in Path("out/report.html").read_text()
    assert commands(shell(study)) == []
    assert commands(shell(f"{study} LM='--steps 5 {settings}' runs")) == ["pretrain-lm", "train"]


@pytest.mark.parametrize(
    ("size", "langs", "runs"), [("desk", "en,fr", 7), ("paper", "en,fr", 14), ("paper", "kk,en", 6)]
)
def test_each_size_plans_its_runs(shell, corpus, size, langs, runs):
    assert commands(shell(f"{MAKE} -n SIZE={size} CORPUS={corpus} LANGS={langs}")).count("train") == runs


def test_the_paper_size_downloads_what_it_can_and_asks_for_the_rest(shell, corpus):
    def plan(variables):
        done = shell(f"{MAKE} -n SIZE=paper {variables}")
        return (done.stdout + done.stderr).decode()

    for variables, pair in [("LANGS=en,fr", ("en", "fr")), (f"LANGS=en,kk PAIRS={corpus}", ("en", "kk"))]:
        (sources,) = re.findall(r"nmtkit corpus (.*) --langs", planned := plan(variables))
        assert "valid" in [names.parse(source, pair).split for source in sources.split()]
        assert "--unpair" not in planned
    assert f"--train {corpus}/train" in planned
    assert "Give PAIRS=DIR, a folder that holds them as train.en and train.gu" in plan("LANGS=en,gu")
    assert "CORPUS=DIR" in plan("LANGS=en,de")
    assert "nmtkit corpus" not in plan(f"CORPUS={corpus}")
    assert "--unpair" in plan("SOURCES=multi30k")


def test_the_round_trip_study_downloads_pairs_and_text_in_each_language(shell):
    make = f"{MAKE.replace('supervision', 'round-trip')} -n SIZE=paper"
    (sources,) = re.findall(r"nmtkit corpus (.*) --langs", shell(f"{make} LANGS=tr,es").stdout.decode())
    requests = [names.parse(source, ("es", "tr")) for source in sources.split()]
    assert [request.wanted for request in requests if request.split == "mono"] == [("es",), ("tr",)]
    assert b"CORPUS=DIR" in shell(f"{make} LANGS=en,fr").stderr


def test_the_round_trip_study_gives_a_table_for_each_direction(shell):
    smaller = "--set model.width=16 --set batch.sentences=4 --set validation.sentences=2 --set search.beam=1"
    study = f"OMP_NUM_THREADS=1 {MAKE.replace('supervision', 'round-trip')} -j2 SIZE=toy STEPS=4 SMALLER='{smaller}'"
    study += " SOURCES='toy --mono 300 --pairs 100 --held-out 9' VECTORS='--width 16'"
    assert commands(shell(f"{study} -n")).count("train") == 7
    done = shell(f"{study} SYSTEMS='baseline denoising round-trip'")
    assert commands(done).count("train") == 3
    rows = re.findall(r"(?m)^\| ([\w-]+) \| \d", done.stdout.decode())
    assert rows == ["baseline", "denoising", "round-trip", "copy"] * 2
