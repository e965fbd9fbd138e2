"""Checkpoint folders, and finding them in a run. Loading one runs no code."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nmtkit.models import checksums, linear
from nmtkit.models.config import ModelConfig
from nmtkit.models.lstm import LSTM
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.models.transformer import LanguageModel, Transformer
from nmtkit.runtime import files
from nmtkit.runtime.device import Compute
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import FILES, Vocabulary

VERSION = 1
WEIGHTS_FILE, CONFIG_FILE, METRICS_FILE, CHECKPOINTS = (
    "model.safetensors",
    "config.json",
    "metrics.jsonl",
    "checkpoints",
)


class Metadata(msgspec.Struct, frozen=True):
    """`config.json`: what a checkpoint is."""

    run: str
    step: int
    model: ModelConfig
    directions: tuple[Direction, ...]  # those trained; none for a language model
    longest: int  # the most subwords in a sentence that it was trained on
    vocabulary: str  # its fingerprint
    is_translator: bool = True
    is_causal: bool = False  # a language model that writes left to right: a decoder that was never given a source
    training: dict[str, Any] = {}  # the run's settings, and `warm_start_steps`, for reports
    weights: str = ""  # their SHA-256
    version: int = VERSION


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    metadata: Metadata
    best: bool | None  # chosen on validation; unknown outside its run

    @staticmethod
    def open(folder: Path, best: bool | None = None) -> Checkpoint:
        metadata = files.read_record(folder / CONFIG_FILE, Metadata, VERSION)
        checksums.verify(folder / CONFIG_FILE)
        return Checkpoint(folder, metadata, best)

    def vocabulary(self) -> Vocabulary:
        for name in FILES:
            checksums.verify(self.folder / name)
        return Vocabulary.load(self.folder, self.metadata.vocabulary)

    def model(self, compute: Compute) -> Network:
        vocabulary, path = self.vocabulary(), self.folder / WEIGHTS_FILE
        checksums.verify(path)
        with _SkipInitialisation():
            model = network(self.metadata, vocabulary)
        try:
            weights = safetensors.torch.load_file(path)
            model.load_state_dict(
                {name: w.to(compute.device, compute.dtype) for name, w in weights.items()}, assign=True
            )
        except (safetensors.SafetensorError, RuntimeError) as error:
            if isinstance(error, torch.OutOfMemoryError):
                raise
            raise InputError(f"{path} is cut off or is not this model's weights. Use another checkpoint.") from error
        require_numbers(weights, path)
        if compute.int8:
            linear.quantize(model)
        return model.requires_grad_(False).eval()

    def translation_model(self, compute: Compute) -> EncoderDecoder:
        if not self.metadata.is_translator:
            raise InputError(
                f"{self.folder} is a language model, which cannot translate. "
                "Train it first: nmtkit train DATA --init THIS_RUN -o RUN."
            )
        model = self.model(compute)
        assert isinstance(model, EncoderDecoder)
        return model


def network(metadata: Metadata, vocabulary: Vocabulary) -> Network:
    """With random weights."""
    has_decoder = metadata.is_translator or metadata.is_causal
    kind = LSTM if metadata.model.kind == "lstm" else Transformer if has_decoder else LanguageModel
    return kind(metadata.model, len(vocabulary), len(vocabulary.languages))


def require_numbers(weights: Mapping[str, Tensor], path: Path) -> None:
    """Minus infinity passes, since a bias may ban a token with it."""
    for name, weight in weights.items():
        if weight.numel() and not weight.max() < torch.inf:
            raise InputError(f"{path} has NaN or infinity in {name}. Give a model saved before its training diverged.")


class _SkipInitialisation(TorchFunctionMode):
    """Leave weights undrawn when they are about to be loaded, which saves seconds on a large model."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> None:
    """Straight from their memory. Making bytes of them first would take twice as much again."""
    with files.staging(path) as scratch:
        staged = scratch / path.name
        try:
            safetensors.torch.save_file({name: x.cpu() for name, x in tensors.items()}, staged, notes)
        except safetensors.SafetensorError as error:
            raise InputError(f"Cannot write {path}: {error}.") from error
        staged.chmod(path.parent.stat().st_mode & 0o666)  # safetensors leaves it to its owner alone
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(path)


def save(folder: Path, metadata: Metadata, weights: Mapping[str, Tensor], vocabulary: Vocabulary) -> None:
    with files.staging(folder) as scratch:
        staged = scratch / folder.name
        write_tensors(staged / WEIGHTS_FILE, weights)
        vocabulary.save(staged)
        metadata = msgspec.structs.replace(metadata, weights=checksums.of(staged / WEIGHTS_FILE))
        files.write_record(staged / CONFIG_FILE, metadata)
        checksums.write(staged, {WEIGHTS_FILE: metadata.weights})
        files.remove(folder)
        staged.rename(folder)


def folder_of(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step}"


def steps_of(run: Path) -> list[int]:
    names = (folder.name.removeprefix("step-") for folder in (run / CHECKPOINTS).glob("step-*"))
    return sorted(int(name) for name in names if name.isdecimal())


def find(path: Path, which: str | None = None) -> list[Checkpoint]:
    """The checkpoints that `--checkpoints best|last|last:N|all|STEP,…` picks from a run, or the one folder given."""
    if is_from_transformers(path):
        raise InputError(f"{path} is a Hugging Face model. Give the output of `nmtkit convert {path} -o DIR`.")
    if (path / CONFIG_FILE).exists():
        run = path.resolve().parent.parent
        alone = Checkpoint.open(path)
        in_run = folder_of(run, alone.metadata.step) == path.resolve()
        folders, best = {alone.metadata.step: path}, _best_step(run) if in_run else None
    else:
        folders, best = {step: folder_of(path, step) for step in steps_of(path)}, _best_step(path)
    if not folders:
        problem = "holds no checkpoint" if path.is_dir() else "is not a folder" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give a run made by `nmtkit train`, or one of its checkpoint folders.")
    named = {"all": list(folders), "last": [max(folders)], "best": [best if best in folders else max(folders)]}
    named |= {f"last:{count}": list(folders)[-count:] for count in range(1, len(folders) + 1)}
    if len(folders) > 1 and best not in folders and "best" in (which or "best"):
        raise InputError(f"{path} does not hold or does not name its best checkpoint. Choose one with --checkpoints.")
    steps = set()
    for word in (which or "best").replace(" ", "").split(","):
        if word not in named and not (word.isdecimal() and int(word) in folders):
            known = ", ".join(map(str, folders))
            raise UsageError(
                f"--checkpoints {word}: use best, last, last:N up to {len(folders)}, all or one of {known}."
            )
        steps.update(named.get(word) or [int(word)])
    return [Checkpoint.open(folders[step], None if best is None else step == best) for step in sorted(steps)]


def is_from_transformers(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file() and b'"model_type"' in (path / CONFIG_FILE).read_bytes()


def system_name(path: Path, checkpoint: Checkpoint) -> str:
    return checkpoint.metadata.run if checkpoint.folder == path else path.resolve().name


def _best_step(run: Path) -> int | None:
    path = run / METRICS_FILE
    try:
        records = [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    except ValueError as error:
        raise InputError(f"{path} is damaged. Give one of the run's checkpoint folders by itself.") from error
    return max((record["step"] for record in records if record.get("best")), default=None)
