"""Reading XLM's language and translation models: a `.pth` with its BPE codes, or the Hugging Face form."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from nmtkit.interop import importing
from nmtkit.interop.importing import Donor, Loaded, Weights
from nmtkit.models import hub, pickled
from nmtkit.models.checkpoint import Metadata
from nmtkit.models.config import ModelConfig
from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables.lines import read_lines
from nmtkit.text import languages, xlm
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import TextSettings, Vocabulary

_SPECIALS = "<pad>", "<unk>", "<special1>", "</s>"
_SHAPE = "n_layers", "emb_dim", "n_heads", "gelu_activation"
_CODES = {"simple": "en-simple", "zh_classical": "lzh"}  # for the names that XLM-100 took from Wikipedia
_ENCODER = {
    "attention.qkv": ["attentions.{}.q_lin", "attentions.{}.k_lin", "attentions.{}.v_lin"],
    "attention.out": ["attentions.{}.out_lin"],
    "attention.norm": ["layer_norm1.{}"],
    "feed_forward.up": ["ffns.{}.lin1"],
    "feed_forward.out": ["ffns.{}.lin2"],
    "feed_forward.norm": ["layer_norm2.{}"],
}
_DECODER = _ENCODER | {
    "cross_attention.q": ["encoder_attn.{}.q_lin"],
    "cross_attention.kv": ["encoder_attn.{}.k_lin", "encoder_attn.{}.v_lin"],
    "cross_attention.out": ["encoder_attn.{}.out_lin"],
    "cross_attention.norm": ["layer_norm15.{}"],
}
_RARE = 0.001  # of the subwords: a kind of letter this rare was removed from the training text


@dataclass
class _Original:
    settings: Mapping[str, Any]  # XLM's `params`, whose names the Hugging Face form keeps
    stacks: list[Mapping[str, Tensor]]  # a language model, or an encoder and a decoder
    subwords: list[str]
    merges: list[tuple[str, str]]
    may_lowercase: bool = True


def read_pth(path: Path, codes: Path | None, source_lang: str | None, target_lang: str | None) -> Loaded:
    try:
        saved = pickled.load(path)
        stacks = [saved[name] for name in (["model"] if "model" in saved else ["encoder", "decoder"])]
        words, settings = sorted(saved["dico_word2id"], key=saved["dico_word2id"].get), dict(saved["params"])
    except MemoryError, PermissionError:
        raise
    except Exception as error:  # a damaged pickle can raise any kind
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                f"{path} holds pickled code, which nmtkit never runs. Save only XLM's own keys."
            ) from error
        raise InputError(f"{path} is cut off or is not an XLM checkpoint. Give a .pth saved by XLM.") from error
    if not codes:
        raise UsageError(f"{path} does not hold its BPE codes. Give their file with --codes.")
    subwords = [_with_word_end(word) for word in words]
    stacks = [{name.removeprefix("module."): weight for name, weight in stack.items()} for stack in stacks]
    original = _Original(settings, stacks, subwords, _merges(codes, subwords, path))
    return _convert(path, original, source_lang, target_lang)


def read_hub(path: Path, config: Any, source_lang: str | None, target_lang: str | None) -> Loaded:
    tokenizer, model = hub.tokenizer(path), hub.model("XLMWithLMHeadModel", path, torch.float32)
    original = _Original(
        config.to_dict() | {"lang2id": getattr(config, "lang2id", None) or tokenizer.lang2id},
        [{name.removeprefix("transformer."): weight for name, weight in model.state_dict().items()}],
        sorted(tokenizer.encoder, key=tokenizer.encoder.get),
        [merge for merge in sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get) if len(merge) == 2],
        tokenizer.do_lowercase_and_remove_accent,
    )
    return _convert(path, original, source_lang, target_lang)


def _with_word_end(word: str) -> str:
    if xlm.RESERVED.fullmatch(word):
        return word
    return word[:-2] if word.endswith("@@") and len(word) > 2 else word + xlm.WORD_END


def _merges(codes: Path, subwords: Sequence[str], model: Path) -> list[tuple[str, str]]:
    merges = []
    for number, line in enumerate(read_lines(codes), 1):
        fields = line.strip(" ").split(" ")
        if line.strip() and not (number == 1 and line.startswith("#version")):
            if len(fields) not in (2, 3):
                raise InputError(f"{codes}, line {number}: expected two symbols and a count. Give XLM's codes file.")
            merges.append((fields[0], fields[1]))
    made = {a + b for a, b in merges}
    long = [x for x in subwords if len(x.removesuffix(xlm.WORD_END)) > 1 and not xlm.RESERVED.fullmatch(x)]
    if _share(long, made.__contains__) < 0.9:
        raise InputError(f"{codes} does not spell the words of {model}. Give the codes that it was trained with.")
    return merges


def _convert(path: Path, original: _Original, source_lang: str | None, target_lang: str | None) -> Loaded:
    settings, subwords = original.settings, original.subwords
    if settings.get("asm") or settings.get("use_memory"):
        raise importing.unsupported(path, "an adaptive softmax" if settings.get("asm") else "product-key memories")
    numbers = {code: number for name, number in (settings.get("lang2id") or {}).items() if (code := _code(name))}
    if len(numbers) < 2:
        raise InputError(f"{path} names fewer than two languages. Give a cross-lingual model.")
    pair = tuple(sorted(languages.directions(list(numbers), source_lang, target_lang, str(path))[0]))
    sizes = {len(stack.get("embeddings.weight", ())) for stack in original.stacks}
    if sizes != {len(subwords)} or not set(_SPECIALS) <= set(subwords) or not set(_SHAPE) <= set(settings):
        raise importing.misfit(path)
    order = importing.renumbering(len(subwords), [subwords.index(subword) for subword in _SPECIALS])
    stored = xlm.Stored([subwords[number] for number in order], original.merges)
    vocabulary = Vocabulary(msgspec.msgpack.encode(stored), _text_settings(original, pair))

    weights: Weights = {}
    translates = len(original.stacks) == 2
    for stack, side in zip(original.stacks, ("encoder", "decoder"), strict=False):
        donor = Donor(stack, path)
        weights |= _weights(donor, side, settings["n_layers"], order, [numbers[language] for language in pair])
        if translates and side == "encoder":  # its output layer has no part in translating
            donor.left = {name: weight for name, weight in donor.left.items() if not name.startswith("pred_layer.")}
        else:
            table = stack["embeddings.weight"].float()
            donor.require_tied("pred_layer.proj.weight", table)
            weights["output_bias"] = donor.take("pred_layer.proj.bias")[order]
        donor.require_nothing_left()
    shape = ModelConfig(
        layers=settings["n_layers"],
        width=settings["emb_dim"],
        heads=settings["n_heads"],
        feed_forward=4 * settings["emb_dim"],
        activation="gelu" if settings["gelu_activation"] else "relu",
        norm="post",
        norm_epsilon=settings.get("layer_norm_eps", 1e-12),
        positions=len(weights["embeddings.positions"]),
        embeddings="xlm",
        dropout=settings.get("dropout", 0.1),
        attention_dropout=settings.get("attention_dropout", 0.1),
    )
    longest = min(settings.get("max_len", 100) if translates else settings.get("bptt", 256) - 2, shape.positions - 2)
    directions = _directions(settings, pair) if translates else ()
    metadata = Metadata(path.stem, 0, shape, directions, longest, vocabulary.fingerprint, is_translator=translates)
    return importing.assembled(metadata, weights, vocabulary, path)


def _code(name: str) -> str | None:
    """XLM takes any name for a language. One that is no code cannot be chosen, but the others still can."""
    return languages.canonical(name) if languages.is_code(name) else _CODES.get(name)


def _weights(donor: Donor, side: str, layers: int, order: list[int], pair: list[int]) -> Weights:
    name, names = ("embeddings", _ENCODER) if side == "encoder" else ("decoder_embeddings", _DECODER)
    table, has_languages = donor.take("embeddings.weight"), "lang_embeddings.weight" in donor.left
    weights = donor.layers({f"{name}.norm": ["layer_norm_emb"]}) | {
        f"{name}.tokens": table[order],
        f"{name}.positions": donor.take("position_embeddings.weight"),
        f"{name}.languages": donor.take("lang_embeddings.weight")[pair]
        if has_languages
        else torch.zeros_like(table[:2]),
    }
    for layer in range(layers):
        weights |= donor.layers(
            {f"{side}.layers.{layer}.{x}": [y.format(layer) for y in ys] for x, ys in names.items()}
        )
    return weights


def _directions(settings: Mapping[str, Any], pair: Sequence[str]) -> tuple[Direction, ...]:
    """Back-translation from A through B trains B to A."""
    steps = [*settings.get("mt_steps", []), *settings.get("bt_steps", [])]
    trained = {tuple(map(_code, step[-2:])) for step in steps}
    return tuple(direction for direction in ((pair[0], pair[1]), (pair[1], pair[0])) if direction in trained)


def _text_settings(original: _Original, pair: tuple[str, ...]) -> TextSettings:
    """A checkpoint does not record how its text was prepared, but its subwords show it."""
    subwords = original.subwords
    stripped: xlm.Stripped = ""
    lowercase = original.may_lowercase and _share(subwords, lambda subword: subword != subword.lower()) < _RARE
    if lowercase and _share(subwords, xlm.has_accent) < _RARE:
        stripped = "accents"
    elif "ro" in pair and _share(subwords, lambda subword: bool(set(subword) & set("ășşțţ"))) < _RARE:
        stripped = "romanian"
    if lowercase or stripped:
        lost = ["capitals"] * lowercase + {"accents": ["accents"], "romanian": ["Romanian diacritics"], "": []}[
            stripped
        ]
        progress.warn(f"This model's vocabulary has no {' or '.join(lost)}, so its input and output lose them.")
    if unspaced := {"ja", "th", "zh"} & set(pair):
        progress.warn(f"XLM splits {', '.join(sorted(unspaced))} into words with other tools. Split such text first.")
    return TextSettings(pair, lowercase=lowercase, segmenter="xlm", stripped=stripped)


def _share(subwords: Sequence[str], holds: Callable[[str], bool]) -> float:
    return sum(map(holds, subwords)) / max(1, len(subwords))
