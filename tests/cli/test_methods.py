"""The LSTM and the methods that came with it, through the commands."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from nmtkit.corpus.folder import DataFolder

LSTM = "--arch", "lstm", "--set", "model.width=64", "--set", "batch.sentences=32", "--set", "optimizer.rate=1e-2"
LSTM += "--set", "validation.sentences=50"


def records(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def lstm(nmtkit, data):
    nmtkit("train", data, "--method", "supervised", "--steps", 300, *LSTM, "-o", data.parent / "lstm")
    return data.parent / "lstm"


@pytest.fixture(scope="module")
def clm(nmtkit, data):
    nmtkit("pretrain-lm", data, "--objective", "clm", "--steps", 60, *LSTM, "-o", data.parent / "clm")
    return data.parent / "clm"


def test_an_lstm_learns_the_toy_language_and_every_analysis_works_on_it(nmtkit, data, lstm):
    table = nmtkit(
        "translate", lstm, "--score-references", "--limit", 30, stdin=nmtkit("perturb", data / "test.parquet").out
    ).out
    steps = ["score"], ["robustness"], ["reorder"], ["similarity", "--encoder", lstm], ["lrp", lstm, "--limit", 3]
    found = {}
    for step in steps:
        found |= nmtkit(*step, "--format", "json", "-o", f"{step[0]}.parquet", stdin=table).json[0]
        table = Path(f"{step[0]}.parquet").read_bytes()
    assert records(lstm)[-1]["score"] > 50
    assert all(0 < found[name] < 2 for name in ("frs_source", "rmss_reference", "source_contribution"))
    nmtkit("report", "-o", "report.html", stdin=table)


def test_a_left_to_right_model_learns_and_is_no_translator_or_encoder(nmtkit, data, clm):
    assert records(clm)[-1]["perplexity_en"] < records(clm)[0]["perplexity_en"] / 2
    nmtkit.refuses("translate", clm, "--to", "fr", stdin="A cat.", saying="language model")
    nmtkit.refuses("pretrain-lm", data, "--arch", "lstm", "-o", "run", saying="--objective clm")


def test_round_tripping_logs_both_rewards_and_needs_its_language_model(nmtkit, data, lstm, clm, language_model):
    arguments = "train", data, "--method", "round-trip", "--pairs", 100, "--init", lstm, "--steps", 8, *LSTM[4:]
    nmtkit.refuses(*arguments, "-o", "run", saying="--objective clm")
    nmtkit.refuses(*arguments, "--lm", language_model, "-o", "run", saying="--objective clm")
    nmtkit(*arguments, "--lm", clm, "-o", "run")
    _, record = records("run")
    assert record["lm_reward"] < record["reconstruction_reward"] < 0


@pytest.mark.parametrize("arch", ["lstm", "tiny"])
def test_fixed_vectors_do_not_move_until_they_are_freed(nmtkit, data, micro, arch):
    vocabulary, rng = DataFolder(data).vocabulary, np.random.default_rng(0)
    some, given = range(len(vocabulary) - 200, len(vocabulary)), rng.normal(size=(2, 200, 32))
    for language, table in zip(("en", "fr"), given, strict=True):
        rows = (" ".join([piece, *map(str, row)]) for piece, row in zip(vocabulary.pieces(some), table, strict=True))
        Path(f"words.{language}.vec").write_text("\n".join(["200 32", *rows]), encoding="utf-8")
    nmtkit(
        "train", data, "--method", "denoise", "--arch", arch, *micro, "--vectors", "words", "--steps", 64,
        "--set", "denoising.replace=0", "--set", "vectors.freedom=[[0.5,0],[1,1]]", "-o", "run",
    )  # fmt: skip
    early, half, end = (
        load_file(f"run/checkpoints/step-{step}/model.safetensors")["vectors"].view(2, -1, 32) for step in (16, 32, 64)
    )
    torch.testing.assert_close(early[:, -200:], torch.nn.functional.normalize(torch.tensor(given).float(), dim=2))
    assert torch.equal(early[:, -200:], half[:, -200:])
    assert not torch.equal(early[:, :4], half[:, :4])  # special tokens are learnt
    assert not torch.equal(half[:, -200:], end[:, -200:])


def test_paper_b_trains_on_truecased_words(nmtkit, corpus):
    nmtkit(
        "preprocess", corpus, "--langs", "en,fr", "--truecase", "--vocab-type", "word", "--vocab-size", 80, "-o", "data"
    )
    small = "--set", "model.width=16", "--set", "validation.sentences=5", "--steps", 8
    nmtkit("train", "data", "--method", "unsupervised", "--config", "paper-b", *small, "-o", "run")
    assert tomllib.loads(Path("run/config.toml").read_text())["optimizer"]["kind"] == "sgd"
    assert not Path("run/lexicon.tsv").exists()


def test_pairs_side_by_side_train_a_language_model_that_logs_to_tensorboard(nmtkit, data, micro):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    nmtkit("pretrain-lm", data, "--objective", "tlm", "--steps", 48, *micro, "--tensorboard", "-o", "lm")
    logged = EventAccumulator("lm/tensorboard").Reload().Scalars("loss")
    assert {event.step: event.value for event in logged} == pytest.approx({r["step"]: r["loss"] for r in records("lm")})
    assert logged[-1].value < logged[0].value


def test_fine_tuning_keeps_what_the_model_knew_and_can_take_one_direction(nmtkit, data, run):
    few = "--steps", 8, "--set", "validation.sentences=50"
    nmtkit("train", data, "--init", run, *few, "-o", "joint")
    assert records("joint")[0]["score"] > 60
    nmtkit("train", data, "--init", run, "--to", "fr", *few, "-o", "one")
    assert [name for name in records("one")[0] if name.startswith("bleu")] == ["bleu_en-fr"]
    assert "not trained to translate fr-en" in nmtkit("translate", "one", "--to", "en", stdin="Le chat.").err
    said = nmtkit("train", data, "--init", "one", "--method", "joint", *few, "-o", "other").err
    assert "back-translation en-fr\n" in said and "unused, as --to fr does not need it" in said
    assert [name for name in records("other")[0] if name.startswith("bleu")] == ["bleu_en-fr"]
