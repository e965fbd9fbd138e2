"""`translate` with Hugging Face models, held to transformers' own `generate`, called as each model's page shows."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import LineTranslator
from nmtkit.interop import codes
from nmtkit.interop.pretrained import Pretrained
from nmtkit.interop.systems import open_system
from nmtkit.models import hub
from nmtkit.ragged import Ragged

LINES = ["The student reads a book.", "A cook eats.", "The old teacher sees the red cakes and the small dog."]
FRENCH = "L'étudiant lit un livre."
CODES = {
    "mbart": ("en_XX", "fr_XX"),
    "mbart50": ("en_XX", "fr_XX"),
    "m2m": ("en", "fr"),
    "nllb": ("eng_Latn", "fra_Latn"),
}


def table(nmtkit, folder, *options, lines=LINES):
    options = "--from", "en", "--to", "fr", "--format", "parquet", *options
    return nmtkit("translate", folder, *options, stdin="\n".join(lines)).rows


def favour(folder, name, token, amount):
    shutil.copytree(folder, name)
    weights = safetensors.torch.load_file(f"{name}/model.safetensors")
    weights["final_logits_bias"][0, token] += amount
    safetensors.torch.save_file(weights, f"{name}/model.safetensors")


@pytest.mark.parametrize("family", ["marian", "marked", "separate", "t5", "madlad", *CODES])
def test_the_output_is_that_of_generate(nmtkit, build, marian, t5, family):
    prefix, steering = "", {}
    if family in CODES:
        folder, model, tokenizer = build.multilingual(family)
        tokenizer.src_lang, tokenizer.tgt_lang = CODES[family]
        code = tokenizer.get_lang_id("fr") if family == "m2m" else tokenizer.convert_tokens_to_ids(CODES[family][1])
        steering = {"decoder_start_token_id" if family == "mbart" else "forced_bos_token_id": code}
    elif family in ("marked", "separate"):
        folder, model, tokenizer = build.marian(family, [">>spa<<", ">>fra<<"], ("en", "roa"), family == "separate")
        prefix = ">>fra<< "
    elif family == "madlad":
        (folder, model, tokenizer), prefix = build.t5(family, ["<2FR>", "<2fr_CA>", "<2fr>", "<2de>"]), "<2fr> "
    else:
        (folder, model, tokenizer), prefix = (t5, "translate English to French: ") if family == "t5" else (marian, "")
    for row in table(nmtkit, folder, "--beam", 1, lines=LINES[:2]):
        limit = 4 * len(tokenizer.tokenize(row["source"])) + 20 + ("forced_bos_token_id" in steering)
        inputs = tokenizer(prefix + row["source"], return_tensors="pt")
        (ids,) = model.generate(**inputs, **steering, max_new_tokens=limit, forced_eos_token_id=None)
        assert (
            row["hypothesis"]
            == tokenizer.decode(ids[1 + ("forced_bos_token_id" in steering) :], skip_special_tokens=True).strip()
        )
        # An untrained model's text hardly depends on its source, but its probabilities do.
        ids = torch.tensor([*ids.tolist(), *[tokenizer.eos_token_id] * bool(ids[-1] != tokenizer.eos_token_id)])
        log_probs = model(**inputs, decoder_input_ids=ids[None, :-1]).logits[0].log_softmax(1).gather(1, ids[1:, None])
        assert row["log_prob"] == pytest.approx(log_probs["forced_bos_token_id" in steering :].sum().item(), abs=1e-3)
        assert (row["system"], row["step"], row["best"]) == (family, None, None)


def test_beams_are_those_of_generate_and_references_are_scored(nmtkit, marian):
    folder, model, tokenizer = marian
    favour(folder, "eager", tokenizer.eos_token_id, 6)  # so that sentences end before any limit
    model = type(model).from_pretrained("eager")
    Path("test.fr").write_text(f"{FRENCH}\n" * 3)
    search = {"num_beams": 3, "num_return_sequences": 2, "length_penalty": 0.0, "max_new_tokens": 60}
    rows = table(
        nmtkit,
        "eager",
        "--beam",
        3,
        "--nbest",
        2,
        "--length-penalty",
        0,
        "--reference",
        "test.fr",
        "--score-references",
    )
    for number, line in enumerate(LINES):
        inputs = tokenizer(line, text_target=FRENCH, return_tensors="pt")
        found = model.generate(inputs["input_ids"], **search)
        ours = rows[2 * number : 2 * number + 2]
        assert [row["hypothesis"] for row in ours] == tokenizer.batch_decode(found, skip_special_tokens=True)
        expected = -model(**inputs).loss.item() * inputs["labels"].numel()
        assert ours[0]["reference_log_prob"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("search", [("--beam", 2), ("--sample", "--nbest", 2)])
def test_batches_change_neither_output_nor_limit(nmtkit, t5, search):
    together, alone = (table(nmtkit, t5[0], *search, *more, lines=LINES[:2]) for more in ((), ("--batch-tokens", 1)))
    assert [row["hypothesis"] for row in together] == [row["hypothesis"] for row in alone]
    assert [row["log_prob"] for row in together] == pytest.approx([row["log_prob"] for row in alone], abs=1e-3)
    assert len({row["log_prob"] for row in together}) == len(together)


def test_many_samples_of_one_line_keep_to_the_batch(t5):
    system, sizes = open_system(t5[0], batch_tokens=40), []
    translator = system.translator(system.versions[0])
    translator.model.encoder.register_forward_hook(lambda module, given, output: sizes.append(len(output[0])))
    (found,) = translator.translate(LINES[1:2], ("en", "fr"), Search(beam=1, nbest=30, sample=True, limit=(0, 2)))
    assert len(set(found)) == 30
    assert max(sizes) <= 40 // len(translator.encode(LINES[1:2], "en")[0])


def test_any_device_has_a_batch_size(t5):
    assert Pretrained(type(t5[1]).from_pretrained(t5[0]).to("meta"), t5[2], None, None).batch_tokens > 0


def test_no_library_speaks_to_the_user(shell, t5, marian):
    done = shell(f"nmtkit translate {t5[0]} --to fr --beam 1 <<< A && nmtkit convert {marian[0]} -o out", text=True)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not line.startswith("warning: ")] == []


def test_a_script_that_the_model_does_not_write_is_refused(nmtkit, build):
    folder = build.multilingual("mbart50")[0]
    nmtkit.refuses("translate", folder, "--from", "en", "--to", "zh-Hant", stdin="A", saying="en-zh-Hant")
    assert len(nmtkit("translate", folder, "--from", "zh-Hant", "--to", "en", "--beam", 1, stdin="A").lines) == 1


def test_lines_keep_their_places_and_long_ones_are_split(nmtkit, marian):
    text = f"\ufeff{LINES[0]}\r\n \n{LINES[1]}\n" + " ".join(LINES[:2] * 20)
    outcome = nmtkit("translate", marian[0], "--beam", 1, stdin=text)
    first, blank, second, long = outcome.lines
    assert first and second and not blank
    assert long == " ".join([first, second] * 20)
    assert "reached the length limit" in outcome.err


@pytest.mark.parametrize("line", ["a" * 500, "ab " * 300, "કા" * 200, "a" + "\u0301" * 300, "x" + " " * 200 + "y"])
def test_splitting_loses_no_text_and_strands_no_mark(line):
    class Letters(LineTranslator):
        longest, generate, log_probs = 48, None, None

        def encode(self, lines, language):
            return Ragged.from_rows([list(map(ord, text)) for text in lines])

    parts = ["".join(map(chr, part)) for part in Letters()._parts([line], "gu")[0]]
    assert "".join(parts).replace(" ", "") == line.replace(" ", "")
    assert all(0 < len(part) <= 48 and not part.startswith("ા") for part in parts)


@pytest.mark.parametrize(("token", "saying"), [("</s>", "wrote nothing"), ("<unk>", "could not spell")])
def test_text_that_the_model_leaves_out_is_reported(nmtkit, marian, token, saying):
    favour(marian[0], "model", marian[2].convert_tokens_to_ids(token), 100)
    assert saying in nmtkit("translate", "model", "--beam", 1, stdin="A").err


def test_a_literal_marker_is_text(t5, marian):
    for folder, _, tokenizer in (t5, marian):
        system = open_system(folder)
        (ids,) = system.translator(system.versions[0]).encode(["a </s> <pad> a"], "en")
        assert tokenizer.decode(ids, skip_special_tokens=True) == "a </s> <pad> a"


def test_a_table_goes_only_the_ways_that_the_model_does(nmtkit, t5):
    pq.write_table(pa.table({"en": LINES[1:2], "fr": [FRENCH]}), "news.parquet")
    outcome = nmtkit("translate", t5[0], "news.parquet", "--beam", 1)
    assert [row["target_lang"] for row in outcome.rows] == ["fr"]
    assert "fr-en, so those rows are left out" in outcome.err
    assert nmtkit("score", "--format", "json", stdin=outcome.out).json[0]["system"] == "t5"
    own = "--prefix", "translate English to French:", "--beam", 1
    assert nmtkit("translate", t5[0], "news.parquet", *own, "--to", "fr").rows == outcome.rows
    nmtkit.refuses("translate", t5[0], "news.parquet", *own, saying="which way")


@pytest.mark.parametrize(
    ("language", "known", "expected"),
    [
        ("kk", ["kaz_Cyrl", "kat_Geor"], "kaz_Cyrl"),
        ("ar", ["acm_Arab", "arb_Latn", "arb_Arab"], "arb_Arab"),
        ("zh", ["zho_Hant", "zho_Hans"], "zho_Hans"),
        ("zh-TW", ["cmn", "cmn_Hans", "cmn_Hant"], "cmn_Hant"),
        ("twi-Latn", ["aka_Latn", "twi_Latn"], "twi_Latn"),
        ("ko", ["kor_Hang"], "kor_Hang"),
        ("pt-BR", ["pt_XX"], "pt_XX"),
        ("pt-BR", ["pt", "pt_br"], "pt_br"),
        ("sr-Latn", ["srp_Cyrl"], None),
        ("gu", ["en", "ROMANCE"], None),
        ("zh-Hant", ["zh_CN"], None),
        ("zh-TW", ["zh"], None),
        ("sr-Latn", ["sr"], None),
        ("zh-Hans", ["zh_CN"], "zh_CN"),
        ("zh-HK", ["zh", "zh_Hant"], "zh_Hant"),
        ("kor_Hang", ["ko"], "ko"),
        ("pt-BR", ["por", "pob"], "pob"),
        ("pt", ["pob", "por"], "por"),
        ("pt-PT", ["pob", "por"], "por"),
        ("nb", ["nn", "no"], "no"),
        ("nn", ["no"], None),
        ("no", ["nob", "nor"], "nor"),
        ("nso", ["ns"], "ns"),
        ("no", NLLB, "nob_Latn"),
        ("ps", NLLB, "pbt_Arab"),
        ("qu", NLLB, "quy_Latn"),
        ("quz", NLLB, None),
        ("ff", NLLB, "fuv_Latn"),
        ("fa", NLLB[::-1], "pes_Arab"),
        ("fa-AF", NLLB, "prs_Arab"),
        ("tw", NLLB, "twi_Latn"),
    ],
)
def test_language_codes(language, known, expected):
    assert codes.match(language, known) == expected


def test_only_a_name_that_cannot_be_a_path_is_looked_up():
    Path("runs").mkdir()
    assert hub.holds(Path("Helsinki-NLP/opus-mt-en-fr"))
    assert not any(hub.holds(Path(name)) for name in ("run", "runs/bset", "/a/b", "../b", "a/b/c", "runs"))


def test_code_in_a_repository_never_runs(nmtkit, t5):
    shutil.copytree(t5[0], "custom")
    Path("custom/own.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    config = json.loads(Path("custom/config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForSeq2SeqLM": "own.Model"}
    Path("custom/config.json").write_text(json.dumps(config))
    assert len(nmtkit("translate", "custom", "--to", "fr", "--beam", 1, stdin="A").lines) == 1
    Path("custom/config.json").write_text(json.dumps(config | {"model_type": "own"}))
    nmtkit.refuses("translate", "custom", "--to", "fr", stdin="A", saying="never runs")
    assert not Path("ran").exists()


def test_refusals(nmtkit, t5, marian, bert):
    nmtkit.refuses("translate", t5[0], stdin="A", saying=["--to", "from en into de, fr"])
    nmtkit.refuses("translate", t5[0], "--to", "gu", stdin="A", saying=["en-gu", "into de, fr"])
    nmtkit.refuses("translate", marian[0], "--from", "fr", "--to", "en", stdin="A", saying="from en into fr")
    nmtkit.refuses("translate", marian[0], "--checkpoints", "all", saying="no checkpoints")
    nmtkit.refuses("translate", marian[0], "-o", marian[0] / "vocab.json", saying="both an input and the output")
    nmtkit.refuses("translate", bert, "--to", "fr", saying="does not translate")
    nmtkit.refuses("lrp", marian[0], saying="nmtkit convert")
    shutil.copytree(marian[0], "broken")
    weights = safetensors.torch.load_file("broken/model.safetensors")
    del weights["model.encoder.layers.0.fc1.bias"]
    safetensors.torch.save_file(weights, "broken/model.safetensors")
    nmtkit.refuses("translate", "broken", stdin="A", saying="lacks the weight model.encoder.layers.0.fc1.bias")
    Path("broken/model.safetensors").write_bytes(Path("broken/model.safetensors").read_bytes()[:-40])
    nmtkit.refuses("translate", "broken", stdin="A", saying="Cannot load broken")
