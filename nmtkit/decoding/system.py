"""What `translate` needs of a MODEL, whoever made it, and how our own runs and checkpoints supply it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nmtkit.decoding.translator import LineTranslator, Translator
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Checkpoint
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


class Trained:
    """The languages and directions of one of our own models."""

    def __init__(self, found: Checkpoint, path: Path) -> None:
        self._languages, self._trained, self._owner = found.vocabulary().languages, found.metadata.directions, str(path)

    def direction(self, source: str | None, target: str | None) -> Direction:
        return languages.one_direction(self._languages, source, target, self._owner, self._trained)

    def among(self, directions: Sequence[Direction]) -> list[Direction]:
        """The trained ones. If none is, the model tries those whose languages it has."""
        own = {x: tuple(languages.matching(x, self._languages)) for x in {x for both in directions for x in both}}
        known = [(a, b) for a, b in directions if len(own[a]) == len(own[b]) == 1]
        if trained := [(a, b) for a, b in known if own[a] + own[b] in self._trained]:
            return trained
        for language in () if known else directions[0]:
            languages.require(language, self._languages, self._owner)
        progress.warn(f"{self._owner} was not trained to translate {languages.listed(known)}.")
        return known


class Checkpoints(Trained):
    """The chosen checkpoints of a run, or one checkpoint folder."""

    def __init__(self, path: Path, compute: Compute, which: str | None = None, batch_tokens: int | None = None) -> None:
        found = checkpoint.find(path, which)
        self._checkpoints = {Version(c.metadata.step, c.best, c.metadata.weights): c for c in found}
        self._compute, self._batch_tokens = compute, batch_tokens
        self.name, self.training = checkpoint.system_name(path, found[0]), found[0].metadata.training
        self.versions, self.folders = list(self._checkpoints), [c.folder for c in found]
        self._loaded: dict[Version, Translator] = {}
        self.translator(self.versions[0])  # so that a model that cannot translate is refused before any input is read
        super().__init__(found[0], path)

    def translator(self, version: Version) -> Translator:
        if version not in self._loaded:
            self._loaded.clear()  # so that two models are never held at once
            self._loaded[version] = Translator.load(self._checkpoints[version], self._compute, self._batch_tokens)
        return self._loaded[version]
