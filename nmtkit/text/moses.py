"""Moses punctuation normalisation and tokenisation, as the papers use them. Both lose information."""

from functools import cache
from typing import Any

import regex
lazy import sacremoses  # takes a third of a second, which only --moses should pay

from nmtkit.text.languages import primary

_SPLITS_AT_APOSTROPHES = {"en", "fr", "it", "ga"}  # the languages whose apostrophes Moses can put back
_STAND_IN = "ǁ"  # a letter to Moses, so it never splits a word there
_MARKS = regex.compile(rf"[\p{{M}}\u200c\u200d{_STAND_IN}]")
_MARKS_AND_APOSTROPHES = regex.compile(rf"{_MARKS.pattern}|(?<=[\p{{L}}\p{{N}}])['’](?=\p{{L}})")
_INNER_CURLY = regex.compile(r"(?<=[\p{L}\p{M}\p{N}])’(?=\p{L})")


@cache
def _tool(name: str, language: str) -> Any:
    return getattr(sacremoses, name)(lang=primary(language))


def tokenize(text: str, language: str) -> str:
    # The normaliser turns an apostrophe beside an accented letter into a double quote.
    text = _tool("MosesPunctNormalizer", language).normalize(_INNER_CURLY.sub("'", text))
    inseparable = _MARKS if primary(language) in _SPLITS_AT_APOSTROPHES else _MARKS_AND_APOSTROPHES
    hidden = iter(inseparable.findall(text))
    tokens = _tool("MosesTokenizer", language).tokenize(inseparable.sub(_STAND_IN, text), escape=False, return_str=True)
    return regex.sub(_STAND_IN, lambda _: next(hidden), tokens)


def detokenize(text: str, language: str) -> str:
    return _tool("MosesDetokenizer", language).detokenize(text.split(), unescape=False)
