"""The settings that follow from the data, the method and the network, when nobody has named them."""

from typing import Any

from nmtkit.models.checkpoint import Card
from nmtkit.models.config import ModelConfig
from nmtkit.training.config import Config
from nmtkit.training.texts import Texts

_PASSES = {"joint": 15, "mlm": 20, "tlm": 20, "round-trip": 3}  # and 10 for the rest
_FEWEST_STEPS, _MOST_STEPS = 1000, 300_000  # a shorter warm start than 400 updates is fatal
_LITTLE_TEXT, _FEWEST_BATCH_TOKENS = 5e6, 2200  # tokens


def arch(texts: Texts) -> str:
    return "tiny" if texts.tokens < _LITTLE_TEXT else "small" if texts.tokens < 1e8 else "base"


def suits_kinship(model: ModelConfig) -> bool:
    return model.kind == "transformer" and model.embeddings != "xlm"


def settings(given: Config, texts: Texts, steps: int | None, init: Card | None) -> dict[str, Any]:
    """`given` holds the method, the network, and whatever the user asked for."""
    model, method, masks = given.model, given.method, given.method in ("mlm", "tlm")
    tunes = bool(init and init.is_translator)
    sentences = 128 if model.width <= 256 else model.width
    if model.kind != "lstm":  # more of them where they are short
        sentences = max(sentences, _FEWEST_BATCH_TOKENS * texts.sentences // (texts.tokens + texts.sentences) // 8 * 8)
    sentences //= 2 if method == "round-trip" else 1  # each gives four examples
    per_batch = texts.per_batch(given.batch) if given.batch.tokens else sentences
    per_pass = texts.tokens / (given.masking.windows * given.masking.length) if masks else texts.sentences / per_batch
    per_pass /= 2 if given.to else 1
    steps = steps or min(max(int(_PASSES.get(method, 10) * per_pass) // 100 * 100, _FEWEST_STEPS), _MOST_STEPS)
    # On wider networks Muon's products would take longer than the gradient.
    muon = given.translates and model.kind != "lstm" and model.width <= 256 and not tunes
    rate = min(4e-3, 4e-3 * (128 / model.width) ** (0.5 if muon else 1.415))  # AdamW's is measured at 128 and 256
    if model.kind == "lstm":
        rate = 6e-3 * min(1, 256 / model.width)
    rate /= 2 if masks or model.norm == "post" else 1
    rate /= 4 if tunes and method != "round-trip" else 1
    found: dict[str, Any] = {
        "steps": steps,
        "pair_share": round(max(0.15, sum(map(len, texts.pairs)) / texts.sentences), 2),
        "optimizer": {
            "rate": float(f"{rate:.2g}"),
            "warmup": min(200 if model.width <= 256 else 4 * model.width, steps // 4),
            "label_smoothing": 0.1 if given.translates else 0.0,
        },
        "batch": {"sentences": sentences},
        "validation": {"patience": max(steps * 2 // 5, _FEWEST_STEPS)},
    }
    if muon:
        found["optimizer"] |= {"kind": "muon", "weight_decay": 0.05}
        found["optimizer"]["kinship"] = 0.7 if suits_kinship(model) and texts.tokens < _LITTLE_TEXT else 0.0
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
