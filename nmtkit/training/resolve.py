"""Settling a run's settings: defaults that follow from the data, then the config file, the options and `--set`."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from nmtkit import files
from nmtkit.errors import InputError, UsageError
from nmtkit.models.config import PRESETS, ModelConfig
from nmtkit.tables.lines import read_lines
from nmtkit.training.config import VERSION, Config, Inputs
from nmtkit.training.texts import Texts

Tree = dict[str, Any]
_NAMED = Path(__file__).parent / "presets"
_PASSES = {"supervised": 10, "unsupervised": 10, "joint": 15, "mlm": 20}
_FEWEST_STEPS, _MOST_STEPS = 1000, 300_000  # a shorter warm start than 400 updates is fatal
_REGULARISERS = ("dropout", "attention_dropout")


def overrides(config: str | None, options: Mapping[str, Any], assignments: Sequence[str], pretraining: bool) -> Tree:
    """All that the user asked for, the later beating the earlier."""
    tree = _config_file(config, pretraining) if config else {}
    if options.get("arch") and tree.get("arch") not in (None, options["arch"]):
        tree["model"] = {key: value for key, value in tree.get("model", {}).items() if key in _REGULARISERS}
    tree = _merged(tree, {key: value for key, value in options.items() if value is not None})
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment}: expected KEY=VALUE, such as optimizer.rate=1e-3.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text  # a word needs no quotes
        for name in reversed(key.strip().split(".")):
            value = {name: value}
        tree = _merged(tree, value)
    return tree


def checked(asked: Tree, method: str) -> Config:
    """What was asked for over placeholders, to catch a bad key or value before anything is built on it."""
    return _typed(_merged({"method": method, "arch": "tiny", "steps": 1, "model": {"heads": 1}}, asked))


def resolve(asked: Tree, method: str, texts: Texts, inputs: Inputs, fixed: ModelConfig | None) -> Config:
    """`fixed` is the network of `--init`."""
    arch = asked.get("arch") or ("tiny" if texts.tokens < 5e6 else "small" if texts.tokens < 1e8 else "base")
    if arch not in PRESETS and not fixed:
        raise UsageError(f"--arch {arch} is unknown. Use {', '.join(PRESETS)}.")
    shape = msgspec.to_builtins(fixed or PRESETS[arch])
    if fixed:
        arch = next((name for name, preset in PRESETS.items() if not _differences(preset, fixed)), "custom")
    given = _typed(_merged({"method": method, "steps": 1, "model": shape}, asked | {"arch": arch}))
    if fixed and (changed := _differences(fixed, given.model)):
        raise UsageError(f"--init fixes the network, so model.{changed[0]} cannot be set. Leave it out.")
    defaults = {"method": method, "model": shape}
    defaults = _merged(defaults, _defaults(given, texts, asked.get("steps")))
    config = _typed(_merged(defaults, asked | {"arch": arch, "inputs": msgspec.to_builtins(inputs)}))
    longest = config.masking.length if method == "mlm" else min(texts.longest, config.batch.longest) + 2
    if longest > config.model.positions:
        raise UsageError(f"The text needs {longest} positions. Use --set model.positions={longest}.")
    return config


def _defaults(given: Config, texts: Texts, steps: int | None) -> Tree:
    width, pretraining = given.model.width, given.method == "mlm"
    sentences = 128 if width <= 256 else width
    per_pass = (
        texts.tokens / (given.masking.windows * given.masking.length) if pretraining else texts.sentences / sentences
    )
    steps = steps or min(max(int(_PASSES[given.method] * per_pass) // 100 * 100, _FEWEST_STEPS), _MOST_STEPS)
    rate = min(4e-3, 4e-3 * (128 / width) ** 1.415)  # through the rates measured at widths 128 and 256
    defaults: Tree = {
        "steps": steps,
        "pair_share": round(max(0.15, sum(map(len, texts.pairs)) / texts.sentences), 2),
        "optimizer": {
            "rate": float(f"{rate / 2 if pretraining or given.model.norm == 'post' else rate:.2g}"),
            "warmup": min(200 if width <= 256 else 4 * width, steps // 4),
            "label_smoothing": 0.0 if pretraining else 0.1,
        },
        "batch": {"sentences": sentences},
        "validation": {"patience": max(steps * 2 // 5, _FEWEST_STEPS)},
    }
    if given.method == "supervised" and steps > 40 * per_pass:
        defaults["model"] = {"dropout": 0.3}  # little text seen many times
    return defaults


def _differences(one: ModelConfig, other: ModelConfig) -> list[str]:
    return [
        key for key in one.__struct_fields__ if key not in _REGULARISERS and getattr(one, key) != getattr(other, key)
    ]


def _config_file(name: str, pretraining: bool) -> Tree:
    named = sorted({path.name.partition(".")[0] for path in _NAMED.iterdir()})
    path = _NAMED / f"{name}{'.mlm' if pretraining else ''}.toml" if name in named else Path(name)
    if not path.exists():
        raise InputError(f"--config {name} is neither a file nor a named recipe ({', '.join(named)}).")
    return read_toml(path)


def read_toml(path: Path) -> Tree:
    try:
        tree = tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if isinstance(tree.get("version"), int):
        files.check_version(path, tree["version"], VERSION)
    return tree


def _typed(tree: Tree) -> Config:
    try:
        return msgspec.convert(tree, Config)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "")
        raise UsageError(f"Bad setting: {problem}. A run's config.toml shows every key.") from error


def _merged(base: Tree, over: Mapping[str, Any]) -> Tree:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in over.items()
    }


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
