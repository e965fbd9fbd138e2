"""What `train` or `pretrain-lm` was asked to do, checked and settled before anything is written."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Checkpoint, Metadata
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables.parallel import Pair
from nmtkit.text import languages
from nmtkit.training.data import lexicons
from nmtkit.training.data.selection import select
from nmtkit.training.data.texts import Texts
from nmtkit.training.methods import METHODS
from nmtkit.training.settings import resolve
from nmtkit.training.settings.config import Config, Inputs
lazy from nmtkit.lexicon.vectors import for_vocabulary


@dataclass(frozen=True, kw_only=True)
class Request:
    data: Path
    output: Path
    pretrains: bool = False  # a language model
    method: str | None = None
    config: str | None = None
    arch: str | None = None
    steps: int | None = None
    seed: int | None = None
    pairs: int | None = None
    to: str | None = None
    assignments: Sequence[str] = ()
    init: Path | None = None
    lexicons: Sequence[Path] = ()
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
        for path in filter(None, [request.init, *request.lexicons, request.vectors, request.lm]):
            if path.resolve().is_relative_to(request.output.resolve()):
                raise UsageError(
                    f"{path} is an input, so {request.output} cannot be the output. Give -o another folder."
                )
        self.request, self.data = request, DataFolder(request.data)
        self.data.vocabulary.require_languages(self.data.languages, str(request.data))
        self.init, self.lm = self._checkpoint(request.init), self._checkpoint(request.lm)
        self.lexicons = [Lexicon.load_for(path, self.data.languages) for path in request.lexicons]
        self.vectors = for_vocabulary(request.vectors, self.data.vocabulary) if request.vectors else None
        self.config, self.texts = self._settle()
        self.resumes = self.carries_on = False
        if begun:
            self._compare(begun)
        self.method = METHODS[self.config.method]
        self.texts = lexicons.with_word_lists(self.texts, self.lexicons, self.links, self.data)
        self._check()

    @property
    def fine_tunes(self) -> bool:
        return bool(self.init and self.init.metadata.is_translator)

    @property
    def links(self) -> list[Pair]:
        """The pairs of languages that need a lexicon."""
        directions = self.texts.unaligned if self.method.needs_lexicon(self.config) else {}
        return sorted({(min(direction), max(direction)) for direction in directions})

    def metadata(self) -> Metadata:
        config, method = self.config, self.method
        return Metadata(
            run=self.request.output.resolve().name,
            step=0,
            model=config.model,
            directions=method.directions(self.texts),
            longest=config.masking.length - 2 if method.masks else self._longest(),
            vocabulary=self.data.manifest.vocabulary,
            is_translator=method.translates,
            is_causal=method.learns == "causal LM",
            training=msgspec.to_builtins(config) | {"warm_start_steps": method.warm_start(config)},
        )

    def _compare(self, begun: Config) -> None:
        changed, wanted = resolve.changes(begun, self.config), self.config
        if changed and self.request.overwrite_changed:
            return
        if set(changed) == {"steps"} and "steps" in wanted.inputs.asked and wanted.steps > begun.steps:
            self.carries_on = True
            begun = replace(begun, steps=wanted.steps, first_steps=begun.scheduled_steps, inputs=wanted.inputs)
        elif changed:
            raise InputError(
                f"{self.request.output} holds a run with other settings: {'; '.join(changed.values())}. "
                "Repeat the first command to resume it, give -o another folder, or add --overwrite."
            )
        self.resumes, self.config, self.texts = True, begun, select(self.data, begun)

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

    def _settle(self) -> tuple[Config, Texts]:
        request, data, init = self.request, self.data, self.init
        options = {name: getattr(request, name) for name in ("method", "arch", "steps", "seed", "pairs", "to")}
        asked = resolve.overrides(request.config, options, request.assignments, request.pretrains)
        if init and 0 < len(known := {target for _, target in init.metadata.directions}) < len(data.languages):
            asked.setdefault("to", ",".join(sorted(known)))
        named = filter(None, resolve.checked(asked, "joint").to.split(","))
        if targets := sorted({languages.require(code.strip(), data.languages, str(data.path)) for code in named}):
            asked["to"] = ",".join(targets)
        given = resolve.checked(asked, _default_method(data, targets))
        if METHODS[given.method].translates == request.pretrains:
            raise UsageError(f"This command cannot train with method {given.method}. Use train or pretrain-lm as fits.")
        texts, entries = select(data, given), [entry for lexicon in self.lexicons for entry in lexicon.entries]
        inputs = Inputs(
            data=data.manifest.tokens,
            vocabulary=data.manifest.vocabulary,
            init=init.metadata.weights[:16] if init else "",
            lexicon=_digest(repr(entries).encode()) if entries else "",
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
        if (
            self.method.translates
            and (lost := set(self.texts.targets) - {x for _, x in self.metadata().directions})
            and config.to
        ):
            raise UsageError(f"{config.method} training has no text to learn {min(lost)} from. Leave --method out.")
        if self.lm and not self.method.rewards:
            raise UsageError("Only --method round-trip uses --lm. To start from a language model, use --init.")
        if self.method.rewards and not (self.lm and self.lm.metadata.is_causal):
            raise UsageError(
                "Round-tripping needs a left-to-right language model. "
                f"Make one with `nmtkit pretrain-lm {request.data} --objective clm -o LM`, and add --lm LM."
            )
        if self.lm and self.lm.metadata.model.positions < config.model.positions:
            raise UsageError(
                f"{request.lm} has too few positions. Train it with model.positions={config.model.positions}."
            )


def _default_method(data: DataFolder, targets: Sequence[str]) -> str:
    """One that uses all the text, or under `--to` the pairs alone, if they reach each of its languages."""
    if not data.pairs:
        return "unsupervised"
    paired = {language for pair in data.pairs for language in pair}
    return "supervised" if not data.monolingual or (targets and paired >= set(targets)) else "joint"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
