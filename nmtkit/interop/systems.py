"""Opening the MODEL of `translate`: one of ours, or one from Hugging Face."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmtkit.decoding.system import Checkpoints, System, Version
from nmtkit.interop.pretrained import Pretrained
from nmtkit.models import hub
from nmtkit.runtime.device import Compute, choose
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text.languages import Direction
lazy from nmtkit.interop import prompts  # our own models need not wait for its table of languages


def open_system(
    path: Path,
    device: str | None = None,
    precision: str | None = None,
    which: str | None = None,
    batch_tokens: int | None = None,
    prefix: str | None = None,
) -> System:
    if not hub.holds(path):
        if prefix is not None:
            raise UsageError(f"--prefix is for Hugging Face models, and {path} is not one. Leave it out.")
        return Checkpoints(path, choose(device, precision, decoding=True), which, batch_tokens)
    if which:
        raise UsageError(f"{path} is a Hugging Face model, which has no checkpoints. Leave --checkpoints out.")
    if precision == "int8":
        raise UsageError(f"--precision int8 is for nmtkit's own networks. Leave it out, or convert {path} first.")
    return _HuggingFace(path, choose(device, precision or "float32"), batch_tokens, prefix)


class _HuggingFace:
    def __init__(self, path: Path, compute: Compute, batch_tokens: int | None, prefix: str | None) -> None:
        config = hub.config(path)
        if not config.is_encoder_decoder:
            raise InputError(f"{path} is a {config.model_type} model, which does not translate. Use {hub.FAMILIES}.")
        self.name, self.versions, self.folders = path.resolve().name, [Version()], [path] if path.exists() else []
        self.training: dict[str, Any] = {} if prefix is None else {"prefix": prefix}
        self._path, self._compute, self._batch_tokens = path, compute, batch_tokens
        self._tokenizer = hub.tokenizer(path)
        self._prompts = prompts.of(config, self._tokenizer, prefix, str(path))
        self._loaded: Pretrained | None = None

    def direction(self, source: str | None, target: str | None) -> Direction:
        return self._prompts.direction(source, target)

    def among(self, directions: Sequence[Direction]) -> list[Direction]:
        found = {direction: prompt for direction in directions if (prompt := self._prompts.find(direction))}
        if not found:
            raise self._prompts.refusal(directions[0])
        if len({(prompt, target) for (_, target), prompt in found.items()}) > len(set(found.values())):
            raise UsageError(f"{self._path} does not say which way it translates. Name it with --from and --to.")
        return list(found)

    def translator(self, version: Version) -> Pretrained:
        """The weights are fetched only now, when the options and the input have been checked."""
        if not self._loaded:
            model = hub.model("AutoModelForSeq2SeqLM", self._path, self._compute.dtype).to(self._compute.device)
            self._loaded = Pretrained(model, self._tokenizer, self._prompts.require, self._batch_tokens)
        return self._loaded
