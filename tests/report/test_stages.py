import numpy as np
import pytest

from nmtkit.report import stages
from nmtkit.report.study import Curve

STEPS = np.array([16, 32, 64, 128, 200, 400, 600, 800, 1000, 1200, 1400])
BLEU = [0, 0, 0.2, 1, 8, 20, 28, 29, 30, 30, 30]
GAIN = [0, 0.1, 0.5, 1.5, 9, 18, 24, 25, 25, 25, 25]


def curve(values, spread=0.0, paired=False):
    noise = np.random.default_rng(0).normal(size=(1 if paired else len(values), 1001)) * spread * (np.arange(1001) > 0)
    return Curve(STEPS[: len(values)], np.array(values, float)[:, None] + noise)


def test_known_borders_are_recovered_through_single_outliers():
    bleu, gain = list(BLEU), list(GAIN)
    bleu[8], gain[6] = 12, 0
    bleu[7] = 30
    contribution = curve([0.3, 0.55, 0.55, 0.4, 0.4, 0.5, 0.5, 0.2, 0.2, 0.2, 0.2])  # lowest at the start and the end
    found = stages.find(curve(bleu), curve(gain), contribution)
    assert (found.first.step, found.second.step, found.lowest_contribution) == (128, 600, 128)
    assert found.spans(16, 1400) == [("language model", 16, 128), ("word by word", 128, 600), ("plateau", 600, 1400)]


@pytest.mark.parametrize(
    ("end", "spread", "paired", "name"),
    [
        (0.7, 0.01, False, "reordering"),
        (0.7, 0.2, False, "plateau"),
        (0.7, 0.2, True, "reordering"),
        (0.9, 0.01, False, "plateau"),
    ],
)
def test_the_last_stage_is_reordering_only_if_frs_falls_beyond_its_paired_interval(end, spread, paired, name):
    assert stages.find(curve(BLEU), curve(GAIN), frs=curve([0.8] * 10 + [end], spread, paired)).third == name


@pytest.mark.parametrize(
    ("bleu", "gain", "first", "second"),
    [
        ([20] * 11, [9] * 11, "already past", "already past"),
        ([1] * 11, GAIN, "never reaches 3", "never reaches 3"),
        (BLEU[:6], GAIN[:6], "fewer than three", "fewer than three"),
        ([20, 20, 20, 20, 9, 9], None, "--score-references", "fewer than three"),
    ],
)
def test_a_missing_border_is_null_with_its_reason(bleu, gain, first, second):
    found = stages.find(curve(bleu), gain and curve(gain))
    assert (found.first.step, found.second.step, found.third, found.spans(16, 1400)) == (None, None, None, [])
    assert first in found.first.reason
    assert second in found.second.reason
