"""The joint vocabulary and the text settings that travel with it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from nmtkit.ragged import Ragged
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.text import casing, languages, marian, moses, truecasing, xlm
from nmtkit.text.segmenters import END, MASK, PAD, SPECIALS, UNKNOWN, Segmenter, Subwords, Words
from nmtkit.text.words import composed

__all__ = ["END", "MASK", "PAD", "SPECIALS", "UNKNOWN", "TextSettings", "Vocabulary"]

FILES = MODEL_FILE, SETTINGS_FILE = "vocabulary.model", "vocabulary.json"
VERSION = 1
_SEGMENTERS: dict[str, Callable[[bytes], Segmenter]] = {
    "subwords": Subwords,
    "words": Words,
    "marian": marian.Marian,
    "xlm": xlm.Codes,
}


class TextSettings(msgspec.Struct, frozen=True):
    languages: tuple[str, ...]
    moses: bool = False
    lowercase: bool = False
    truecase: bool = False
    segmenter: Literal["subwords", "words", "marian", "xlm"] = "subwords"
    usually_lower: dict[str, dict[str, str]] = {}  # for truecasing, by language: {"The": "the"}
    stripped: xlm.Stripped = ""  # only for XLM
    keeps_cherokee: bool = False  # lower-cased vocabularies of release 0.1 hold its small letters instead
    version: int = VERSION

    def prepare(self, line: str, language: str) -> str:
        line = composed(line)
        if self.segmenter == "xlm":
            return xlm.prepare(line, language, self.lowercase, self.stripped)
        if self.moses:
            line = moses.tokenize(line, language)
        if self.truecase:
            line = truecasing.apply(line, self.usually_lower[language])
        if self.lowercase:
            line = casing.lower(line, language) if self.keeps_cherokee else casing.lower(line, language).lower()
        return line

    def finish(self, line: str, language: str) -> str:
        if self.truecase:
            line = truecasing.undo(line, language)
        return moses.detokenize(line, language) if self.moses or self.segmenter == "xlm" else line


class Vocabulary:
    def __init__(self, model: bytes, settings: TextSettings) -> None:
        self.model = model
        self.settings = settings
        self._segmenter = _SEGMENTERS[settings.segmenter](model)

    def __len__(self) -> int:
        return len(self._segmenter)

    @property
    def languages(self) -> tuple[str, ...]:
        return self.settings.languages

    def own_code(self, language: str) -> str:
        """Its spelling of a language, which may be wider or narrower: `pt` for `pt-BR`."""
        return language if language in self.languages else languages.require(language, self.languages, "The model")

    def require_languages(self, wanted: Sequence[str], owner: str) -> None:
        if tuple(wanted) != self.languages:
            raise InputError(
                f"{owner} has the languages {','.join(wanted)}, but the vocabulary has {','.join(self.languages)}. "
                f"Preprocess with --langs {','.join(self.languages)}; your files may keep their names."
            )

    @cached_property
    def fingerprint(self) -> str:
        """Settings that are off do not count, so that a later release can add some."""
        used = {
            key: value for key, value in msgspec.structs.asdict(self.settings).items() if value and key != "version"
        }
        return hashlib.sha256(self.model + msgspec.json.encode(used, order="sorted")).hexdigest()[:16]

    def encode(self, lines: Iterable[str], language: str, threads: int | None = None) -> Ragged:
        language = self.own_code(language)
        return self.encode_prepared([self.settings.prepare(line, language) for line in lines], language, threads)

    def encode_prepared(self, lines: list[str], language: str | None = None, threads: int | None = None) -> Ragged:
        """Only Marian's subwords depend on the language; without one, it takes the shorter spelling of each line."""
        threads = 1 if len(lines) < 500 else threads or os.process_cpu_count() or 1
        return Ragged.from_rows(self._segmenter.encode(lines, language, threads))

    def decode_prepared(self, rows: Ragged) -> list[str]:
        return list(map(self._segmenter.decode, rows))

    def decode(self, rows: Ragged, language: str) -> list[str]:
        return [self.settings.finish(line, language) for line in self.decode_prepared(rows)]

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._segmenter.subword(int(number)) for number in ids]

    def save(self, folder: Path) -> None:
        files.write_bytes(folder / MODEL_FILE, self.model)
        files.write_record(folder / SETTINGS_FILE, self.settings)

    @staticmethod
    def load(folder: Path, fingerprint: str | None = None) -> Vocabulary:
        settings = files.read_record(folder / SETTINGS_FILE, TextSettings, VERSION)
        try:
            vocabulary = Vocabulary((folder / MODEL_FILE).read_bytes(), settings)
        except (RuntimeError, UnicodeDecodeError, msgspec.DecodeError) as error:
            raise InputError(f"{folder / MODEL_FILE} is damaged. Restore it from a copy.") from error
        if fingerprint not in (None, vocabulary.fingerprint):
            raise InputError(f"The vocabulary in {folder} is not the one that it was made with. Restore the original.")
        return vocabulary
