"""Going on in smaller pieces when memory runs out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError


@dataclass
class Splitter:
    """Remembers into how many pieces a job has had to be cut."""

    cure: str
    pieces: int = 1

    def map[Result](self, work: Callable[[np.ndarray], Result], rows: np.ndarray) -> list[Result]:
        return self.run(lambda pieces: list(map(work, pieces)), rows)

    def run[Result](self, work: Callable[[list[np.ndarray]], Result], rows: np.ndarray) -> Result:
        """Work on the pieces of `rows`, and begin again with twice as many until they fit."""
        while True:
            try:
                return work(list(filter(len, np.array_split(rows, self.pieces))))
            except (MemoryError, RuntimeError) as error:
                # A CPU's allocator raises a plain RuntimeError.
                if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
                    raise
                if self.pieces >= len(rows):
                    raise InputError(f"Out of memory, even for one sentence at a time. {self.cure}") from error
            self.pieces *= 2
            progress.warn(f"out of memory, so batches are now cut into {self.pieces} pieces.")
