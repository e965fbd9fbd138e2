"""What `translate` needs of a MODEL, whoever made it, and how our own runs and checkpoints supply it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nmtkit.decoding.translator import LineTranslator, Translator
from nmtkit.models import checkpoint
from nmtkit.runtime import progress
from nmtkit.runtime.device import Compute
from nmtkit.text import languages
from nmtkit.text.languages import Direction


class Version(NamedTuple):
    """One set of weights. An outside system has just one, of which nothing is known."""

    step: int | None = None
    best: bool | None = None
    weights: str = ""  # their SHA-256


class System(Protocol):
    name: str
    versions: list[Version]
    training: dict[str, Any]  # its settings, for reports
    folders: list[Path]  # which no output may overwrite

    def direction(self, source: str | None, target: str | None) -> Direction:
        """The direction for plain text, from `--from` and `--to`."""

    def among(self, directions: Sequence[Direction]) -> list[Direction]:
        """Those of these directions that it should translate. If that would be none, it refuses or warns."""

    def translator(self, version: Version) -> LineTranslator: ...


class Checkpoints:
    """The chosen checkpoints of a run, or one checkpoint folder."""

    def __init__(self, path: Path, compute: Compute, which: str | None = None, batch_tokens: int | None = None) -> None:
        found = checkpoint.find(path, which)
        self._checkpoints = {Version(c.metadata.step, c.best, c.metadata.weights): c for c in found}
        self._owner, self._compute, self._batch_tokens = str(path), compute, batch_tokens
        self.name, self.training = checkpoint.system_name(path, found[0]), found[0].metadata.training
        self.versions, self.folders = list(self._checkpoints), [c.folder for c in found]
        self._trained = found[0].metadata.directions
        self._loaded: dict[Version, Translator] = {}
        self._languages = self.translator(self.versions[0]).vocabulary.languages

    def direction(self, source: str | None, target: str | None) -> Direction:
        if len(self._trained) == 1 and not (source or target):
            return self._trained[0]
        return languages.one_direction(self._languages, source, target, self._owner)

    def among(self, directions: Sequence[Direction]) -> list[Direction]:
        own = {x: languages.require(x, self._languages, self._owner) for direction in directions for x in direction}
        if trained := [(a, b) for a, b in directions if (own[a], own[b]) in self._trained]:
            return trained
        for direction in directions:
            progress.warn(f"{self._owner} was not trained to translate {'-'.join(direction)}.")
        return list(directions)

    def translator(self, version: Version) -> Translator:
        if version not in self._loaded:
            self._loaded.clear()  # so that two models are never held at once
            self._loaded[version] = Translator.load(self._checkpoints[version], self._compute, self._batch_tokens)
        return self._loaded[version]
