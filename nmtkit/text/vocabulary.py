"""The joint SentencePiece vocabulary and the text settings that travel with it."""

import hashlib
import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import regex
import sentencepiece

from nmtkit import files
from nmtkit.errors import InputError, UsageError
from nmtkit.ragged import Ragged
from nmtkit.text import casing, moses
from nmtkit.text.words import composed

PAD, UNKNOWN, MASK, END = range(4)  # END is `</s>`, which also starts a translation
SPECIALS = 4
FILES = MODEL_FILE, SETTINGS_FILE = "vocabulary.model", "vocabulary.json"
VERSION = 1

_SPACE = "▁"  # how SentencePiece writes a space
_BYTES = 256
_SAMPLE_LINES = 1_000_000  # per language
_ALPHABET_COVERAGE = 0.9999  # per language; rarer characters are spelt in bytes


class TextSettings(msgspec.Struct, frozen=True):
    languages: tuple[str, ...]
    moses: bool = False
    lowercase: bool = False
    version: int = VERSION

    def prepare(self, line: str, language: str) -> str:
        line = composed(line)
        if self.moses:
            line = moses.tokenize(line, language)
        return casing.lower(line, language) if self.lowercase else line

    def finish(self, line: str, language: str) -> str:
        return moses.detokenize(line, language) if self.moses else line


class Vocabulary:
    def __init__(self, model: bytes, settings: TextSettings) -> None:
        self.model = model
        self.settings = settings
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self._pieces.get_piece_size()

    @property
    def languages(self) -> tuple[str, ...]:
        return self.settings.languages

    @cached_property
    def fingerprint(self) -> str:
        settings = self.settings.languages, self.settings.moses, self.settings.lowercase
        return hashlib.sha256(self.model + msgspec.json.encode(settings)).hexdigest()[:16]

    def encode(self, lines: Iterable[str], language: str) -> Ragged:
        return self.encode_prepared([self.settings.prepare(line, language) for line in lines])

    def encode_prepared(self, lines: list[str]) -> Ragged:
        rows = self._pieces.encode(lines, num_threads=1 if len(lines) < 500 else os.cpu_count())
        for number, line in enumerate(lines):
            if _SPACE in line:
                rows[number] = self._encode_space_signs(line)
        return Ragged.from_rows(rows)

    def _encode_space_signs(self, line: str) -> list[int]:
        """Spell each literal `▁` in bytes, since as a piece it would come back as a space."""
        sign = [self._pieces.piece_to_id(f"<0x{byte:02X}>") for byte in _SPACE.encode()]
        first, *rest = line.split(_SPACE)
        ids = self._pieces.encode(first)
        for part in rest:
            # No piece holds a line break, so one in front takes the opening space that every text is given.
            ids += sign + self._pieces.encode("\n" + part)[2:]
        return ids

    def decode_prepared(self, rows: Ragged) -> list[str]:
        return [self._pieces.decode(row) if row else "" for row in rows]

    def decode(self, rows: Ragged, language: str) -> list[str]:
        return [self.settings.finish(line, language) for line in self.decode_prepared(rows)]

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._pieces.id_to_piece(int(number)) for number in ids]

    def save(self, folder: Path) -> None:
        files.write_bytes(folder / MODEL_FILE, self.model)
        files.write_record(folder / SETTINGS_FILE, self.settings)

    @staticmethod
    def load(folder: Path, fingerprint: str | None = None) -> "Vocabulary":
        settings = files.read_record(folder / SETTINGS_FILE, TextSettings, VERSION)
        try:
            vocabulary = Vocabulary((folder / MODEL_FILE).read_bytes(), settings)
        except RuntimeError as error:
            raise InputError(f"{folder / MODEL_FILE} is damaged. Restore it from a copy.") from error
        if fingerprint not in (None, vocabulary.fingerprint):
            raise InputError(f"The vocabulary in {folder} is not the one that it was made with. Restore the original.")
        return vocabulary


def learn(
    text: Mapping[str, Sequence[str]], settings: TextSettings, size: int | None, kind: str, seed: int
) -> Vocabulary:
    """Learn at most `size` pieces from each language's raw lines; without a size, as many as the text supports."""
    sample: list[str] = []
    alphabet = {" "}
    for language in settings.languages:
        lines = text[language]
        chosen = np.sort(np.random.default_rng(seed).permutation(len(lines))[:_SAMPLE_LINES])
        prepared = [settings.prepare(lines[number], language) for number in chosen]
        alphabet |= _alphabet(prepared)
        sample += prepared
    minimum = SPECIALS + _BYTES + len(alphabet)
    if size is None:
        size = _size_for(sum(len(line) for lines in text.values() for line in lines))
        distinct_words = len({word for line in sample[:: 1 + len(sample) // 100_000] for word in line.split()})
        size = min(max(size, 2 * minimum), minimum + distinct_words)
    if size < minimum:
        raise UsageError(f"--vocab-size {size} cannot hold this text's alphabet. Use at least {minimum}.")
    outside = regex.compile(f"[^{regex.escape(''.join(sorted(alphabet)))}]")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(outside.sub(" ", line) for line in sample),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 20,
        pad_id=PAD,
        unk_id=UNKNOWN,
        bos_id=MASK,
        bos_piece="<mask>",
        eos_id=END,
        minloglevel=2,
    )
    return Vocabulary(model.getvalue(), settings)


def _alphabet(lines: Sequence[str]) -> set[str]:
    counts: Counter[str] = Counter()
    for start in range(0, len(lines), 50_000):
        codes = np.bincount(np.frombuffer("".join(lines[start : start + 50_000]).encode("utf-32-le"), np.uint32))
        counts.update({chr(code): int(codes[code]) for code in np.flatnonzero(codes)})
    alphabet, left = set(), _ALPHABET_COVERAGE * counts.total()
    for character, count in counts.most_common():
        if left > 0 and character >= " " and character not in (_SPACE, "▅"):  # SentencePiece reserves both
            alphabet.add(character)
        left -= count
    return alphabet


def _size_for(characters: int) -> int:
    sizes = ((15_000_000, 4_000), (150_000_000, 8_000), (600_000_000, 16_000))
    return next((size for most, size in sizes if characters < most), 32_000)
