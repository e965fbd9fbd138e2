"""Truecasing: a sentence's first word takes the case that it has elsewhere, and gets its capital back afterwards."""

from collections import Counter
from collections.abc import Iterable, Mapping

import regex

from nmtkit.text import casing
from nmtkit.text.words import letter_runs

# Inside a line, only a sign that stands apart ends a sentence, so "e.g. this" is left alone.
_FIRST_WORD = regex.compile(r"(?<=(?:^|\s[.!?]\s)[^\p{L}\p{N}]*)\p{L}[\p{L}\p{M}\p{N}]*")
_MOST_WORDS = 100_000


def inner_words(lines: Iterable[str]) -> Counter[str]:
    return Counter(word for line in lines for word in letter_runs(_FIRST_WORD.sub("", line)))


def learn(counts: Counter[str], language: str) -> dict[str, str]:
    """The capitalised form and the usual one of each word that is mostly lower-case inside sentences."""
    forms = ((_capitalised(word, language), word) for word, _ in counts.most_common(_MOST_WORDS) if word.islower())
    return {capital: word for capital, word in forms if counts[word] > counts[capital]}


def apply(line: str, usually_lower: Mapping[str, str]) -> str:
    return _FIRST_WORD.sub(lambda found: usually_lower.get(found[0], found[0]), line)


def undo(line: str, language: str) -> str:
    return _FIRST_WORD.sub(lambda found: _capitalised(found[0], language), line)


def _capitalised(word: str, language: str) -> str:
    return casing.upper(word[0], language) + word[1:] if word.islower() else word  # "iPhone" stays
