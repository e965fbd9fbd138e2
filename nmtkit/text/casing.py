"""Upper, lower and title case that keep the two i's of Turkic languages apart."""

import regex

from nmtkit.text.languages import primary

_TO_LOWER = str.maketrans("İI", "iı")
_FIRST_SIGN_OF_WORD = regex.compile(r"(?<!\S)([^\s\p{L}\p{N}]*)(\p{L})")


def has_two_is(language: str) -> bool:
    return primary(language) in {"tr", "az", "crh", "gag"}


def lower(text: str, language: str) -> str:
    return (text.translate(_TO_LOWER) if has_two_is(language) else text).lower()


def upper(text: str, language: str) -> str:
    return (text.replace("i", "İ") if has_two_is(language) else text).upper()


def title(text: str, language: str) -> str:
    """Capitalise each whitespace-separated word, where `str.title` would give "Don'T" and "21St"."""
    return _FIRST_SIGN_OF_WORD.sub(lambda found: found[1] + upper(found[2], language).title(), lower(text, language))
