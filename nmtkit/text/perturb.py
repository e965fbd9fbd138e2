"""The misspelling and case noise of Niu et al. (2020)."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import regex

from nmtkit.text import casing
from nmtkit.text.words import composed, segments

DEFAULT_PROBABILITY = {"misspell": 0.1, "case": 0.5}

_CHUNK = regex.compile(r"\S+")
_GRAPHEME = regex.compile(r"\X")
_LETTER = regex.compile(r"\p{L}")
_SCRIPTS = regex.compile(
    "|".join(
        rf"(\p{{Script={name}}})"
        for name in ("Latin", "Cyrillic", "Greek", "Arabic", "Hebrew", "Han", "Hiragana", "Katakana", "Hangul")
    )
)
_KEYS = {
    key: (row, column + row / 2)  # each row of the keyboard sits half a key right of the one above
    for row, keys in enumerate(["qwertyuiop", "asdfghjkl", "zxcvbnm"])
    for column, key in enumerate(keys)
}
_NEIGHBOURS = {
    key: [other for other, (r, c) in _KEYS.items() if other != key and abs(r - row) <= 1 and abs(c - column) <= 1]
    for key, (row, column) in _KEYS.items()
}


def _script(letter: str) -> int:
    """A number shared by the letters of one script. Those not listed each lie in one block of 128 code points."""
    found = _SCRIPTS.match(letter)
    return -found.lastindex if found else ord(letter[0]) // 128


def graphemes(lines: Iterable[str]) -> set[str]:
    seen: set[str] = set()
    for word in {word for line in lines for word in line.split(" ")}:
        seen.update(word if word.isascii() else _GRAPHEME.findall(composed(word)))
    return seen


class Alphabet:
    """The letters of a text as whole graphemes, by script and case, from which typing errors are drawn."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._letters: dict[tuple[int, bool], list[str]] = defaultdict(list)
        for letter in sorted(filter(_LETTER.match, graphemes(lines))):
            # A letter that ends in a virama or joiner would fuse with the one that it is put before.
            if len(_GRAPHEME.findall(letter + letter)) == 2:
                self._letters[_script(letter), letter.isupper()].append(letter)

    def like(self, letter: str) -> list[str]:
        return self._letters.get((_script(letter), letter.isupper()), [letter])


@dataclass(frozen=True)
class Perturbation:
    kind: str
    probability: float
    seed: int
    language: str
    alphabet: Alphabet

    def __call__(self, line: str, number: int) -> str:
        """Perturb line `number`. The result depends on the seed and the number, not on the lines before it."""
        if not self.probability:
            return line
        line, rng = composed(line), random.Random(f"{self.seed} {self.kind} {number}")
        if self.kind == "case":
            changes: list[Callable[[str, str], str]] = [casing.upper, casing.lower, casing.title]
            return rng.choice(changes)(line, self.language) if rng.random() < self.probability else line

        def maybe_misspell(word: str) -> str:
            return self._misspell(word, rng) if _LETTER.search(word) and rng.random() < self.probability else word

        if line.isascii():
            return _CHUNK.sub(lambda chunk: maybe_misspell(chunk[0]), line)
        return _CHUNK.sub(lambda chunk: "".join(map(maybe_misspell, segments(chunk[0]))), line)

    def _misspell(self, word: str, rng: random.Random) -> str:
        """Delete, insert or substitute one letter."""
        signs = _GRAPHEME.findall(word)
        letters = [place for place, sign in enumerate(signs) if _LETTER.search(sign)]
        place = rng.choice(letters)
        letter = signs[place]
        if neighbours := letter.isascii() and _NEIGHBOURS.get(letter.lower()):
            substitutes = [key.upper() if letter.isupper() else key for key in neighbours]
        else:
            substitutes = [other for other in self.alphabet.like(letter) if other != letter]
        extra = rng.choice(self.alphabet.like(letter))
        edits = [rng.choice([extra + letter, letter + extra])]
        if substitutes:
            edits.append(rng.choice(substitutes))
        if len(letters) > 1:
            edits.append("")
        signs[place] = rng.choice(edits)
        return "".join(signs)
