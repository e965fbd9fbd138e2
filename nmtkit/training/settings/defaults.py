"""The settings that follow from the data, the method and the network, when nobody has named them."""

from collections.abc import Container
from typing import Any

from nmtkit.models.checkpoint import Metadata
from nmtkit.models.config import ModelConfig
from nmtkit.training.data.texts import Texts
from nmtkit.training.settings.config import Config

_PASSES = {"joint": 15, "mlm": 20, "tlm": 20, "round-trip": 3}  # and 10 for the rest
_FEWEST_STEPS, _MOST_STEPS = 1000, 300_000  # a shorter warm start than 400 updates is fatal
_LITTLE_TEXT, _FEWEST_BATCH_TOKENS = 5e6, 2200  # tokens
_WEIGHT_DECAYS = {"adamw": 0.01, "muon": 0.05, "sgd": 0.0}


def arch(texts: Texts) -> str:
    return "tiny" if texts.tokens < _LITTLE_TEXT else "small" if texts.tokens < 1e8 else "base"


def suits_kinship(model: ModelConfig) -> bool:
    return model.kind == "transformer" and model.embeddings != "xlm"


def settings(given: Config, texts: Texts, asked: Container[str], init: Metadata | None) -> dict[str, Any]:
    """`given` holds the method, the network, and the values of the `asked` keys, which the rest follow."""
    model, method, masks = given.model, given.method, given.method in ("mlm", "tlm")
    tunes = bool(init and init.is_translator)
    sentences = 128 if model.width <= 256 else model.width
    if model.kind != "lstm":  # more of them where they are short
        sentences = max(sentences, _FEWEST_BATCH_TOKENS * texts.sentences // (texts.tokens + texts.sentences) // 8 * 8)
    sentences //= 2 if method == "round-trip" else 1  # each gives four examples
    per_batch = texts.per_batch(given.batch) if given.batch.tokens or "batch.sentences" in asked else sentences
    per_pass = texts.tokens / (given.masking.windows * given.masking.length) if masks else texts.sentences / per_batch
    per_pass /= 2 if given.to else 1
    steps = min(max(int(_PASSES.get(method, 10) * per_pass) // 100 * 100, _FEWEST_STEPS), _MOST_STEPS)
    steps = given.steps if "steps" in asked else steps
    # On wider networks Muon's products would take longer than the gradient.
    narrow = given.translates and model.kind != "lstm" and model.width <= 256 and not tunes
    kind = given.optimizer.kind if "optimizer.kind" in asked else "muon" if narrow else "adamw"
    rate = _rate(given, kind)
    rate /= 2 if masks or model.norm == "post" else 1
    rate /= 4 if tunes and method != "round-trip" else 1
    found: dict[str, Any] = {
        "steps": steps,
        "pair_share": round(max(0.15, sum(map(len, texts.pairs)) / texts.sentences), 2),
        "optimizer": {
            "kind": kind,
            "weight_decay": _WEIGHT_DECAYS[kind],
            "rate": float(f"{rate:.2g}"),
            "warmup": min(200 if model.width <= 256 else 4 * model.width, steps // 4),
            "label_smoothing": 0.1 if given.translates else 0.0,
        },
        "batch": {"sentences": sentences},
        "validation": {"patience": max(steps * 2 // 5, _FEWEST_STEPS)},
    }
    if narrow and kind != "sgd" and suits_kinship(model) and texts.tokens < _LITTLE_TEXT:
        found["optimizer"]["kinship"] = 0.7
    if method == "supervised" and steps > 40 * per_pass:
        found["model"] = {"dropout": 0.3}  # little text seen many times
    elif given.translates and steps > 25 * per_pass:
        found["model"] = {"dropout": 0.2}
    if given.back_translates and model.kind != "lstm" and not tunes:
        found["noise"] = {"split": 0.1, "drop": 0.04, "mask": 0.04}
        found["back_translation"] = {"warm_start": round(min(0.4, max(0.2, 600 / steps)), 2), "word_share": (0.75, 0.0)}
    if method == "supervised" and model.kind != "lstm":
        found["batch"]["ahead"] = 8  # with nothing to generate, more would only make batches less varied
    if method == "denoise":
        found["noise"] = {"shuffle": 0.0, "swaps": 0.5, "drop": 0.0, "mask": 0.0}
    if init and tunes:  # it translates better than any warm start would
        found |= {"back_translation": {"warm_start": 0.0}, "round_trip": {"warm_start": 0.0}}
        found |= {"denoising": {"replace": 0.0}, "to": init.directions[0][1] if len(init.directions) == 1 else ""}
    return found


def _rate(given: Config, kind: str) -> float:
    if kind == "sgd":  # its steps grow with the gradient, and a sentence's is that of many tokens
        return 1.0 if given.optimizer.mean == "tokens" else 0.1
    if given.model.kind == "lstm":
        return 6e-3 * min(1, 256 / given.model.width)
    return 4e-3 * min(1, 128 / given.model.width) ** (0.5 if kind == "muon" else 1.415)  # measured at 128 and 256
