import re
import runpy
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


def test_the_benchmarks_run(corpus, bert, monkeypatch, capsys):
    files = f"{corpus}/test.en {corpus}/test.fr"
    for script, arguments, saying in [
        ("speed", f"{corpus} --arch tiny --jobs greedy --sentences 4 --rounds 1", "| greedy, `tiny` |"),
        ("analyses", f"ter {files}", "sacreBLEU"),
        ("analyses", f"fast-align {files} --program true", "100 pairs"),
        ("analyses", f"similarity {files} --encoder {bert} --sentences 5", "'plain'"),
        ("analyses", "lrp --arch tiny --sentences 1 --tokens 4", "AttnLRP"),
    ]:
        monkeypatch.setattr("sys.argv", [script, *arguments.split()])
        runpy.run_path(str(ROOT / f"recipes/benchmarks/{script}.py"), run_name="__main__")
        assert saying in capsys.readouterr().out
