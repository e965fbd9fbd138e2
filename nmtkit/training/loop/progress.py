"""Where a run has got to."""

from typing import Any

import msgspec
import numpy as np

VERSION = 1


class Progress(msgspec.Struct):
    """All that a resume needs beside the optimizer's tensors. Random numbers are seeded afresh from the step."""

    step: int = 0
    target_tokens: int = 0
    seconds: float = 0.0
    given: dict[str, int] = {}  # by each stream of text
    history: list[dict[str, Any]] = []  # one record per validation
    noted: dict[str, tuple[float, int]] = {}  # the sum and count of what objectives noted since the last validation
    carried_on: int = 0  # the step from which a larger --steps last carried it on
    version: int = VERSION

    def note(self, **values: np.ndarray) -> None:
        for name, found in values.items():
            total, count = self.noted.get(name, (0.0, 0))
            self.noted[name] = total + float(found.sum()), count + len(found)

    def take_notes(self) -> dict[str, float]:
        means, self.noted = {name: total / count for name, (total, count) in self.noted.items()}, {}
        return means

    @property
    def best(self) -> dict[str, Any] | None:
        return next((record for record in reversed(self.history) if record["best"]), None)
