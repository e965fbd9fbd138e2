"""Text as XLM's scripts prepare it: plain Moses, which may split a word at its marks, then fastBPE's codes."""

import re
import unicodedata
from functools import cache
from itertools import filterfalse
from typing import Any, Literal

import msgspec
import regex
lazy import sacremoses  # takes a third of a second
lazy import tokenizers

from nmtkit.text.languages import primary
from nmtkit.text.segmenters import UNKNOWN

Stripped = Literal["", "romanian", "accents"]  # which diacritics are removed
WORD_END = "</w>"
RESERVED = re.compile(r"<(/?s|pad|unk|special\d)>")
_PLAIN_ROMANIAN = str.maketrans("ĂăÂâÎîȘșŞşȚțŢţ", "AaAaIiSsSsTtTt")
_ACCENT = regex.compile(r"\p{Mn}")


@cache
def _moses(language: str) -> tuple[Any, Any]:
    normalizer = sacremoses.MosesPunctNormalizer(
        language, pre_replace_unicode_punct=True, post_remove_control_chars=True
    )
    return normalizer, sacremoses.MosesTokenizer(language)


def prepare(line: str, language: str, lowercase: bool, stripped: Stripped) -> str:
    normalizer, tokenizer = _moses(primary(language))
    line = normalizer.normalize(line)
    if stripped == "romanian" and primary(language) == "ro":
        line = line.translate(_PLAIN_ROMANIAN)
    line = tokenizer.tokenize(line, escape=False, return_str=True)
    line = line.lower() if lowercase else line
    return _ACCENT.sub("", unicodedata.normalize("NFD", line)) if stripped == "accents" else line


def has_accent(text: str) -> bool:
    return bool(_ACCENT.search(unicodedata.normalize("NFD", text)))


class Stored(msgspec.Struct):
    pieces: list[str]  # the last of a word ends in `</w>`
    merges: list[tuple[str, str]]


class Codes:
    def __init__(self, model: bytes) -> None:
        stored = msgspec.msgpack.decode(model, type=Stored)
        self._subwords = stored.pieces
        # A merge may pass through, or end in, a symbol that the dictionary lacks. Those are numbered after it.
        symbols = dict.fromkeys([*stored.pieces, *(part for a, b in stored.merges for part in (a, b, a + b))])
        numbers = {symbol: number for number, symbol in enumerate(symbols)}
        self._tokenizer = tokenizers.Tokenizer(
            tokenizers.models.BPE(
                numbers, stored.merges, unk_token=self._subwords[UNKNOWN], end_of_word_suffix=WORD_END
            )
        )
        self._tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()

    def __len__(self) -> int:
        return len(self._subwords)

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]:
        size = len(self)
        return [[n if n < size else UNKNOWN for n in self._tokenizer.encode(line).ids] for line in lines]

    def decode(self, ids: list[int]) -> str:
        subwords = (self._subwords[number] for number in ids)
        return "".join(filterfalse(RESERVED.fullmatch, subwords)).replace(WORD_END, " ").strip()

    def subword(self, number: int) -> str:
        """As XLM writes it, with `@@` inside a word."""
        subword = self._subwords[number]
        is_last = subword.endswith(WORD_END) or RESERVED.fullmatch(subword)
        return subword.removesuffix(WORD_END) if is_last else subword + "@@"
