"""Choosing among words' translations by how well they follow each other in real text.

The search may also swap two neighbours, and drop or add the little words that one language has and the other lacks.
"""

import numpy as np

from nmtkit.lexicon.units import Units
from nmtkit.ragged import Ragged
from nmtkit.runtime.jit import inner, loop

_WORDS = 2000  # rarer ones are all alike to the model
_DISCOUNT = 0.8
_FREQUENCY_WEIGHT = 0.7  # a lexicon's scores already prefer words of the right frequency
_RARE_LOG_FREQUENCY = -11.0
_ADDABLE = 12  # the most frequent words
_SWAP, _ADD = 2.0, 1.5  # costs, in nats


class Bigrams:
    """A Kneser-Ney model of `words`, which are numbered from 0. Any higher number is a rare word."""

    def __init__(self, text: Units) -> None:
        self.words = text.spellings[:_WORDS]
        rare, end = len(self.words), len(self.words) + 1
        tokens = text.sentences.with_values(np.minimum(text.sentences.values, rare)).append(end).values
        cells = np.roll(tokens, 1).astype(np.int64) * (end + 1) + tokens
        counts = np.bincount(cells, minlength=(end + 1) ** 2).reshape(end + 1, -1).astype(np.float32)
        seen = counts > 0
        novelty = seen.sum(0, dtype=np.float32) + 1
        spare = _DISCOUNT * seen.sum(1, np.float32, keepdims=True) + 1
        smoothed = np.maximum(counts - _DISCOUNT, 0) + spare * (novelty / novelty.sum())
        scores = np.log(smoothed / (counts.sum(1, keepdims=True) + 1))
        frequency = np.log((counts.sum(0) + 1) / len(tokens))
        scores -= frequency
        frequency[rare] = _RARE_LOG_FREQUENCY
        scores += _FREQUENCY_WEIGHT * frequency
        self._direct, self._joins = scores, scores.copy()  # a join may go by way of an added word
        self._addable = min(_ADDABLE, rare)
        for word in range(self._addable):
            np.maximum(self._joins, scores[:, word, None] - _ADD + scores[word], out=self._joins)

    def choose(self, candidates: np.ndarray, scores: np.ndarray, drops: np.ndarray, offsets: np.ndarray) -> Ragged:
        """The best sentences from [word, candidate] with `scores`, where `drops` scores leaving each word out."""
        rare, end = len(self.words), len(self.words) + 1
        chosen = _search(candidates, scores, drops, offsets, self._joins, _SWAP)
        text = Ragged(chosen, offsets).keep(chosen >= 0).append(-1)
        after = np.where(text.values < 0, end, np.minimum(text.values, rare))
        before = np.roll(after, 1)
        gaps = np.flatnonzero(self._joins[before, after] > self._direct[before, after])
        ways = self._direct[before[gaps], : self._addable] + self._direct[: self._addable, after[gaps]].T
        slots = np.stack([np.full(len(after), -1), text.values], axis=1)
        slots[gaps, 0] = ways.argmax(1)
        return Ragged(slots.ravel(), 2 * text.offsets).keep(slots.ravel() >= 0)


@loop
def _search(
    candidates: np.ndarray, scores: np.ndarray, drops: np.ndarray, offsets: np.ndarray, joins: np.ndarray, swap: float
) -> np.ndarray:
    """Viterbi's search. Returns what stands in each word's place, or -1.

    Each step has a state for each candidate of this word, of the word before (ending a swap), one for dropping this
    word, and one for each candidate of the next (starting a swap).
    """
    width, rare, end = candidates.shape[1], len(joins) - 2, len(joins) - 1
    dropped, ahead = 2 * width, 2 * width + 1
    chosen = np.empty(len(candidates), np.int64)
    shape = len(candidates) + 1, ahead + width
    totals, lasts = np.empty((2, shape[1]), np.float32), np.empty((2, shape[1]), np.int64)
    parents = np.zeros(shape, np.int16)
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for state in range(shape[1]):
            totals[start % 2, state], lasts[start % 2, state] = 0 if state == 0 else -np.inf, end
        for step in range(start, stop + 1):
            old, new = step % 2, 1 - step % 2
            for state in range(shape[1] if step < stop else 1):
                place, rank = _meaning(state, step, width)
                word, gain = end, 0.0
                if step < stop and state == dropped:
                    gain = drops[step]
                elif step < stop and start <= place < stop:
                    word, gain = min(candidates[place, rank], rare), scores[place, rank] - swap * (place > step)
                elif step < stop:
                    gain = -np.inf
                best, parent = -np.inf, 0
                if gain > -np.inf:
                    for source in range(ahead, shape[1]) if place < step else range(ahead):
                        total = totals[old, source] + (0 if state == dropped else joins[lasts[old, source], word])
                        if total > best:
                            best, parent = total, source
                totals[new, state], parents[step, state] = best + gain, parent
                lasts[new, state] = lasts[old, parent] if state == dropped else word
        state = parents[stop, 0]
        for step in range(stop - 1, start - 1, -1):
            place, rank = _meaning(state, step, width)
            chosen[step] = -1 if state == dropped else candidates[place, rank]
            state = parents[step, state]
    return chosen


@inner
def _meaning(state: int, step: int, width: int) -> tuple[int, int]:
    """Which word a state translates, and by which candidate."""
    if state > 2 * width:
        return step + 1, state - 2 * width - 1
    return step - (width <= state < 2 * width), state % width
