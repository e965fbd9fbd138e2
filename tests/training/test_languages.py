"""One model for several languages, from uneven text."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from nmtkit import api
from nmtkit.models.network import Network
from nmtkit.training.data.streams import Streams
from nmtkit.training.objectives.base import Setup
from nmtkit.training.settings.plan import Plan, Request

NETWORK = {"model.layers": 2, "model.width": 64, "model.feed_forward": 128, "validation.sentences": 10}
QUICK = NETWORK | {"batch.sentences": 48, "optimizer.rate": 8e-3}


@pytest.fixture(scope="module")
def three(nmtkit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three") / "corpus"
    nmtkit("corpus", "toy", "--langs", "en,fr,fx", "--pairs", 1500, "--mono", 3000, "--held-out", 60, "-o", folder)
    return folder


def prepared(corpus, *without, langs="en,fr,fx"):
    shutil.copytree(corpus, "corpus")
    for path in (path for pattern in without for path in Path("corpus").glob(pattern)):
        path.unlink()
    api.preprocess("corpus", langs=langs, output="data")
    return Path("data")


def scores(run, measure="bleu"):
    rows = api.score(api.load(run).translate_table("data/test.parquet", beam=1)).summary.to_pylist()
    return {f"{row['source_lang']}-{row['target_lang']}": row[measure] for row in rows}


def test_one_model_learns_every_direction_at_the_default_batch_and_rate(three):
    run = api.train(prepared(three, "mono.*"), "run", steps=200, set=NETWORK)
    found = scores(run)
    assert len(found) == 6 and min(found.values()) > 15, found
    assert {f"bleu_{direction}" for direction in found} < set(run.history.column_names)


def test_a_language_with_no_pairs_is_learnt(three, capsys):
    run = api.train(prepared(three, "*fx*/train.*", "mono.en", "mono.fr"), "run", steps=400, set=QUICK)
    assert "monolingual sentences: denoising fx; back-translation en-fx, fr-fx\n" in capsys.readouterr().err
    found = scores(run)
    assert min(found["en-fx"], found["fx-en"]) > 40, found


def test_monolingual_text_on_one_side_lifts_translation_into_it(corpus):
    data = prepared(corpus, "mono.en", langs="en,fr")
    alone = api.train(data, "alone", method="supervised", pairs=100, steps=250, set=QUICK)
    helped = api.train(data, "helped", pairs=100, steps=400, set=QUICK)
    assert scores(helped)["en-fr"] > scores(alone)["en-fr"] + 10


def test_directions_are_sampled_by_temperature(three):
    data = prepared(three, "mono.*", "fr-fx/train.*")
    for language in "en", "fx":
        path = Path(f"corpus/en-fx/train.{language}")
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:47]))
    api.preprocess("corpus", langs="en,fr,fx", output=data)
    plan = Plan(Request(data=data, output=Path("run")))
    sampler = plan.method.sampler(
        Setup(plan.config, plan.texts, Network(plan.config.model, 1, 1), plan.data.vocabulary)
    )
    targets = np.concatenate(
        [x.languages[:, 1] for x in sampler.batches(Streams(1, {}), 0, 32, np.random.default_rng(0))]
    )
    sizes = [len(plan.texts.parallel["en", language]) for language in ("fr", "fx")]
    assert (targets == 1).sum() / (targets == 2).sum() == pytest.approx((sizes[0] / sizes[1]) ** (1 / 5), rel=0.01)


def test_it_says_what_each_text_is_for_and_why_any_is_unused(nmtkit, three, micro):
    said = nmtkit("train", prepared(three), "--to", "fr", "--pairs", 500, "--steps", 1, *micro, "-o", "run").err
    assert "  en-fr, 500 of 1,500 pairs: translation en-fr\n" in said
    assert "  en-fx, 1,500 pairs: unused, as --to fr does not need it\n" in said
    assert "  fr, 3,000 monolingual sentences: unused, as supervised training does not read such text" in said
    assert re.search(r"\n +fx-fr: \w.* -> ", said)
    directions = json.loads(Path("run/checkpoints/step-1/config.json").read_text())["directions"]
    assert directions == [["en", "fr"], ["fx", "fr"]]


@pytest.mark.parametrize(
    "command",
    [
        ["pretrain-lm", "--objective", "tlm"],
        ["pretrain-lm", "--objective", "clm"],
        ["train", "--method", "unsupervised", "--config", "paper-b", "--set", "batch.ahead=2"],
    ],
)
def test_other_methods_take_three_languages(nmtkit, three, micro, command):
    nmtkit(command[0], prepared(three, "fr-fx/*"), *command[1:], "--steps", 8, *micro, "-o", "run")
    names = json.loads(Path("run/result.json").read_text())["best"].keys()
    assert "perplexity_fx" in names or {"bleu_fx-en", "round_trip_bleu_fr-fx"} < names


def test_a_word_list_teaches_a_supervised_model_words_that_its_pairs_lack(three):
    data = prepared(three, "mono.*", "fr-fx/*")
    words = {"zebra": "zèbre", "walrus": "morse", "otter": "loutre", "badger": "blaireau"}
    Path("bare.tsv").write_text("".join(f"{b}\t{a}\n" for a, b in words.items()) * 100, encoding="utf-8")
    with pytest.raises(api.InputError, match="Head its columns with two of en, fr, fx"):
        api.train(data, "run", lexicon="bare.tsv")
    Path("words.tsv").write_text(
        "fr\ten\nchien\tdog\n" + Path("bare.tsv").read_text(encoding="utf-8"), encoding="utf-8"
    )
    run = api.train(data, "run", target_lang="fr", lexicon="words.tsv", steps=200, set=QUICK)
    assert api.load(run, checkpoints="last").translate(list(words), source_lang="en", target_lang="fr") == list(
        words.values()
    )
