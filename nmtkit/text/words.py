"""Words and sentence ends, found the same way in every script."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex

_LETTERS = r"[\p{L}\p{M}\p{N}\u200c\u200d]+"
_WORD = regex.compile(rf"{_LETTERS}(?:-{_LETTERS})*(?:['’](?=\p{{L}}))?|\S")
_RUN = regex.compile(_LETTERS)
_SENTENCE_END = regex.compile(r"""(?<=[.!?…।॥؟]["'”’)\]]*(?:\s?»)?)\s+(?![\s»\p{Ll}])|(?<=[。！？])\s*""")


def composed(text: str) -> str:
    """NFC, so that text saved with separate accents equals text saved without."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Text for comparing without regard to case, in any language."""
    return composed(text).replace("İ", "i").replace("ı", "i").casefold()


def words(text: str) -> list[str]:
    """Runs of letters, marks or digits, with inner hyphens and an eliding apostrophe; any other sign stands alone."""
    return _WORD.findall(text)


def letter_runs(text: str) -> list[str]:
    """The words of a text without any punctuation."""
    return _RUN.findall(text)


def without_accents(word: str) -> str:
    """Remove the accents of Latin, Greek and Cyrillic letters. The vowel signs of other scripts stay."""
    return "".join(sign for sign in unicodedata.normalize("NFD", word) if not "\u0300" <= sign <= "\u036f")


def sentence_keys(lines: Sequence[str]) -> list[str]:
    """Equal for sentences that differ only in case, spaces and punctuation. Each distinct sign is looked up once."""
    text = folded("".join([line.replace("\n", " ") + "\n" for line in lines]))
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    kept = np.bincount(codes) > 0
    kept[kept.copy()] = [sign == "\n" or bool(_RUN.match(sign)) for sign in map(chr, np.flatnonzero(kept))]
    keys = codes[kept[codes]].tobytes().decode("utf-32-le").split("\n")
    return [key or folded(line).strip() for key, line in zip(keys, lines, strict=False)]


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
