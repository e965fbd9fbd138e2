"""Words and sentence ends, found the same way in every script."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np
import regex
lazy from icu4py.breakers import WordBreaker

from nmtkit.text.languages import UNKNOWN, primary

_LETTERS = r"[\p{L}\p{M}\p{N}\u200c\u200d]+"
_RUN = regex.compile(_LETTERS)
_GLOTTAL_RUN = regex.compile(rf"{_LETTERS}(?:'(?=\p{{L}}){_LETTERS})*")
_SIGN = r"[^\s\u200b]"  # Khmer and Burmese may have a zero-width space between words
_WHOLE_WORD = regex.compile(rf"{_LETTERS}(?:(?:-|['’](?=\p{{L}})){_LETTERS})*|{_SIGN}")
_ELIDING_WORD = regex.compile(rf"{_LETTERS}(?:-{_LETTERS})*(?:['’](?=\p{{L}}))?|{_SIGN}")
# In these an apostrophe marks an elision, and so ends a word. Elsewhere it is a letter, or stands before an ending.
_ELIDING = set("ca co cy en fr frp fur ga gd ht it lb lij lld lmo nap oc pms rm sc scn vec wa".split())  # noqa: SIM905
_ROMANCE_ELISION = r"(?i:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:a|da|de|ne|su)ll)['’](?=\p{L})"
_WORD_OF_ANY_LANGUAGE = regex.compile(f"{_ROMANCE_ELISION}|{_WHOLE_WORD.pattern}")
# Scripts without spaces between words. ICU has a dictionary for each but Tibetan, which marks its syllables.
_SCRIPTS = r"\p{Han}", r"\p{Hiragana}\p{Katakana}", r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_SCRIPTS = [regex.compile(f"[{signs}]") for signs in _SCRIPTS]
UNSPACED = regex.compile(f"[{''.join(_SCRIPTS)}]")
_UNSPACED_SHARE = 0.2  # of the letters. A word takes fewer of these signs than of Latin ones
_SENTENCE_END = regex.compile(r"""(?<=[.!?…।॥؟]["'”’)\]]*(?:\s?»)?)\s+(?![\s»\p{Ll}])|(?<=[。！？])\s*""")


def composed(text: str) -> str:
    """NFC, so that text saved with separate accents equals text saved without."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Text for comparing without regard to case, in any language."""
    return composed(text).replace("İ", "i").replace("ı", "i").casefold()


def words(text: str, language: str) -> list[str]:
    """Runs of letters, marks or digits, with inner hyphens and apostrophes; any other sign stands alone.

    An elision ends a word, as in `l'été`, and scripts without spaces are cut by dictionary.
    """
    pattern = _ELIDING_WORD if primary(language) in _ELIDING else _WHOLE_WORD
    return _segmented((_WORD_OF_ANY_LANGUAGE if language == UNKNOWN else pattern).findall(text), text)


def plain_words(text: str, language: str) -> list[str]:
    """The words without any punctuation, a hyphen parting them."""
    pattern = _RUN if primary(language) in _ELIDING or language == UNKNOWN else _GLOTTAL_RUN
    return _segmented(pattern.findall(text.replace("’", "'")), text)


def segments(chunk: str) -> list[str]:
    """Text between two spaces: one word, or several in a script without spaces. Together they are the whole."""
    return list(WordBreaker(chunk, "und")) if UNSPACED.search(chunk) else [chunk]


def _segmented(chunks: list[str], text: str) -> list[str]:
    if text.isascii() or not UNSPACED.search(text):
        return chunks
    return [word for chunk in chunks for word in segments(chunk)]


def unspaced_script(lines: Sequence[str]) -> Literal["han", "kana", "other"] | None:
    """What much of a text is written in, if that has no spaces between words. Japanese is "kana"."""
    text = "".join(line[:200] for line in lines[:: 1 + len(lines) // 500])
    han, kana, other = (len(script.findall(text)) for script in _UNSPACED_SCRIPTS)
    if han + kana + other <= _UNSPACED_SHARE * sum(map(str.isalpha, text)):
        return None
    return "other" if other > han + kana else "kana" if kana > _UNSPACED_SHARE * han else "han"


def runs(text: str) -> list[str]:
    """Words as release 0.1 counted them, which the links in its tables still do."""
    return regex.findall(rf"{_ELIDING_WORD.pattern}|\u200b", text)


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
