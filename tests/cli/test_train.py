import json
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import filelock
import pytest

from nmtkit.training.data.batches import Prediction
from nmtkit.training.optim.optimizer import Optimizer


def records(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def weights(run, step):
    return Path(run, f"checkpoints/step-{step}/model.safetensors").read_bytes()


def bleu(nmtkit, run, data):
    table = nmtkit("translate", run, data / "test.parquet").out
    return [row["bleu"] for row in nmtkit("score", "--format", "json", stdin=table).json]


def test_supervised_training_learns_the_toy_language(nmtkit, run, data):
    assert min(bleu(nmtkit, run, data)) > 70
    assert json.loads((run / "result.json").read_text())["target_tokens"] > 600 * 64 * 8


def test_unsupervised_training_learns_it_from_monolingual_text_alone(nmtkit, corpus, data, learner):
    mono = [word for x in ("en", "fr") for word in ("--mono", f"{x}={corpus}/mono.{x}")]
    nmtkit("preprocess", *mono, "--langs", "en,fr", "-o", "mono")
    nmtkit("train", "mono", "--steps", 600, *learner, "-o", "run")
    assert min(bleu(nmtkit, "run", data)) > 30
    assert [record for record in records("run") if record["best"]][-1]["round_trip_bleu_en"] > 30


def test_a_larger_steps_carries_a_finished_run_on(nmtkit, data, micro):
    command = "train", data, *micro, "--set", "back_translation.warm_start=0.5", "-o", "run", "--steps"
    nmtkit(*command, 40)
    before, first = records("run"), weights("run", 40)
    said = nmtkit(*command, 80).err
    assert "Resuming at step 40" in said and "warm start has only 20" in said
    assert records("run")[: len(before)] == before and weights("run", 40) == first
    assert records("run")[-1]["step"] == 80 and records("run")[-1]["loss"] < before[-1]["loss"]
    assert "finished already" in nmtkit(*command, 80).err
    nmtkit.refuses(*command, 60, saying="steps was 80, now 60")
    nmtkit.refuses(*command, 90, "--seed", 2, saying="seed was 1, now 2")


def test_a_run_that_ends_still_improving_says_so(nmtkit, data, micro):
    command = "pretrain-lm", data, *micro, "--steps", 32, "--overwrite", "-o", "run"
    assert "still improving. To carry it on, run the same command with --steps 64" in nmtkit(*command).err
    assert "still improving" not in nmtkit(*command, "--set", "optimizer.rate=1e-9").err


def test_a_language_model_learns_and_starts_a_translation_model(nmtkit, language_model, data):
    history = records(language_model)
    assert history[-1]["perplexity_fr"] < history[0]["perplexity_fr"] / 5
    nmtkit("train", data, "--method", "supervised", "--init", language_model, "--steps", 2, "-o", "run")
    assert tomllib.loads(Path("run/config.toml").read_text())["model"]["width"] == 32
    assert records("run")[0]["loss"] < history[0]["loss"] - 1
    nmtkit.refuses("train", data, "--init", language_model, "--arch", "small", "-o", "other", saying="--init fixes")


@pytest.mark.parametrize(
    "command",
    [
        ("pretrain-lm",),
        ("train", "--method", "joint"),
        ("train", "--config", "paper-a", "--arch", "tiny", "--set", "batch.tokens=200"),
    ],
    ids=["mlm", "joint", "paper-a"],
)
def test_a_resumed_run_equals_an_unbroken_one(nmtkit, data, micro, monkeypatch, command):
    arguments = *command, data, "--steps", 60, *micro, "--set", "batch.ahead=8", "--device", "cpu", "-o"
    nmtkit(*arguments, "unbroken")
    update, updates = Optimizer.update, []

    def eventful(*given):
        updates.append(update(*given))
        if len(updates) in (5, 44):
            signal.raise_signal(signal.SIGINT)
        if len(updates) == 29:
            raise OSError("a crash, with no chance to save")

    monkeypatch.setattr(Optimizer, "update", eventful)
    outcomes = [nmtkit.attempt(*arguments, "broken") for _ in range(4)]
    assert [outcome.status for outcome in outcomes] == [130, 1, 130, 0]
    assert len(updates) == 60 + 13  # only those since the last checkpoint were made again
    assert weights("broken", 60) == weights("unbroken", 60)
    assert [r | {"seconds": 0} for r in records("broken")] == [r | {"seconds": 0} for r in records("unbroken")]


def test_sigterm_saves_a_run_that_resumes(nmtkit, data, micro, environment):
    arguments = ["train", str(data), "--method", "supervised", "--steps", "400", *micro, "-o", "run"]
    with subprocess.Popen(["nmtkit", *arguments], env=environment, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step"))
        process.terminate()
        assert "Run the same command to resume" in process.stderr.read()
    assert process.returncode == 143
    assert "Resuming at step" in nmtkit(*arguments).err


def test_unsupervised_training_never_reads_the_pairs(nmtkit, data, micro):
    shutil.copytree(data, "without")
    for path in (Path("without/train.parquet"), *Path("without/tokens").glob("train.*")):
        path.unlink()
    for folder, run in ((data, "a"), ("without", "b")):
        nmtkit("train", folder, "--method", "unsupervised", "--steps", 30, *micro, "--device", "cpu", "-o", run)
    assert weights("a", 30) == weights("b", 30)
    nmtkit.refuses("train", "without", "--method", "joint", "-o", "c", saying="no parallel text")


def test_a_run_is_neither_overwritten_nor_changed_unasked(nmtkit, data, micro):
    arguments = "train", data, "--method", "supervised", "--steps", 4, *micro, "-o", "run"
    nmtkit(*arguments)
    first = weights("run", 4)
    assert "finished already" in nmtkit(*arguments).err
    nmtkit.refuses(*arguments, "--seed", 2, "--set", "noise.drop=0.2", saying=["seed was 1, now 2", "noise.drop"])
    with filelock.FileLock("run/.lock"):
        nmtkit.refuses(*arguments, "--overwrite", saying="Another process")
    assert weights("run", 4) == first
    nmtkit("train", data, "--config", "run/config.toml", "--device", "cpu", "-o", "again")
    assert settings("again") | {"inputs": None} == settings("run") | {"inputs": None}
    nmtkit(*arguments, "--seed", 2, "--overwrite")
    assert weights("run", 4) != first
    assert "finished already" in nmtkit(*arguments, "--seed", 2, "--overwrite-changed").err
    assert "Training supervised" in nmtkit(*arguments, "--overwrite-changed").err


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--set", "optimiser.rate=1"], "unknown field `optimiser`"),
        (["--set", "model.dropout=2"], "model.dropout"),
        (["--set", "model.heads=3"], "multiple of heads"),
        (["--set", "model=3"], "model"),
        (["--set", "steps"], "KEY=VALUE"),
        (["--set", "batch.longest=1"], "batch.longest"),
        (["--pairs", "9999"], "at most 2000"),
        (["--method", "unsupervised", "--pairs", "5"], "--method joint"),
        (["--config", "paper-z"], "paper-a"),
        (["--init", "nowhere"], "nowhere does not exist"),
        (["--lexicon", "nowhere"], "nowhere: No such file"),
        (["--device", "cuda:99"], "--device cpu"),
    ],
)
def test_impossible_options_are_refused_before_anything_is_written(nmtkit, data, options, saying):
    nmtkit.refuses("train", data, *options, "-o", "run", saying=saying)


