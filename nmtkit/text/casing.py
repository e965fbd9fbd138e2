"""Upper, lower and title case that keep the two i's of Turkic languages apart, and leave one-case scripts alone."""

import regex

from nmtkit.text.languages import primary
from nmtkit.text.words import composed

_TO_LOWER = str.maketrans("İI", "iı")
# Unicode gives these a second case, which ordinary text never uses: small Cherokee, and Georgian's Mtavruli.
_SECOND_CASE = regex.compile("[\\u13f8-\\u13fd\\uab70-\\uabbf\\u1c90-\\u1cbf]+")
_FIRST_SIGN_OF_WORD = regex.compile(r"(?<!\S)([^\s\p{L}\p{N}]*)(\p{L})")


def has_two_is(language: str) -> bool:
    return primary(language) in {"tr", "az", "crh", "gag"}


def lower(text: str, language: str) -> str:
    return _in_usual_case((composed(text).translate(_TO_LOWER) if has_two_is(language) else text).lower())


def upper(text: str, language: str) -> str:
    return _in_usual_case((composed(text).replace("i", "İ") if has_two_is(language) else text).upper())


def _in_usual_case(text: str) -> str:
    return text if text.isascii() else _SECOND_CASE.sub(lambda found: found[0].swapcase(), text)


def title(text: str, language: str) -> str:
    """Capitalise each whitespace-separated word, where `str.title` would give "Don'T" and "21St"."""
    return _FIRST_SIGN_OF_WORD.sub(lambda found: found[1] + upper(found[2], language).title(), lower(text, language))
