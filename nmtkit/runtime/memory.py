"""Going on in smaller parts when memory runs out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError


@dataclass
class Splitter:
    """Remembers into how many parts a job has had to be cut."""

    cure: str
    parts: int = 1

    def map[Result](self, work: Callable[[np.ndarray], Result], rows: np.ndarray) -> list[Result]:
        return self.run(lambda parts: list(map(work, parts)), rows)

    def run[Result](self, work: Callable[[list[np.ndarray]], Result], rows: np.ndarray) -> Result:
        """Work on the parts of `rows`, and begin again with twice as many until they fit."""
        while True:
            try:
                return work(list(filter(len, np.array_split(rows, self.parts))))
            except (MemoryError, RuntimeError) as error:
                # A CPU's allocator raises a plain RuntimeError.
                if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
                    raise
                if self.parts >= len(rows):
                    raise InputError(f"Out of memory, even for one sentence at a time. {self.cure}") from error
            self.parts *= 2
            progress.warn(f"out of memory, so batches are now cut into {self.parts} micro-batches.")
