"""Translating with a lexicon alone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nmtkit.lexicon.bigrams import Bigrams
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units, plain, split
from nmtkit.ragged import Ragged
from nmtkit.runtime.errors import InputError
from nmtkit.text.languages import Direction

_MOST_CANDIDATES = 8
_NAT = 0.06  # the difference of scores that weighs as much as one nat of the bigram model
_DROPPABLE, _DROP = 30, 0.5  # the most frequent words may be dropped, at this cost beside their best score


class WordByWord:
    """Translates words, drawing each from its candidates with probability ∝ exp(score / temperature).

    Given the `texts` of both languages, whole sentences are chosen to read like the second.
    """

    def __init__(self, lexicon: Lexicon, direction: Direction, temperature: float, texts: Sequence[Units] = ()) -> None:
        found = defaultdict(list)
        for source, target, word, translation, score in lexicon.entries:
            if (source, target) == direction:
                found[word].append((score, translation))
        if not found:
            raise InputError(
                f"The lexicon has no {'-'.join(direction)} entries. Make one for this data with `nmtkit embed`."
            )
        candidates: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for word, scored in found.items():
            candidates[plain(word, direction[0])] += scored
        self._language, self._temperature = direction[0], temperature
        self._bigrams = Bigrams(texts[1]) if texts else None
        self._rows = {word: row for row, word in enumerate(candidates)}
        numbers = {word: number for number, word in enumerate(self._bigrams.words if self._bigrams else [])}
        shape = len(candidates) + 1, min(_MOST_CANDIDATES, max(map(len, candidates.values())))
        self._candidates, self._scores = np.zeros(shape, np.int64), np.full(shape, -np.inf, np.float32)
        self._scores[-1, 0] = 0  # the last row is for words that are copied
        for row, scored in enumerate(candidates.values()):
            for rank, (score, translation) in enumerate(sorted(scored, reverse=True)[: shape[1]]):
                self._candidates[row, rank] = numbers.setdefault(translation, len(numbers))
                self._scores[row, rank] = score
        self._spellings = list(numbers)
        self._drops = np.full(shape[0], -np.inf, np.float32)
        little = texts[0].spellings[:_DROPPABLE] if texts else []
        self._drops[[self._rows[word] for word in little if word in self._rows]] = -_DROP

    def __call__(self, lines: Sequence[str], share: float, rng: np.random.Generator) -> tuple[Ragged, list[str]]:
        """Translate about `share` of the words, and copy the rest and unknown ones. Returns numbered words."""
        text, words = split(lines, self._language)
        rows = np.array([self._rows.get(plain(word, self._language), -1) for word in words], np.int64)[text.values]
        rows[rng.random(len(rows)) >= share] = -1
        candidates, scores = self._candidates[rows], self._scores[rows]
        candidates[rows < 0, 0] = len(self._spellings) + text.values[rows < 0]
        scores += self._temperature * rng.gumbel(size=scores.shape)
        if self._bigrams and share == 1:
            text = self._bigrams.choose(candidates, scores / _NAT, self._drops[rows], text.offsets)
        else:
            text = text.with_values(candidates[np.arange(len(rows)), scores.argmax(1)])
        used, numbers = np.unique(text.values, return_inverse=True)
        spellings = self._spellings + words
        return text.with_values(numbers), [spellings[number] for number in used.tolist()]
