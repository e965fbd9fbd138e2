"""The borders between the stages of training that Voita, Sennrich & Titov (2021) describe."""

from dataclasses import dataclass

import numpy as np

from nmtkit.metrics import bootstrap
from nmtkit.report.study import Curve

# The curves that `find` takes, in order, and their labels
EVIDENCE = {
    "bleu": "BLEU",
    "source_gain": "source gain",
    "source_contribution": "source contribution",
    "frs_source": "FRS, source",
}
_LEAST_BLEU = 3
_FOLLOWING = 3  # checkpoints that must come after a border


@dataclass(frozen=True)
class Border:
    step: int | None = None
    reason: str = ""  # why there is none


@dataclass(frozen=True)
class Stages:
    """Target language model, then word-by-word translation, then reordering or a plateau."""

    first: Border
    second: Border
    third: str | None = None  # the last stage's name
    lowest_contribution: int | None = None  # a cross-check of the first border, from LRP

    @property
    def has_border(self) -> bool:
        return bool(self.first.step or self.second.step)

    def spans(self, start: int, end: int) -> list[tuple[str, int, int]]:
        """The stages that have a border, each with its name and its ends."""
        first, second = self.first.step, self.second.step
        spans = [("language model", start, first)] if first else []
        if self.has_border:
            spans.append(("word by word", first or start, second or end))
        return spans + ([(self.third, second, end)] if second and self.third else [])


def find(bleu: Curve, gain: Curve | None, contribution: Curve | None = None, frs: Curve | None = None) -> Stages:
    quality = smoothed(bleu)
    if quality.max() < _LEAST_BLEU:
        none = Border(reason=f"BLEU never reaches {_LEAST_BLEU}")
        return Stages(none, none)
    if gain is None:
        first = Border(reason="no source gain: translate with --score-references")
    else:
        values = smoothed(gain)
        low = np.flatnonzero(values < 0.1 * values.max())
        first = _border(gain, low[-1] if len(low) else None)
    behind = np.flatnonzero(quality <= 0.9 * quality.max())
    second = _border(bleu, behind[-1] + 1 if len(behind) else None)
    if first.step and second.step and first.step >= second.step:
        first = Border(reason="the source gain is still low after BLEU has settled")
    third = ("reordering" if _falls(frs, second.step) else "plateau") if second.step else None
    half_way = bleu.steps[np.argmax(quality >= quality.max() / 2)]
    return Stages(first, second, third, _trough(contribution, half_way) if contribution else None)


def smoothed(curve: Curve) -> np.ndarray:
    """A median of three, with the ends kept."""
    values = curve.estimates[:, 0]
    return np.concatenate([values[:1], np.median([values[:-2], values[1:-1], values[2:]], axis=0), values[-1:]])


def _border(curve: Curve, index: int | None) -> Border:
    if index is None:
        return Border(reason="the first checkpoint is already past it")
    if len(curve.steps) - 1 - index < _FOLLOWING:
        return Border(reason="fewer than three checkpoints follow it")
    return Border(int(curve.steps[index]))


def _falls(curve: Curve | None, step: int) -> bool:
    """Whether the paired 95% interval of the change from `step` to the end lies below 0."""
    if curve is None or step not in curve.steps:
        return False
    _, _, high = bootstrap.interval(curve.estimates[-1] - curve.estimates[curve.steps == step][0])
    return high is not None and high < 0


def _trough(curve: Curve, before: int) -> int | None:
    """The earliest bottom of the largest fall from a peak. The lowest point alone can be the untrained model."""
    values = smoothed(curve)[curve.steps < before]
    falls = np.maximum.accumulate(values) - values
    return int(curve.steps[falls.argmax()]) if falls.max(initial=0) > 0 else None
