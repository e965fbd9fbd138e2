"""Settling a run's settings: defaults that follow from the data, then the config file, the options and `--set`."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import msgspec

from nmtkit.models.checkpoint import Metadata
from nmtkit.models.config import PRESETS, ModelConfig
from nmtkit.runtime import files, progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables.lines import read_lines
from nmtkit.training.data.texts import Texts
from nmtkit.training.methods import METHODS
from nmtkit.training.settings import defaults
from nmtkit.training.settings.config import VERSION, Config, Inputs, Tree

_NAMED = Path(__file__).parent / "presets"
_FIXED = ("seed", "pairs")  # no release changes these defaults, and 0.1 did not record what was named
_REGULARISERS = ("dropout", "attention_dropout")


def overrides(config: str | None, options: Mapping[str, Any], assignments: Sequence[str], pretraining: bool) -> Tree:
    """All that the user asked for, the later beating the earlier."""
    tree = _config_file(config, pretraining) if config else {}
    if options.get("arch") and tree.get("arch") not in (None, options["arch"]):
        tree["model"] = {key: value for key, value in tree.get("model", {}).items() if key in _REGULARISERS}
    tree = _merged(tree, {key: value for key, value in options.items() if value is not None})
    earlier: dict[str, str] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if earlier.get(key, text) != text:  # recipes rely on this, to change a setting that they give
            progress.say(f"--set {assignment} replaces {earlier[key]}.")
        earlier[key] = text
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
    shape = {"heads": 1, "kind": "lstm" if asked.get("arch") == "lstm" else "transformer"}
    given = _typed(_merged({"method": method, "arch": "tiny", "steps": 1, "model": shape}, asked))
    if given.method not in METHODS:
        raise UsageError(f"The method {given.method} is unknown. Use {', '.join(METHODS)}.")
    return given


def resolve(asked: Tree, method: str, texts: Texts, inputs: Inputs, init: Metadata | None = None) -> Config:
    """The model of `--init` fixes the network."""
    arch, fixed = asked.get("arch") or defaults.arch(texts), init and init.model
    if arch not in PRESETS and not fixed:
        raise UsageError(f"--arch {arch} is unknown. Use {', '.join(PRESETS)}.")
    shape = msgspec.to_builtins(fixed or PRESETS[arch]) | ({"vectors": True} if inputs.vectors else {})
    if fixed:
        arch = next((name for name, preset in PRESETS.items() if not _differences(preset, fixed)), "custom")
    given = _typed(_merged({"method": method, "steps": 1, "model": shape}, asked | {"arch": arch}))
    if fixed and (changed := _differences(fixed, given.model)):
        raise UsageError(f"--init fixes the network, so model.{changed[0]} cannot be set. Leave it out.")
    keys = sorted(key for key, _ in flattened(asked) if key != "version" and not key.startswith("inputs."))
    layers = defaults.layers(given, texts, keys, bool(init and init.is_translator))
    base = reduce(_merged, layers, {"method": method, "model": shape})
    config = _typed(_merged(base, asked | {"arch": arch, "inputs": msgspec.to_builtins(inputs) | {"asked": keys}}))
    masks = METHODS[method].masks
    needed = [side.longest + 2 for side in texts.parallel.values()] + [
        config.masking.length if masks else texts.longest + 2
    ]
    if max(needed) > config.model.positions:
        raise UsageError(f"The text needs {max(needed)} positions. Use --set model.positions={max(needed)}.")
    if masks and config.model.kind == "lstm":
        raise UsageError(f"An LSTM cannot be trained with --objective {method}. Use --objective clm, or a Transformer.")
    if config.optimizer.kind == "muon" and config.model.kind == "lstm":
        raise UsageError("Muon trains only Transformers. Use --set optimizer.kind=adamw.")
    if config.optimizer.kinship and not defaults.suits_ngram_embeddings(config.model):
        raise UsageError(
            "N-gram embeddings need a Transformer with one table of embeddings. Use --set optimizer.kinship=0."
        )
    return config


def changes(saved: Config, wanted: Config) -> dict[str, str]:
    """What the user has changed since a run began: an input, or a setting that was named then or is named now."""
    old, new = (dict(flattened(msgspec.to_builtins(config))) for config in (saved, wanted))
    named = {*saved.inputs.asked, *wanted.inputs.asked, *_FIXED, *(key for key in new if key.startswith("inputs."))}
    keys = (key for key in new if key in named and key not in ("inputs.asked", "recipe"))
    return {key: f"{key} was {old[key]!r}, now {new[key]!r}" for key in keys if old[key] != new[key]}


def read_config(path: Path) -> Config:
    try:
        return msgspec.convert(read_toml(path), Config)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged ({error}). Mend it, or add --overwrite.") from error


def _differences(one: ModelConfig, other: ModelConfig) -> list[str]:
    keys = (key for key in one.__struct_fields__ if key not in (*_REGULARISERS, "vectors"))
    return [key for key in keys if getattr(one, key) != getattr(other, key)]


def _config_file(name: str, pretraining: bool) -> Tree:
    named = sorted({path.name.partition(".")[0] for path in _NAMED.iterdir()})
    path = _NAMED / f"{name}{'.lm' if pretraining else ''}.toml" if name in named else Path(name)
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
