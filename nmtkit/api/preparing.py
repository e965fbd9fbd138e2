"""Making a data folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from nmtkit.api.tables import Place, as_html
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text import languages
lazy from nmtkit.corpus import prepare, sources
lazy from nmtkit.corpus.folder import Manifest
lazy from nmtkit.text.vocabulary import MODEL_FILE, Vocabulary

type Places = Place | Sequence[Place]


@dataclass(frozen=True, repr=False)
class Prepared:
    """A data folder, usable as its path. Printing it shows what the command prints."""

    path: Path
    _manifest: Manifest

    @property
    def counts(self) -> pa.Table:
        """A row for each file: its `name`, the rows `kept`, and those dropped for each reason that occurs."""
        counts = self._manifest.counts
        reasons = dict.fromkeys(reason for found in counts.values() for reason in found.dropped)
        dropped = {reason: [found.dropped.get(reason, 0) for found in counts.values()] for reason in reasons}
        return pa.table({"name": list(counts), "kept": [found.kept for found in counts.values()], **dropped})

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        lines = [
            f"{name}: {found.kept:,} kept" + (f"; dropped {prepare.describe(found.dropped)}" if found.dropped else "")
            for name, found in self._manifest.counts.items()
        ]
        return "\n".join([*lines, self._vocabulary()])

    def _repr_html_(self) -> str:
        return as_html(self.counts, self._vocabulary())

    def _vocabulary(self) -> str:
        size, settings = self._manifest.pieces, self._manifest.settings
        unit, asked = "words" if settings["vocab_type"] == "word" else "subwords", settings["vocab_size"]
        fewer = f" (the text does not support {asked:,})" if asked and size < asked else ""
        return f"vocabulary: {size:,} {unit}{fewer}"


def preprocess(
    folder: Place | None = None,
    *,
    langs: str | Sequence[str],
    output: Place,
    train: Places | None = None,
    valid: Places | None = None,
    test: Places | Mapping[str, Places] | None = None,
    mono: str | Sequence[str] | Mapping[str, Places] | None = None,
    columns: str | Mapping[str, str | int] | None = None,
    unpair: bool = False,
    max_mono: int | None = None,
    max_tokens: int = 254,
    vocab_size: int | None = None,
    vocab_type: Literal["bpe", "unigram", "word"] | None = None,
    vocab: Place | None = None,
    moses: bool = False,
    lowercase: bool = False,
    truecase: bool = False,
    seed: int = 1,
) -> Prepared:
    """Clean text, learn a vocabulary, and write a data folder.

    An option that repeats takes a list. One of the form `KEY=VALUE` also takes a mapping: `mono={"gu": "news.gu"}`.
    """
    codes = sources.parse_languages(langs if isinstance(langs, str) else ",".join(langs))
    if vocab and (vocab_size or vocab_type or moses or lowercase or truecase):
        raise UsageError("--vocab brings its own size, type and text settings. Leave those options out.")
    if lowercase and truecase:
        raise UsageError("--lowercase leaves no case for --truecase to keep. Use one of them.")
    if vocab_type not in (None, "bpe", "unigram", "word"):
        raise UsageError(f"--vocab-type {vocab_type}: use bpe, unigram or word.")
    if max_tokens < 1 or (max_mono is not None and max_mono < 1):
        raise UsageError("--max-tokens and --max-mono are at least 1.")
    named = sources.parse_columns(
        columns.split(",") if columns and isinstance(columns, str) else _words(columns), codes
    )
    options = prepare.Options(
        unpair, max_mono, max_tokens, vocab_size, vocab_type or "bpe", moses, lowercase, truecase, seed, named
    )
    found = sources.find(Path(folder) if folder else None, codes, named, *map(_words, (train, valid, test, mono)))
    vocabulary = _existing_vocabulary(Path(vocab), codes) if vocab else None
    return Prepared(Path(output), prepare.prepare(found, Path(output), options, vocabulary))


def _words(value: object) -> list[str]:
    """An option's values as the command line has them."""
    match value:
        case None | "":
            return []
        case Mapping():
            return [f"{key}={word}" for key, inner in value.items() for word in _words(inner)]
        case str() | os.PathLike():
            return [os.fspath(value)]
        case Iterable():
            return [word for inner in value for word in _words(inner)]
    return [str(value)]


def _existing_vocabulary(path: Path, wanted: Sequence[str]) -> Vocabulary:
    model = next((file for pattern in ("", "checkpoints/step-*/") for file in path.glob(pattern + MODEL_FILE)), None)
    if model is None:
        raise InputError(f"{path} holds no vocabulary. Give --vocab a data folder, a run or a checkpoint.")
    vocabulary = Vocabulary.load(model.parent)
    for language in wanted:
        languages.require(language, vocabulary.languages, str(path))
    return vocabulary
