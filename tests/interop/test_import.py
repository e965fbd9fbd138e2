"""Converted Marian and XLM models, held to transformers' tokenizers and logits."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from torch.nn import functional as F

from nmtkit.models import checkpoint, pickled
from nmtkit.ragged import Ragged
from nmtkit.runtime import device, jit
from nmtkit.text.vocabulary import END, MASK

EN, FR = "The student reads a book.", "L'étudiant lit un livre."
ODD = ["“Don’t,” said Zoë — 3.5% of £1,000…", "« L’été », dit-il ; ½ 😀 ગુજરાતી", "Ştefan și Țara, în România (１２)！"]
RESERVED = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{n}>" for n in range(10))]


def converted(nmtkit, *arguments):
    nmtkit("convert", *arguments, "-o", "out", "--overwrite")
    (found,) = checkpoint.find(Path("out"))
    return found.model(device.choose("cpu", "float32")), found.vocabulary()


def marian_ids(size):
    """The documented renumbering: the original of each of our ids. `size` stands for the added `<mask>`."""
    return np.array([size - 1, 1, size, 0, *range(4, size - 1), 2, 3])


def xlm_ids(size):
    return np.array([2, 3, 5, 1, 4, 0, *range(6, size)])


@pytest.mark.parametrize("marked", [False, True])
@torch.no_grad()
def test_marian_has_the_same_ids_and_logits(nmtkit, build, marian, marked):
    several = "several", [">>spa<<", ">>fra<<"], ("eng", "roa")
    settings = {"activation_function": "relu", "decoder_layers": 1, "scale_embedding": False}
    folder, theirs, tokenizer = build.marian(*several, **settings) if marked else marian
    ours, vocabulary = converted(nmtkit, folder, *["--to", "fr"] * marked)
    original, mark = marian_ids(len(tokenizer)), ">>fra<< " * marked
    for source, target in [(EN, FR), *zip(ODD, ODD[::-1], strict=True)]:
        given = tokenizer(mark + source, text_target=target, return_tensors="pt")
        x, y = vocabulary.encode([source], "en"), vocabulary.encode([target], "fr")
        assert original[x.append(END).values].tolist() == given["input_ids"][0].tolist()
        assert original[y.append(END).values].tolist() == given["labels"][0].tolist()
        assert vocabulary.decode(y, "fr") == tokenizer.batch_decode(given["labels"], skip_special_tokens=True)
        _, states = ours.decode_sentences(ours.encode_sentences(x, 0), y, 1)
        logits = F.linear(states[: len(y.values) + 1], *ours.head(1))
        assert logits.softmax(1)[:, MASK].max() < 1e-30
        torch.testing.assert_close(logits[:, np.argsort(original)[:-1]], theirs(**given).logits[0], atol=1e-4, rtol=0)


def test_converted_marian_translates_explains_and_trains(nmtkit, marian, corpus):
    nmtkit("convert", marian[0], "-o", "opus")
    Path("test.fr").write_text(FR)
    options = "--beam", 1, "--precision", "float32", "--reference", "test.fr", "--score-references"
    ours, theirs = (nmtkit("translate", model, *options, stdin=EN) for model in ("opus", marian[0]))
    assert theirs.rows[0]["hypothesis"].startswith(ours.rows[0]["hypothesis"] or "?")  # its length limit is higher
    assert ours.rows[0]["reference_log_prob"] == pytest.approx(theirs.rows[0]["reference_log_prob"], abs=1e-3)
    assert 0 < nmtkit("lrp", "opus", "--format", "json", stdin=ours.out).json[0]["source_contribution"] < 1
    assert "not trained to translate fr-en" in nmtkit("translate", "opus", "--to", "en", stdin=FR).err
    assert_trains(nmtkit, "opus", corpus)
    nmtkit("train", "data", "--init", "opus", "--method", "supervised", "--to", "fr", "--steps", 1, "-o", "tuned")
    assert len(nmtkit("translate", "tuned", stdin=EN).lines) == 1


@pytest.mark.skipif(not jit.has_instructions("avx512vnni"), reason="needs AVX-512 VNNI")
def test_converted_marian_runs_in_int8(nmtkit, marian):
    nmtkit("convert", marian[0], "-o", "opus")
    exact, rough = (
        nmtkit("translate", "opus", "--beam", 1, "--precision", precision, "--format", "parquet", stdin=EN).rows[0]
        for precision in ("float32", "int8")
    )
    assert rough["hypothesis"] == exact["hypothesis"]
    assert 0 < abs(rough["log_prob"] - exact["log_prob"]) < 0.1 * abs(exact["log_prob"])
    nmtkit.refuses("translate", marian[0], "--precision", "int8", saying="convert")


@pytest.mark.parametrize("zipped", [False, True])
def test_marian_as_older_releases_of_transformers_saved_it(nmtkit, marian, zipped):
    """Pickled weights with the positions among them, and the search's settings in config.json."""
    folder, model, tokenizer = marian
    shutil.copytree(folder, "old", ignore=shutil.ignore_patterns("model.safetensors", "generation_config.json"))
    torch.save(model.state_dict(), "old/pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    search = {"num_beams": 4, "max_length": 12, "bad_words_ids": [[tokenizer.pad_token_id]], "renormalize_logits": True}
    Path("old/config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | search))
    nmtkit("convert", "old", "-o", "opus")
    options = "--beam", 1, "--precision", "float32"
    new, old, ours = (nmtkit("translate", name, *options, stdin=EN).lines[0] for name in (folder, "old", "opus"))
    assert ours and new == old and old.startswith(ours)


def altered(folder, change):
    shutil.copytree(folder, "altered")
    weights = safetensors.torch.load_file("altered/model.safetensors")
    safetensors.torch.save_file(weights | change(weights), "altered/model.safetensors")
    return "altered"


def test_a_stale_output_layer_gives_way_to_the_embeddings(nmtkit, marian):
    stale = altered(marian[0], lambda weights: {"lm_head.weight": torch.randn_like(weights["model.shared.weight"])})
    assert "differing copy is ignored" in nmtkit("convert", stale, "-o", "opus").err
    options = "--beam", 1, "--precision", "float32"
    sound, mended, ours = (nmtkit("translate", name, *options, stdin=EN) for name in (marian[0], stale, "opus"))
    assert "ignored" not in sound.err
    assert mended.lines == sound.lines and sound.lines[0].startswith(ours.lines[0] or "?")


def test_marian_keeps_an_output_layer_that_its_settings_do_not_tie(nmtkit, marian):
    own = altered(marian[0], lambda weights: {"lm_head.weight": torch.randn_like(weights["model.shared.weight"])})
    config = json.loads(Path(own, "config.json").read_text())
    Path(own, "config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
    assert len({nmtkit("translate", name, "--beam", 1, stdin=EN).out for name in (marian[0], own)}) == 2


def test_t5_keeps_an_output_layer_of_its_own(nmtkit, t5):
    own = altered(t5[0], lambda weights: {"lm_head.weight": torch.randn_like(weights["shared.weight"])})
    assert len({nmtkit("translate", name, "--to", "fr", "--beam", 1, stdin=EN).out for name in (t5[0], own)}) == 2


def test_marian_with_two_vocabularies_over_one_matrix_is_refused(nmtkit, build):
    folder = build.marian("two", separate=True)[0]
    nmtkit.refuses("convert", folder, "-o", "out", saying="a vocabulary for each side")


def test_marian_that_lacks_one_of_its_vocabularies_is_refused(nmtkit, marian):
    shutil.copytree(marian[0], "half")
    numbers = {piece if piece[0] == "<" else f"한{n}": n for piece, n in marian[2].encoder.items()}
    Path("half/vocab.json").write_text(json.dumps(numbers))
    for command in ("convert", "translate"):
        nmtkit.refuses(command, "half", "-o", "out", stdin=EN, saying="most subwords of source.spm")


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_numbers_are_refused(nmtkit, marian, xlm, value):
    name = "model.encoder.layers.1.fc1.bias"
    broken = altered(marian[0], lambda weights: {name: weights[name].index_fill(0, torch.tensor(5), value)})
    for command in ("convert", "translate"):
        nmtkit.refuses(command, broken, "-o", "out", stdin=EN, saying=f"NaN or infinity in {name}")
    weights = {name.removeprefix("transformer."): w for name, w in xlm[1].state_dict().items()}
    weights["layer_norm_emb.bias"] = torch.full([32], value)
    nmtkit.refuses("convert", *save_pth(xlm, {"model": weights}), "-o", "out", saying="in layer_norm_emb.bias")


def assert_trains(nmtkit, model, corpus):
    """Joint training, which also splits single words into pieces. It starts from the converted weights."""
    pairs = "--train", corpus / "test", "--unpair", "--langs", "en,fr"
    nmtkit("preprocess", *pairs, "--vocab", model, "-o", "data")
    nmtkit("train", "data", "--init", model, "--steps", 2, "--set", "batch.sentences=8", "-o", "run")
    host = device.choose("cpu", "float32")
    before, after = (checkpoint.find(Path(name), "last")[0].model(host).embeddings.tokens for name in (model, "run"))
    assert 0 < (before - after).abs().max() < 0.05


def build_xlm(build, name, languages=("en", "fr"), plain=False, **settings):
    """A folder in the Hugging Face form, and the words and codes as XLM's own files have them."""
    learner = tokenizers.Tokenizer(tokenizers.models.BPE(end_of_word_suffix="</w>"))
    learner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    text = [*build.text["both"], "Don 't l' d' \" - , ... ( ) 1 2 % Stefan si Tara in Romania"]
    if plain:
        text = [line.lower().encode("ascii", "ignore").decode() for line in text]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=250, end_of_word_suffix="</w>", show_progress=False)
    learner.train_from_iterator(text, trainer)
    merges = json.loads(learner.to_str())["model"]["merges"]
    # As in XLM, the dictionary has only the pieces that the text ends up in.
    pieces = [*RESERVED, *sorted({piece for line in text for piece in learner.encode(line).tokens})]
    codes = build.root / f"{name}.codes"
    codes.write_text("".join(f"{a} {b} 7\n" for a, b in merges))
    numbers = {language: n for n, language in enumerate(languages)}
    tokenizer = transformers.XLMTokenizer(build.numbered(name, pieces), codes, lang2id=numbers)
    config = transformers.XLMConfig(
        vocab_size=len(pieces), emb_dim=32, n_layers=2, n_heads=2, n_langs=len(languages), lang2id=numbers, **settings
    )
    words = [*RESERVED, *(piece[:-4] if piece.endswith("</w>") else piece + "@@" for piece in pieces[14:])]
    return *build.save(name, transformers.XLMWithLMHeadModel, config, tokenizer), words, codes


@pytest.fixture(scope="module")
def xlm(build):
    return build_xlm(build, "xlm")


def save_pth(xlm, stacks=None, zipped=False, **params):
    """As XLM's trainer saves on several GPUs, in the file format of its time."""
    _, model, _, words, codes = xlm
    weights = {"module." + name.removeprefix("transformer."): w for name, w in model.state_dict().items()}
    names = "emb_dim", "n_layers", "n_heads", "gelu_activation", "lang2id"
    settings = {name: getattr(model.config, name) for name in names} | {"mask_scores": np.ones(3)} | params
    saved = (stacks or {"model": weights}) | {"params": settings, "best_metrics": {"valid_mlm_ppl": np.float64(5)}}
    saved |= {"dico_id2word": dict(enumerate(words)), "dico_word2id": {word: n for n, word in enumerate(words)}}
    torch.save(saved, "model.pth", _use_new_zipfile_serialization=zipped)
    return "model.pth", "--codes", codes


@pytest.mark.parametrize("form", ["folder", "pth", "uncased", "romanian"])
@torch.no_grad()
def test_xlm_has_the_same_ids_and_logits(nmtkit, build, xlm, form):
    if form == "uncased":
        xlm = build_xlm(build, form, ("de", "en", "es", "fr"), plain=True, gelu_activation=False)
        nmtkit.refuses("convert", xlm[0], "-o", "out", saying="Name two")
    elif form == "romanian":
        xlm = build_xlm(build, form, ("en", "ro"), use_lang_emb=False)
    folder, theirs, tokenizer, words, _ = xlm
    pair = "en", "ro" if form == "romanian" else "fr"
    source = save_pth(xlm) if form == "pth" else [folder]
    ours, vocabulary = converted(nmtkit, *source, "--from", pair[1], "--to", pair[0])
    original = xlm_ids(len(words))
    assert vocabulary.pieces(range(len(words))) == [words[n] for n in original]
    tokenizer.do_lowercase_and_remove_accent = form == "uncased"  # the saved folders all leave it on
    for number, language in enumerate(pair):
        for line in (EN, FR, *ODD):
            ids = tokenizer.convert_tokens_to_ids(tokenizer._tokenize(line, lang=language))
            text = vocabulary.encode([line], language)
            assert original[text.values].tolist() == ids
            given = torch.tensor([[1, *ids, 1]])
            expected = theirs(given, langs=torch.full_like(given, tokenizer.lang2id[language])).logits[0, :, original]
            logits = F.linear(ours.encode_sentences(text, number).states[: len(ids) + 2], *ours.head(number))
            torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    assert vocabulary.decode(vocabulary.encode([EN], "en"), "en") == [EN.lower() if form == "uncased" else EN]


@pytest.mark.parametrize("zipped", [False, True])
def test_pickled_tensors_come_back_as_saved(zipped):
    table = torch.randn(6, 4)
    saved = {str(dtype): (9 * table).to(dtype) for dtype in (torch.half, torch.bfloat16, torch.long, torch.bool)}
    saved |= {"table": table, "view": table.T[1:, ::2], "one": table[2, 3], "none": torch.ones(0)}
    saved |= {"parameter": torch.nn.Parameter(table)}
    torch.save(saved, "file", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(pickled.load("file"), saved, atol=0, rtol=0)


def test_a_file_that_torch_1_1_wrote():
    """A tied model with its optimizer and NumPy's objects, as XLM's trainer saves them."""
    saved = pickled.load(Path(__file__).with_name("torch-1.1.pth"))
    assert saved["params"]["pred_probs"].tolist() == pytest.approx([0.8, 0.1])
    assert saved["model"]["0.weight"].shape == (7, 4)
    assert torch.equal(saved["model"]["2.weight"].half(), saved["half"])


def test_xlm_100_whose_names_are_not_all_codes(nmtkit, build):
    names = "en", "fr", "simple", "zh", "zh_classical", "zh_min_nan", "zh_yue", "homemade"
    folder, theirs, *_ = build_xlm(build, "hundred", names)
    for target, rows in {"fr": [0, 1], "en-simple": [0, 2], "zh": [0, 3], "lzh": [0, 4]}.items():
        ours, _ = converted(nmtkit, folder, "--from", "en", "--to", target)
        assert torch.equal(ours.embeddings.languages, theirs.transformer.lang_embeddings.weight[rows])


def test_training_starts_from_an_xlm_language_model(nmtkit, xlm, corpus):
    nmtkit("convert", *save_pth(xlm), "-o", "lm")
    assert_trains(nmtkit, "lm", corpus)


@torch.no_grad()
def test_an_xlm_translation_model_has_the_logits_of_a_post_norm_decoder(nmtkit, xlm):
    """transformers has no XLM decoder, so torch's own layer is the oracle for that half."""
    _, theirs, _, words, _ = xlm
    encoder = {name.removeprefix("transformer."): w for name, w in theirs.state_dict().items()}
    d = {name: w + 0.1 * torch.randn_like(w) for name, w in encoder.items()}
    for name, weight in encoder.items():
        if name.startswith(("attentions", "layer_norm1")):
            added = name.replace("attentions", "encoder_attn").replace("norm1", "norm15")
            d[added] = weight + 0.1 * torch.randn_like(weight)
    d["pred_layer.proj.weight"] = d["embeddings.weight"]
    ours, _ = converted(nmtkit, *save_pth(xlm, {"encoder": encoder, "decoder": d}, bt_steps=[("fr", "en", "fr")]))
    assert checkpoint.find(Path("out"))[0].metadata.directions == (("en", "fr"),)

    source, target = torch.tensor([[1, 20, 31, 17, 1]]), torch.tensor([1, 40, 22])
    memory = theirs.transformer(source, langs=torch.zeros_like(source)).last_hidden_state[0]
    x = d["embeddings.weight"][target] + d["position_embeddings.weight"][:3] + d["lang_embeddings.weight"][1]
    x = F.layer_norm(x, [32], d["layer_norm_emb.weight"], d["layer_norm_emb.bias"], 1e-12)
    for n in range(2):
        weights = {}
        for kind in ("weight", "bias"):
            for stock, own in {"self_attn": "attentions", "multihead_attn": "encoder_attn"}.items():
                weights[f"{stock}.in_proj_{kind}"] = torch.cat([d[f"{own}.{n}.{part}_lin.{kind}"] for part in "qkv"])
                weights[f"{stock}.out_proj.{kind}"] = d[f"{own}.{n}.out_lin.{kind}"]
            weights |= {f"linear{i}.{kind}": d[f"ffns.{n}.lin{i}.{kind}"] for i in (1, 2)}
            weights |= {f"norm{i}.{kind}": d[f"layer_norm{j}.{n}.{kind}"] for i, j in {1: 1, 2: 15, 3: 2}.items()}
        layer = torch.nn.TransformerDecoderLayer(32, 2, 128, 0.0, "gelu", 1e-12)
        layer.load_state_dict(weights)
        x = layer(x, memory, torch.nn.Transformer.generate_square_subsequent_mask(3))
    expected = F.linear(x, d["embeddings.weight"], d["pred_layer.proj.bias"])[:, xlm_ids(len(words))]
    _, states = ours.decode_sentences(
        ours.encode_sentences(Ragged.from_rows([[20, 31, 17]]), 0), Ragged.from_rows([[40, 22]]), 1
    )
    torch.testing.assert_close(F.linear(states[:3], *ours.head(1)), expected, atol=1e-4, rtol=0)
    (line,) = nmtkit("translate", "out", stdin=EN).lines
    assert line and "@@" not in line and "</w>" not in line


@pytest.mark.parametrize("zipped", [False, True])
def test_pickled_code_never_runs(nmtkit, xlm, marian, zipped):
    class Code:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    nmtkit.refuses("convert", *save_pth(xlm, zipped=zipped, extra=Code()), "-o", "out", saying="pickled code")
    shutil.copytree(marian[0], "folder", ignore=shutil.ignore_patterns("model.safetensors"))
    shutil.copy("model.pth", "folder/pytorch_model.bin")
    nmtkit.refuses("translate", "folder", stdin=EN, saying="Cannot load folder")
    assert not Path("ran").exists()


def test_refusals(nmtkit, build, xlm, marian, t5, cases):
    def refuses(*arguments, saying):
        nmtkit.refuses("convert", *arguments, "-o", "out", saying=saying)

    refuses(t5[0], saying="only Marian and XLM")
    refuses(marian[0], "--from", "fr", "--to", "en", saying="from en into fr")
    refuses(marian[0], "--codes", xlm[-1], saying="Leave it out")
    refuses(build.marian("narrow", decoder_ffn_dim=16)[0], saying="layers of different sizes")
    weights = {name.removeprefix("transformer."): w for name, w in xlm[1].state_dict().items()}
    refuses(*save_pth(xlm, {"model": weights | {"gate.weight": torch.ones(1)}}), saying="gate.weight")
    refuses(*save_pth(xlm, {"model": weights | {"pred_layer.proj.weight": torch.ones(1)}}), saying="apart from")
    refuses(*save_pth(xlm, n_layers=3), saying="lacks the weight")
    refuses(*save_pth(xlm, {"model": weights | {"embeddings.weight": torch.ones(20, 32)}}), saying="do not fit")
    refuses(*save_pth(xlm, asm=True), saying="adaptive softmax")
    refuses(save_pth(xlm)[0], saying="--codes")
    refuses("model.pth", "--codes", cases / "plain.en", saying="plain.en, line 1")
    Path("other").write_text("t h 5\n")
    refuses("model.pth", "--codes", "other", saying="does not spell")
    refuses("missing/model.pth", "--codes", "other", saying="does not exist")
    Path("model.pth").write_bytes(Path("model.pth").read_bytes()[:-40])
    for damaged in ("model.pth", cases / "plain.en", cases / "empty.txt"):
        refuses(damaged, "--codes", xlm[-1], saying="cut off or is not an XLM checkpoint")
