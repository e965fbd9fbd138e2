"""Endless seeded shuffles that take no memory. How much each has given is all that a resume needs."""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass
class Streams:
    seed: int
    given: dict[str, int]  # by name

    def take(self, name: str, size: int, count: int) -> np.ndarray:
        """The next `count` numbers below `size`. Each comes once in every pass."""
        numbers = self.peek(name, size, count)
        self.advance(name, count)
        return numbers

    def peek(self, name: str, size: int, count: int) -> np.ndarray:
        passes, places = np.divmod(self.given.get(name, 0) + np.arange(count, dtype=np.uint64), size)
        key = np.random.SeedSequence([self.seed, zlib.crc32(name.encode())]).generate_state(1, np.uint64)
        return _permuted(places, size, _scrambled(passes + key))

    def advance(self, name: str, count: int) -> int:
        """Move a stream on, and return where it was."""
        self.given[name] = self.given.get(name, 0) + count
        return self.given[name] - count


def _permuted(places: np.ndarray, size: int, keys: np.ndarray) -> np.ndarray:
    """A Feistel network permutes numbers of an even count of bits. One that lands beyond `size` goes through again."""
    half = (size.bit_length() + 1) // 2
    mask, pending = (1 << half) - 1, np.arange(len(places))
    while len(pending):
        left, right, key = places[pending] >> half, places[pending] & mask, keys[pending]
        for turn in range(6):
            left, right = right, left ^ (_scrambled(key + (right << 3) + turn) & mask)
        places[pending] = left << half | right
        pending = pending[places[pending] >= size]
    return places.astype(np.int64)


def _scrambled(x: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64."""
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31
