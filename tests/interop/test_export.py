"""`convert` on our own models: averaging, and CTranslate2 held to its own scores."""

import json
from itertools import permutations
from pathlib import Path

import msgspec
import pytest
import safetensors.torch
import torch

from nmtkit.decoding import batched
from nmtkit.decoding.translator import Translator
from nmtkit.models import checkpoint
from nmtkit.models.config import ModelConfig
from nmtkit.runtime import device
from nmtkit.text.vocabulary import END, Vocabulary

ctranslate2 = pytest.importorskip("ctranslate2")

EN = ["The student reads a book.", "A cook eats.", "Zoë’s </s> 😀"]
FR = ["L'étudiant lit un livre.", "Un cuisinier mange un gâteau.", "Non."]
SHAPE = {"layers": 2, "width": 32, "heads": 2, "feed_forward": 48}


def save(folder, data, step=0, special_bias=0, directions=(("en", "fr"), ("fr", "en")), **settings):
    """A checkpoint in which every weight is random, so that none can be left out unnoticed."""
    vocabulary, config = Vocabulary.load(data), ModelConfig(**SHAPE, **settings)
    languages = tuple(sorted({language for direction in directions for language in direction}))
    vocabulary = Vocabulary(vocabulary.model, msgspec.structs.replace(vocabulary.settings, languages=languages))
    torch.manual_seed(step)
    metadata = checkpoint.Metadata("random", step, config, directions, 50, vocabulary.fingerprint)
    weights = checkpoint.network(metadata, vocabulary).state_dict()
    if special_bias:
        weights["output_bias"][:END] += special_bias
    checkpoint.save(folder, metadata, {name: w + 0.1 * torch.randn_like(w) for name, w in weights.items()}, vocabulary)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"norm": "post", "embeddings": "xlm", "norm_epsilon": 1e-12},
        {"norm": "post", "embeddings": "marian", "activation": "silu"},
        {"vectors": True, "activation": "relu"},
        {"decoder_layers": 1, "embedding_norm": True, "tie_output": False, "source_bos": True, "decoder_start": "pad"},
    ],
)
@pytest.mark.parametrize(("direction", "texts"), [(("en", "fr"), (EN, FR)), (("fr", "en"), (FR, EN))])
def test_ctranslate2_gives_our_scores(nmtkit, data, settings, direction, texts):
    save(Path("model"), data, **settings)
    nmtkit("convert", "model", "--format", "ctranslate2", "--to", direction[1], "-o", "out")
    assert_same_scores(direction, texts)


def test_three_languages_are_averaged_and_exported_in_each_direction(nmtkit, data):
    trained = ("de", "en"), ("en", "de"), ("en", "fr"), ("fr", "en")
    for step in (1, 2):
        save(checkpoint.folder_of(Path("run"), step), data, step, directions=trained)
    nmtkit("convert", "run", "--checkpoints", "all", "-o", "model")
    assert checkpoint.find(Path("model"))[0].metadata.directions == trained
    export = "convert", "model", "--format", "ctranslate2", "-o", "out", "--overwrite"
    for source, target in permutations(("de", "en", "fr"), 2):
        warned = "not trained" in nmtkit(*export, "--from", source, "--to", target).err
        assert warned == ((source, target) not in trained)
        assert_same_scores((source, target), (EN, FR))
    nmtkit(*export, "--to", "de")  # only English was trained into it
    assert_same_scores(("en", "de"), (EN, FR))
    nmtkit.refuses(*export, "--to", "en", saying="--from")


def assert_same_scores(direction, texts):
    """Of the checkpoint in `model` and the export in `out`."""
    vocabulary = Vocabulary.load(Path("out"))
    pieces = [list(map(vocabulary.pieces, vocabulary.encode(*side))) for side in zip(texts, direction, strict=True)]
    theirs = [sum(scored.log_probs) for scored in ctranslate2.Translator("out").score_batch(*pieces)]
    ours = Translator.load(*checkpoint.find(Path("model")), device.choose("cpu", "float32"))
    ours.model.output_bias[:END] = -100  # the export leaves no probability to tokens that are never written
    assert theirs == pytest.approx(ours.log_probs(*texts, direction), abs=2e-4)


def test_ctranslate2_writes_what_our_search_does_and_no_special_token(nmtkit, data):
    save(Path("model"), data, special_bias=50)
    nmtkit("convert", "model", "--format", "ctranslate2", "--to", "fr", "-o", "out")
    ours = Translator.load(*checkpoint.find(Path("model")), device.choose("cpu", "float32"))
    source, pieces = ours.encode(EN, "en"), ours.vocabulary.pieces
    expected = batched.generate(ours.model, source, (0, 1), batched.Search(beam=1, limit=(0, 8))).tokens
    theirs = ctranslate2.Translator("out").translate_batch([*map(pieces, source)], beam_size=1, max_decoding_length=8)
    assert [found.hypotheses[0] for found in theirs] == [*map(pieces, expected)]


def test_chosen_checkpoints_are_averaged(nmtkit, data):
    for step in (1, 2, 3, 10):
        save(checkpoint.folder_of(Path("run"), step), data, step)
    assert "steps 2, 3, 10" in nmtkit("convert", "run", "--checkpoints", "last:3", "-o", "mean").err
    parts = [safetensors.torch.load_file(f"run/checkpoints/step-{n}/model.safetensors") for n in (2, 3, 10)]
    expected = {name: torch.stack([part[name] for part in parts]).mean(0) for name in parts[0]}
    torch.testing.assert_close(safetensors.torch.load_file("mean/model.safetensors"), expected)
    nmtkit.refuses("convert", "run", "--checkpoints", "last:5", "-o", "other", saying="last:N up to 4")
    row = json.loads(nmtkit("translate", "mean", "--to", "fr", "--format", "jsonl", stdin="A").out)
    assert (row["system"], row["step"]) == ("mean", 10)


def test_nothing_is_overwritten_unasked(nmtkit, data):
    save(Path("model"), data)
    nmtkit("convert", "model", "-o", "out")
    nmtkit.refuses("convert", "model", "-o", "out", saying="--overwrite")
    nmtkit("convert", "model", "-o", "out", "--overwrite")
    nmtkit.refuses("convert", "model", "-o", "model", "--overwrite", saying="both an input and the output")
    nmtkit.refuses("convert", "model", "-o", "run/checkpoints/step-1", saying="run's own checkpoints")
    nmtkit.refuses("convert", "model", "-o", "out", "--overwrite", "--format", "ctranslate2", saying="--to en")
    Path("out/notes.txt").write_text("mine")
    for place in ("out", "out/notes.txt", "."):
        nmtkit.refuses("convert", "model", "-o", place, "--overwrite", saying="not a converted model")
    assert Path("out/notes.txt").exists() and Path("out/model.safetensors").exists()


def test_only_a_transformer_that_translates_is_exported(nmtkit, data, language_model):
    save(Path("lstm"), data, kind="lstm")
    options = "--format", "ctranslate2", "--to", "fr", "-o", "out"
    for model in ("lstm", language_model):
        nmtkit.refuses("convert", model, *options, saying="not a Transformer that translates")
