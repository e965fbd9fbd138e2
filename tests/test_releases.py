"""What each release wrote still opens, whole. The folders in `releases/` are never made again."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch

from nmtkit import api
from nmtkit.models import checkpoint
from nmtkit.text.vocabulary import Vocabulary

# The options that began the unfinished run. The finished one is the same run, unbroken.
SETTINGS = "layers=1", "width=16", "heads=2", "feed_forward=32", "positions=96"
OPTIONS = [word for setting in SETTINGS for word in ("--set", f"model.{setting}")]
OPTIONS += ["--set", "batch.sentences=16", "--set", "validation.sentences=20", "--steps", 48, "--precision", "float32"]


@pytest.fixture(autouse=True, params=["0.1"])
def _release(request, _in_scratch_folder):
    shutil.copytree(Path(__file__).parent / "releases" / request.param, ".", dirs_exist_ok=True)


def clean(rows, column):
    return [row[column] for row in rows if row.get("perturbation", "none") == "none"]


@pytest.mark.parametrize(("run", "table"), [("finished", "table.parquet"), ("lstm", "lstm.parquet")])
def test_a_model_gives_the_probabilities_that_it_gave(nmtkit, run, table):
    options = "--limit", 6, "--beam", 1, "--score-references", "--precision", "float32"
    now, then = nmtkit("translate", run, "data/test.parquet", *options).rows, pq.read_table(table).to_pylist()
    assert clean(now, "reference_log_prob") == pytest.approx(clean(then, "reference_log_prob"), rel=1e-4)


def test_an_unfinished_run_resumes_from_its_own_settings_to_where_the_unbroken_one_came(nmtkit, monkeypatch):
    monkeypatch.setattr("nmtkit.training.settings.defaults._rate", lambda given, kind: 0.5)  # as an upgrade might
    assert "Resuming at step 16" in nmtkit("train", "data", *OPTIONS, "--overwrite-changed", "-o", "unfinished").err
    ours, theirs = (
        json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1]) for run in ("unfinished", "finished")
    )
    assert ours["target_tokens"] == theirs["target_tokens"]
    assert ours["loss"] == pytest.approx(theirs["loss"], abs=0.03)  # dropout and rounding follow the processor


def test_a_finished_run_is_left_alone_or_carried_on_and_a_real_change_is_named(nmtkit):
    assert "finished already" in nmtkit("train", "data", *OPTIONS, "--overwrite-changed", "-o", "finished").err
    longer = [64 if word == 48 else word for word in OPTIONS]
    assert "Resuming at step 48" in nmtkit("train", "data", *longer, "-o", "finished").err
    nmtkit.refuses("train", "data", *OPTIONS, "--seed", 2, "-o", "unfinished", saying="seed was 1, now 2")


@pytest.mark.parametrize("parent", ["finished", "lstm", "lm"])
def test_the_data_folder_trains_on_from_each_model(nmtkit, parent):
    nmtkit(
        "train",
        "data",
        "--method",
        "supervised",
        "--init",
        parent,
        "--steps",
        1,
        "--set",
        "validation.sentences=2",
        "-o",
        "child",
    )
    (child,), (found,) = checkpoint.find(Path("child"), "last"), checkpoint.find(Path(parent))
    ours, theirs = (safetensors.torch.load_file(x.folder / checkpoint.WEIGHTS_FILE) for x in (child, found))
    torch.testing.assert_close({name: ours[name] for name in theirs}, theirs, atol=0.02, rtol=0)
    assert Vocabulary.load(Path("data")).fingerprint == found.metadata.vocabulary


def test_the_table_gives_a_report_and_each_analysis_gives_its_columns_again():
    then = api.read("table.parquet")
    api.report("table.parquet", "report.html")
    assert all(
        part in Path("report.html").read_text() for part in ("Word alignment", "Relevance at step", "words:nmtkit")
    )
    for now, columns in [
        (api.score(then), ["bleu_counts", "chrf_counts", "ter_counts"]),
        (api.robustness(then), ["consistency_counts"]),
        (api.reorder(then, aligner="aligner", only_clean=True), ["aligner", "links_source", "links_reference"]),
    ]:
        assert now.rows.select(columns).to_pylist() == then.select(columns).to_pylist()
        assert set(then.column_names) <= set(now.rows.column_names)
    for now, column in [
        (api.similarity(then, encoder="lm", only_clean=True, precision="float32"), "rmss_source"),
        (api.lrp("finished", then, limit=3, only_clean=True), "source_contribution"),
    ]:
        assert now.rows[column].to_pylist() == pytest.approx(then[column].to_pylist(), abs=1e-3)


def test_a_released_table_joins_a_new_one(nmtkit):
    nmtkit("score", "lstm.parquet", "-o", "new.parquet")
    nmtkit("report", "table.parquet", "new.parquet", "--baseline", "lstm", "-o", "report.html")
    assert "chrF++" in Path("report.html").read_text()
