"""What `train` or `pretrain-lm` was asked to do, checked and settled before anything is written."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import msgspec
import numpy as np

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Checkpoint, Metadata
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text import languages
from nmtkit.training.data.texts import Texts, default_method
from nmtkit.training.settings import resolve
from nmtkit.training.settings.config import LANGUAGE_MODELS, Config, Inputs
lazy from nmtkit.lexicon.vectors import for_vocabulary


@dataclass(frozen=True, kw_only=True)
class Request:
    data: Path
    output: Path
    method: str | None = None  # or a language model's objective
    config: str | None = None
    arch: str | None = None
    steps: int | None = None
    seed: int | None = None
    pairs: int | None = None
    to: str | None = None
    assignments: Sequence[str] = ()
    init: Path | None = None
    lexicon: Path | None = None
    vectors: Path | None = None
    lm: Path | None = None
    accumulate: int = 1
    tensorboard: bool = False
    overwrite: bool = False
    overwrite_changed: bool = False


class Plan:
    def __init__(self, request: Request, begun: Config | None = None) -> None:
        """A run that has `begun` keeps its own settings, whatever the defaults have become since."""
        files.refuse_overwriting(request.output, [request.data])
        for path in filter(None, [request.init, request.lexicon, request.vectors, request.lm]):
            if path.resolve().is_relative_to(request.output.resolve()):
                raise UsageError(
                    f"{path} is an input, so {request.output} cannot be the output. Give -o another folder."
                )
        self.request, self.data = request, DataFolder(request.data)
        self.data.vocabulary.require_languages(self.data.languages, str(request.data))
        self.init, self.lm = self._checkpoint(request.init), self._checkpoint(request.lm)
        self.lexicon = Lexicon.load(request.lexicon, self.data.languages) if request.lexicon else None
        self.vectors = self._vectors()
        self.config, self.texts = self._settle()
        changed = resolve.changes(begun, self.config) if begun else []
        if changed and not request.overwrite_changed:
            raise InputError(
                f"{request.output} holds a run with other settings: {'; '.join(changed)}. "
                "Repeat the first command to resume it, give -o another folder, or add --overwrite."
            )
        self.resumes = bool(begun and not changed)
        if begun and self.resumes:
            self.config, self.texts = begun, Texts.read(self.data, begun.method, begun.pairs, begun.batch.longest)
        self._check()

    @property
    def fine_tunes(self) -> bool:
        return bool(self.init and self.init.metadata.is_translator)

    def metadata(self) -> Metadata:
        config = self.config
        return Metadata(
            run=self.request.output.resolve().name,
            step=0,
            model=config.model,
            directions=tuple(
                (a, b) for a, b in permutations(self.data.languages) if config.translates and config.to in ("", b)
            ),
            longest=config.masking.length - 2 if config.method in ("mlm", "tlm") else self._longest(),
            vocabulary=self.data.manifest.vocabulary,
            is_translator=config.translates,
            is_causal=config.method == "clm",
            training=msgspec.to_builtins(config) | {"warm_start_steps": config.warm_start_steps},
        )

    def _longest(self) -> int:
        return max(self.texts.longest, self.init.metadata.longest if self.init and self.fine_tunes else 0)

    def _checkpoint(self, path: Path | None) -> Checkpoint | None:
        if not path:
            return None
        (found,) = checkpoint.find(path)
        if found.metadata.vocabulary != self.data.manifest.vocabulary:
            raise InputError(
                f"{self.data.path} and {path} were made with different vocabularies. "
                f"Preprocess the text again with --vocab {path}."
            )
        return found

    def _vectors(self) -> np.ndarray | None:
        return for_vocabulary(self.request.vectors, self.data.vocabulary) if self.request.vectors else None

    def _settle(self) -> tuple[Config, Texts]:
        request, data, init = self.request, self.data, self.init
        pretraining = request.method in LANGUAGE_MODELS
        options = {name: getattr(request, name) for name in ("method", "arch", "steps", "seed", "pairs", "to")}
        asked = resolve.overrides(request.config, options, request.assignments, pretraining)
        one_way = asked.get("to") or (init and len(init.metadata.directions) == 1)
        given = resolve.checked(asked, "supervised" if one_way else default_method(data))
        if given.translates == pretraining:
            raise UsageError(f"This command cannot train with method {given.method}. Use train or pretrain-lm as fits.")
        if given.to:
            asked["to"] = languages.require(given.to, data.languages, str(data.path))
        texts = Texts.read(data, given.method, given.pairs, given.batch.longest)
        inputs = Inputs(
            data=data.manifest.tokens,
            vocabulary=data.manifest.vocabulary,
            init=init.metadata.weights[:16] if init else "",
            lexicon=_digest(repr(self.lexicon.entries).encode()) if self.lexicon else "",
            vectors="" if self.vectors is None else _digest(self.vectors.tobytes()),
            lm=self.lm.metadata.weights[:16] if self.lm else "",
        )
        return resolve.resolve(asked, given.method, texts, inputs, init.metadata if init else None), texts

    def _check(self) -> None:
        config, request = self.config, self.request
        if self.init and request.arch not in (None, config.arch):
            raise UsageError(
                f"--init fixes the network as {config.arch}, so --arch {request.arch} cannot hold. Leave it out."
            )
        if self.lexicon and not config.needs_lexicon:
            raise UsageError(f"These settings of {config.method} training use no lexicon. Leave --lexicon out.")
        if config.method != "round-trip" and self.lm:
            raise UsageError("Only --method round-trip uses --lm. To start from a language model, use --init.")
        if config.method == "round-trip" and not (self.lm and self.lm.metadata.is_causal):
            raise UsageError(
                "Round-tripping needs a left-to-right language model. "
                f"Make one with `nmtkit pretrain-lm {request.data} --objective clm -o LM`, and add --lm LM."
            )
        if self.lm and self.lm.metadata.model.positions < config.model.positions:
            raise UsageError(
                f"{request.lm} has too few positions. Train it with model.positions={config.model.positions}."
            )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
