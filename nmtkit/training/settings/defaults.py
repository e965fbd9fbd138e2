"""The settings that follow from the data, the method and the network, when nobody has named them."""

from collections.abc import Container

from msgspec.structs import replace

from nmtkit.models.config import ModelConfig
from nmtkit.training.data.texts import Texts
from nmtkit.training.methods import METHODS
from nmtkit.training.settings.config import Config, Tree

_FEWEST_STEPS, _MOST_STEPS = 1000, 300_000  # a shorter warm start than 400 updates is fatal
_LITTLE_TEXT, _FEWEST_BATCH_TOKENS = 5e6, 2200  # tokens
_NARROW = 256  # on wider networks Muon's products would take longer than the gradient
_WEIGHT_DECAYS = {"adamw": 0.01, "muon": 0.05, "sgd": 0.0}
_TEMPERATURE = 5.0  # as in Arivazhagan et al. (2019)
# A model that translates already does so better than any warm start would.
_FINE_TUNING = {
    "back_translation": {"warm_start": 0.0},
    "round_trip": {"warm_start": 0.0},
    "denoising": {"replace": 0.0},
}


def arch(texts: Texts) -> str:
    return "tiny" if texts.tokens < _LITTLE_TEXT else "small" if texts.tokens < 1e8 else "base"


def suits_ngram_embeddings(model: ModelConfig) -> bool:
    return model.kind == "transformer" and bool(model.filled().share_embeddings)


def layers(given: Config, texts: Texts, asked: Container[str], fine_tunes: bool) -> list[Tree]:
    """The later beat the earlier. `given` holds the method, the network and the `asked` keys, which the rest follow."""
    method, model, tuned = METHODS[given.method], given.model, given.recipe == "tuned"
    batch = given.batch if "batch.sentences" in asked else replace(given.batch, sentences=_sentences(given, texts))
    per_pass = texts.sentences / texts.per_batch(batch) / (2 if given.to and not texts.unaligned else 1)
    if method.masks:
        per_pass = texts.tokens / (given.masking.windows * given.masking.length)
    steps = min(max(int(method.passes * per_pass) // 100 * 100, _FEWEST_STEPS), _MOST_STEPS)
    steps = given.steps if "steps" in asked else steps
    narrow = tuned and method.translates and model.kind != "lstm" and model.width <= _NARROW and not fine_tunes
    kind = given.optimizer.kind if "optimizer.kind" in asked else "muon" if narrow else "adamw"
    shares_ngrams = narrow and kind != "sgd" and suits_ngram_embeddings(model) and texts.tokens < _LITTLE_TEXT
    rate = _rate(given, kind) / (2 if method.masks or model.norm == "post" else 1)
    rate /= 4 if fine_tunes and not method.rewards else 1
    derived = {
        "steps": steps,
        "pair_share": round(max(0.15, sum(map(len, texts.parallel.values())) / texts.sentences), 2),
        "optimizer": {
            "kind": kind,
            "rate": float(f"{rate:.2g}"),
            "weight_decay": _WEIGHT_DECAYS[kind],
            "warmup": min(200 if model.width <= _NARROW else 4 * model.width, steps // 4),
            "label_smoothing": 0.1 if method.translates else 0.0,
            "kinship": 0.7 if shares_ngrams else 0.0,
        },
        "batch": {"sentences": batch.sentences, "temperature": _TEMPERATURE if len(texts.languages) > 2 else 0.0},
        "validation": {"patience": max(steps * 2 // 5, _FEWEST_STEPS)},
    }
    recipe = [
        {"model": {"dropout": 0.2}} if method.translates and steps > 25 * per_pass else {},
        method.tuned(replace(given, steps=steps), steps / per_pass, fine_tunes),
    ]
    return [derived, method.settings, *(recipe if tuned else []), _FINE_TUNING if fine_tunes else {}]


def _sentences(given: Config, texts: Texts) -> int:
    sentences = 128 if given.model.width <= _NARROW else given.model.width
    if given.model.kind != "lstm":  # more of them where they are short
        sentences = max(sentences, _FEWEST_BATCH_TOKENS * texts.sentences // (texts.tokens + texts.sentences) // 8 * 8)
    return sentences // (2 if METHODS[given.method].rewards else 1)


def _rate(given: Config, kind: str) -> float:
    if kind == "sgd":  # its steps grow with the gradient, and a sentence's is that of many tokens
        return 1.0 if given.optimizer.mean == "tokens" else 0.1
    if given.model.kind == "lstm":
        return 6e-3 * min(1, 256 / given.model.width)
    return 4e-3 * min(1, 128 / given.model.width) ** (0.5 if kind == "muon" else 1.415)  # measured at 128 and 256
