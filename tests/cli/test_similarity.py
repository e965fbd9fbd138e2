from pathlib import Path

import pytest
import torch
import transformers
from torch.nn import functional as F

from nmtkit.analysis import similarity
from nmtkit.models import encoders
from nmtkit.runtime import device
from nmtkit.tables.lines import read_lines

EXACT = "--precision", "float32"


def plain_rmss(folder, first, second, layer, k):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )

    @torch.no_grad()
    def embed(line):
        return F.normalize(
            model(**tokenizer(line, return_tensors="pt"), output_hidden_states=True)
            .hidden_states[layer][0, 1:-1]
            .mean(0),
            dim=0,
        )

    x, y = ({line: embed(line) for line in side} for side in (first, second))

    def margin(vector, others):
        return torch.stack([vector @ other for other in others.values()]).sort().values[-k:].mean()

    return [float(x[a] @ y[b] / ((margin(x[a], y) + margin(y[b], x)) / 2)) for a, b in zip(first, second, strict=True)]


@pytest.mark.parametrize(("layer", "count"), [(None, 20), (0, 3), (3, 1)])
def test_it_equals_a_plain_implementation(nmtkit, bert, corpus, monkeypatch, layer, count):
    monkeypatch.setattr(similarity, "_COSINES_AT_ONCE", 50)
    en, fr = (read_lines(corpus / f"test.{x}")[:count] for x in ("en", "fr"))
    en, fr = en + en[:1], fr + fr[-1:]  # a duplicate is pooled once
    Path("en").write_text("\n".join(en))
    Path("fr").write_text("\n".join(fr))
    options = ("--encoder", bert, *EXACT) + (() if layer is None else ("--layer", layer))
    rows = nmtkit("similarity", "--source", "en", "--hypothesis", "fr", *options, "-o", "-").rows
    assert [row["rmss_source"] for row in rows] == pytest.approx(
        plain_rmss(bert, en, fr, 2 if layer is None else layer, 4), abs=1e-4
    )


def test_later_layers_never_run(bert):
    encoder, ran = encoders.load(str(bert), 1, device.choose()), []
    for number, layer in enumerate(encoder._model.encoder.layer):
        layer.output.register_forward_hook(lambda *_, number=number: ran.append(number))
    list(encoders.token_vectors(encoder, encoder.tokenize(["a b"], "en"), "en"))
    assert ran == [0]


def test_each_distinct_sentence_is_embedded_once_and_dropped_after_its_last_use(nmtkit, bert, cases, monkeypatch):
    embedded, held, columns = [], [], similarity.Similarity.columns
    monkeypatch.setattr(
        similarity, "token_vectors", lambda e, text, x: embedded.extend(text) or encoders.token_vectors(e, text, x)
    )
    monkeypatch.setattr(
        similarity.Similarity,
        "columns",
        lambda self, *given: (columns(self, *given), held.append(len(self._vectors)))[0],
    )
    systems = [
        word for name in ("plain.fr", "menu.es", "windows.fr", "menu.tr") for word in ("--hypothesis", cases / name)
    ]
    nmtkit("similarity", "--source", cases / "plain.en", *systems, "--encoder", bert)
    assert len(embedded) == len(set(map(tuple, embedded))) <= 20
    assert held == [10, 10, 5, 0]


def test_apostrophes_score_alike_and_a_copy_is_flagged(nmtkit, bert, cases):
    Path("straight").write_text((cases / "plain.fr").read_text().replace("’", "'"))
    systems = "--hypothesis", cases / "plain.fr", "--hypothesis", "straight", "--hypothesis", cases / "plain.en"
    curly, straight, copy = nmtkit(
        "similarity", "--source", cases / "plain.en", *systems, "--encoder", bert, "--format", "json"
    ).json
    assert curly["rmss_source"] == straight["rmss_source"] < copy["rmss_source"]
    assert (copy["copy_rate"], "outscores" in copy["notes"][0]) == (100, True)


def test_a_long_row_is_read_to_its_end_and_blank_rows_are_null(nmtkit, bert, cases):
    def scores(path):
        files = "--reference", cases / "blanks.en", "--hypothesis", path
        return [
            row["rmss_reference"] for row in nmtkit("similarity", *files, "--encoder", bert, *EXACT, "-o", "-").rows
        ]

    lines = read_lines(cases / "long.en")
    Path("changed").write_text("\n".join([*lines[:2], lines[2][:-200] + " zz" * 70, *lines[3:]]))
    assert [score is None for score in scores(cases / "long.en")] == [False, True, False, True, False]
    assert scores("changed")[2] != scores(cases / "long.en")[2]


def test_a_model_of_our_own_serves_as_the_encoder(nmtkit, run, language_model, corpus):
    Path("shuffled").write_text("\n".join(read_lines(corpus / "test.fr")[::-1]))
    files = "--reference", corpus / "test.fr", "--hypothesis", corpus / "test.fr", "--hypothesis", "shuffled"
    for encoder in (run, language_model):
        true, shuffled = nmtkit("similarity", *files, "--to", "fr", "--encoder", encoder, "--format", "json").json
        assert true["rmss_reference_low"] > shuffled["rmss_reference_high"]
    nmtkit.refuses("similarity", *files, "--encoder", run, saying="--from and --to")


def test_a_missing_encoder_or_layer_is_refused(nmtkit, bert, cases):
    files = "--source", cases / "plain.en", "--hypothesis", cases / "plain.fr"
    nmtkit.refuses("similarity", *files, "--encoder", "./no/such/folder", saying=["no/such/folder", "--encoder FOLDER"])
    nmtkit.refuses("similarity", *files, "--encoder", bert, "--layer", 4, saying="between 0 and 3")
