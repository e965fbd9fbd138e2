"""Small untrained models, built and saved by transformers' own classes, with tokenizers learnt from the toy corpus."""

import io
import json

import pytest
import sentencepiece
import torch
import transformers

BART = {
    "d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 2, "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "max_position_embeddings": 128, "scale_embedding": True,
}  # fmt: skip


class Builder:
    def __init__(self, corpus, root):
        self.root = root
        self.text = {x: (corpus / f"test.{x}").read_text().splitlines() for x in ("en", "fr")}
        self.text["both"] = self.text["en"] + self.text["fr"]
        self.spm = {name: self._learn(name, lines) for name, lines in self.text.items()}

    def _learn(self, name, lines):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*lines, "</> : translate English to French German"]), model_writer=model,
            vocab_size=120, hard_vocab_limit=False, character_coverage=1.0, minloglevel=2, num_threads=1,
        )  # fmt: skip
        (self.root / f"{name}.spm").write_bytes(model.getvalue())
        return str(self.root / f"{name}.spm")

    def pieces(self, *names):
        models = [sentencepiece.SentencePieceProcessor(self.spm[name]) for name in names]
        return {model.id_to_piece(n): model.get_score(n) for model in models for n in range(3, len(model))}

    def numbered(self, name, pieces):
        (self.root / f"{name}.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
        return str(self.root / f"{name}.json")

    def save(self, name, kind, config, tokenizer):
        """Every weight is random, biases and norms too, so that none can be left out unnoticed."""
        torch.manual_seed(0)
        model = kind(config).eval().requires_grad_(False)
        for key, weight in model.state_dict().items():
            if "embed_positions" not in key:
                weight += torch.randn_like(weight) * (0.1 if "norm" in key or "bias" in key else 0.15)
        model.save_pretrained(self.root / name)
        tokenizer.save_pretrained(self.root / name)
        return self.root / name, model, tokenizer

    def marian(self, name="marian", marks=(), sides=("en", "fr"), separate=False, **settings):
        """Laid out as OPUS-MT's are: `</s>` first and `<pad>` last."""
        pieces = ["</s>", "<unk>", *self.pieces("en", "fr"), *marks, "<pad>"]
        target = self.numbered(f"{name}-target", [*pieces[:2], *pieces[-2:1:-1], "<pad>"]) if separate else None
        tokenizer = transformers.MarianTokenizer(
            self.spm["en"], self.spm["fr"], self.numbered(name, pieces), target, *sides, separate_vocabs=separate
        )
        pad, shape = len(pieces) - 1, BART | {"activation_function": "swish"} | settings
        config = transformers.MarianConfig(
            vocab_size=len(pieces), pad_token_id=pad, decoder_start_token_id=pad, **shape
        )
        return self.save(name, transformers.MarianMTModel, config, tokenizer)

    def t5(self, name="t5", marks=()):
        """With marks it is laid out as MADLAD is, which lists no tasks."""
        pieces = [*((piece, 0.0) for piece in ("<pad>", "</s>", "<unk>", *marks)), *self.pieces("both").items()]
        tasks = {f"translation_en_to_{x}": {"prefix": f"translate English to {y}: "} for x, y in NAMES.items()}
        config = transformers.T5Config(
            vocab_size=len(pieces), d_model=32, d_kv=16, d_ff=48, num_layers=2, num_heads=2, decoder_start_token_id=0,
            task_specific_params=None if marks else tasks,
        )  # fmt: skip
        tokenizer = transformers.T5Tokenizer(pieces, extra_ids=0)
        return self.save(name, transformers.T5ForConditionalGeneration, config, tokenizer)

    def multilingual(self, name):
        pieces = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>"], 0.0) | self.pieces("both")
        if name == "m2m":
            tokenizer = transformers.M2M100Tokenizer(self.numbered(name, pieces), self.spm["both"])
        elif name == "nllb":
            letters = dict.fromkeys([*list(pieces)[:4], *"".join(pieces)])
            tokenizer = transformers.NllbTokenizer({letter: n for n, letter in enumerate(letters)})
        else:
            kind = transformers.MBartTokenizer if name == "mbart" else transformers.MBart50Tokenizer
            tokenizer = kind(list(pieces.items()))
        family = "MBart" if name.startswith("mbart") else "M2M100"
        size = tokenizer.get_lang_id("zu") + 1 if name == "m2m" else len(tokenizer)
        config = getattr(transformers, f"{family}Config")(vocab_size=size, decoder_start_token_id=2, **BART)
        return self.save(name, getattr(transformers, f"{family}ForConditionalGeneration"), config, tokenizer)


NAMES = {"fr": "French", "de": "German"}


@pytest.fixture(scope="session")
def build(corpus, tmp_path_factory):
    return Builder(corpus, tmp_path_factory.mktemp("outside"))


@pytest.fixture(scope="session")
def marian(build):
    return build.marian()


@pytest.fixture(scope="session")
def t5(build):
    return build.t5()