def test_missing_data_another_vocabulary_and_an_unwritable_output_are_refused(nmtkit, corpus, data, run):
    nmtkit.refuses("train", corpus, "-o", "run", saying="nmtkit preprocess")
    Path("file").touch()
    nmtkit.refuses("train", data, "-o", "file/run", saying="Cannot write")
    size = json.loads((data / "manifest.json").read_text())["pieces"]
    nmtkit("preprocess", "--train", corpus / "train", "--langs", "en,fr", "--vocab-size", size, "-o", "other")
    assert json.loads(Path("other/manifest.json").read_text())["pieces"] == size
    nmtkit.refuses("train", "other", "--init", run, "-o", "run", saying="different vocabularies")
    nmtkit.refuses("train", "other", "--method", "joint", "-o", "run", saying="--unpair")


def test_training_stops_early_keeping_the_best_and_the_last(nmtkit, data, micro):
    settings = "--set", "validation.interval=25", "--set", "validation.patience=50", "--set", "optimizer.warmup=20"
    nmtkit("train", data, "--method", "supervised", "--pairs", 8, "--steps", 100_000, *micro, *settings, "-o", "run")
    result = json.loads(Path("run/result.json").read_text())
    assert result["stopped_early"]
    assert result["best"]["score"] == max(record["score"] for record in records("run"))
    assert 50 <= result["steps"] - result["best"]["step"] < 75
    early = {2**power for power in range(4, 14) if 2**power < result["steps"]}
    kept = {int(path.name.removeprefix("step-")) for path in Path("run/checkpoints").iterdir()}
    assert kept == early | {result["steps"], result["best"]["step"]}


def test_a_loss_that_stays_non_finite_stops_training_and_spoils_no_checkpoint(nmtkit, data, micro, monkeypatch):
    loss, calls = Prediction.loss, iter(range(100))
    monkeypatch.setattr(Prediction, "loss", lambda *given: loss(*given) * (1 if next(calls) < 18 else float("nan")))
    outcome = nmtkit.attempt("train", data, "--method", "supervised", "--steps", 60, *micro, "-o", "run")
    assert (outcome.status, "no longer finite" in outcome.err) == (1, True)
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-16"]


def test_text_settings_are_repeated_at_translation(nmtkit, corpus, learner):
    nmtkit("preprocess", corpus, "--langs", "en,fr", "--moses", "--lowercase", "-o", "data")
    nmtkit("train", "data", "--method", "supervised", "--steps", 400, *learner, "-o", "run")
    assert nmtkit("translate", "run", "--to", "fr", stdin="THE STUDENT READS THE BOOK.").lines == [
        "l'étudiant lit le livre."
    ]


def settings(run):
    return tomllib.loads(Path(run, "config.toml").read_text())


def test_only_what_the_user_changed_counts_as_a_change(nmtkit, data, micro, monkeypatch):
    command = "train", data, "--method", "supervised", "--steps", 2, *micro, "-o", "run"
    nmtkit(*command, "--set", "optimizer.clip=2")
    monkeypatch.setattr("nmtkit.training.settings.defaults._rate", lambda given, kind: 0.25)  # as an upgrade might
    assert "finished already" in nmtkit(*command, "--set", "optimizer.clip=2.0", "--overwrite-changed").err
    refusal = nmtkit.refuses(*command, saying="optimizer.clip was 2.0, now 1.0")
    assert "rate" not in refusal.err
    nmtkit(*command, "--overwrite-changed")
    assert settings("run")["optimizer"]["rate"] == 0.25


def test_fine_tuning_never_ends_worse_than_its_start(nmtkit, data, run):
    ruinous = "--set", "optimizer.rate=1", "--set", "validation.sentences=20"
    nmtkit("train", data, "--method", "supervised", "--init", run, "--steps", 4, *ruinous, "-o", "tuned")
    start, end = records("tuned")
    assert (start["step"], start["best"], end["best"]) == (0, True, False)
    assert bleu(nmtkit, "tuned", data) == bleu(nmtkit, run, data)
    curves = nmtkit("translate", "tuned", data / "test.parquet", "--checkpoints", "all", "--limit", 3, "--beam", 1).out
    nmtkit("report", "-o", "report.html", stdin=nmtkit("score", "-o", "-", stdin=curves).out)


def test_a_regional_variant_translates_and_is_refused_for_training_with_a_cure_that_works(nmtkit, corpus, data, run):
    Path("corpus").mkdir()
    for split in "train", "test":
        shutil.copy(corpus / f"{split}.en", "corpus")
        shutil.copy(corpus / f"{split}.fr", f"corpus/{split}.fr-CA")
    nmtkit.refuses("preprocess", "corpus", "--langs", "en,fr-CA", "--vocab", run, "-o", "a", saying="--langs en,fr;")
    nmtkit("preprocess", "corpus", "--langs", "en,fr", "--vocab", run, "-o", "a")
    nmtkit("preprocess", "corpus", "--langs", "en,fr-CA", "-o", "regional")
    assert bleu(nmtkit, run, Path("regional")) == bleu(nmtkit, run, data)


def test_what_will_spoil_a_run_is_said_before_the_first_update(nmtkit, corpus, data, micro):
    def said(folder, *options):
        return nmtkit("train", folder, *micro, "--steps", 2, *options, "--overwrite", "-o", "run").err.split("step ")[0]

    assert "warm start has only 1 update" in said(data, "--method", "unsupervised")
    assert "never reaches" in said(data, "--method", "supervised", "--set", "optimizer.warmup=9")
    assert "warning" not in said(data, "--method", "supervised")
    nmtkit(
        "preprocess",
        "--train",
        corpus / "valid",
        "--langs",
        "en,fr",
        "--vocab-type",
        "word",
        "--vocab-size",
        5,
        "-o",
        "few",
    )
    assert "of the fr tokens are unknown" in said("few")
