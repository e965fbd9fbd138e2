"""Translation edit rate (Snover et al. 2006), with the limits and tie-breaking that make it equal sacreBLEU's."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided
lazy from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from nmtkit.metrics.bootstrap import ratio
from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime.jit import inner, loop
from nmtkit.text.languages import UNKNOWN
from nmtkit.text.words import composed
from nmtkit.text.words import words as real_words

_LONGEST_BLOCK = 10
_FARTHEST_SHIFT = 50
_BAND = 25
_MOST_TRIALS = 1000
_UNREACHED = 1 << 29


def signature(script: str | None = None, references: int = 1) -> str:
    asian = "yes" if script in ("han", "kana") else "no"
    return (
        f"nrefs:{references}|case:lc|tok:{'icu' if script == 'other' else 'tercom'}|norm:{asian}|punct:yes|"
        f"asian:{asian} (edits per 100 reference words; can pass 100)"
    )


def statistics(
    hypotheses: Sequence[str], *references: Sequence[str], script: str | None = None, given: np.ndarray | None = None
) -> np.ndarray:
    """Per sentence, in lower-cased words: the fewest edits and the mean length, times a number that makes both whole.

    `script` is the text's `unspaced_script`. `given` [sentence, reference] marks those that count towards the mean.
    """
    own, *others = (_words(side, script) for side in (hypotheses, *references))
    edits, lengths = np.array([edit_statistics(numbered(own + other)[0]) for other in others]).T
    given = np.ones(lengths.shape, bool) if given is None else given
    scale = np.lcm.reduce(given.sum(1), initial=1)
    return np.column_stack([scale * edits.min(1), scale // given.sum(1) * (lengths * given).sum(1)])


def _words(lines: Sequence[str], script: str | None) -> list[list[str]]:
    lowered: Iterable[str] = (composed(line).lower() for line in lines)
    if script == "other":
        return [real_words(line, UNKNOWN) for line in lowered]
    if script:
        lowered = map(TercomTokenizer(normalized=True, asian_support=True), map(str.rstrip, lowered))
    return [line.split() for line in lowered]


def edit_statistics(text: Ragged) -> np.ndarray:
    """The same for any symbols. `text` holds the hypotheses and then their references."""
    return np.column_stack([_all_edits(text.values, text.offsets), text.lengths[len(text) // 2 :]])


def score(totals: np.ndarray) -> np.ndarray:
    return 100 * ratio(totals[0], totals[1])


@loop
def _all_edits(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    size = len(offsets) // 2
    edits = np.empty(size, np.int64)
    for row in range(size):
        words = values[offsets[row] : offsets[row + 1]].copy()
        edits[row] = _edits(words, values[offsets[size + row] : offsets[size + row + 1]])
    return edits


@inner
def _edits(words: np.ndarray, reference: np.ndarray) -> int:
    """Greedily make the block shift that saves most edits, until none saves any."""
    if len(words) == 0 or len(reference) == 0:
        return len(words) + len(reference)
    costs, trial_costs, trial = _table(len(words), len(reference)), _table(len(words), len(reference)), words.copy()
    shifts = trials = 0
    while True:
        distance = _distance(words, reference, costs, costs, np.int64(0))
        partner, wrong_words, wrong_reference = _trace(words, reference, costs)
        best = (0, _LONGEST_BLOCK + 1, 0, 0)  # edits saved, then the longest block, the earliest start and place
        for start in range(len(words)):
            for match in range(max(0, start - _FARTHEST_SHIFT), min(len(reference), start + _FARTHEST_SHIFT + 1)):
                for size in range(1, min(_LONGEST_BLOCK, len(words) - start, len(reference) - match) + 1):
                    if words[start + size - 1] != reference[match + size - 1]:
                        break
                    if (
                        wrong_words[start + size] == wrong_words[start]
                        or wrong_reference[match + size] == wrong_reference[match]
                        or start < partner[match + 1] <= start + size
                    ):
                        continue
                    for edge in range(match, match + size + 1):
                        place = partner[edge]
                        if edge > match and place == partner[edge - 1]:
                            continue
                        trials += 1
                        if trials == _MOST_TRIALS:
                            return shifts + distance
                        _shift(words, start, size, place, trial)
                        saved = distance - _distance(trial, reference, costs, trial_costs, min(start, place))
                        if (saved, size, -start, -place) > best:
                            best = (saved, size, -start, -place)
        if best[0] == 0:
            return shifts + distance
        _shift(words, -best[2], best[1], -best[3], trial)
        words, trial = trial, words
        shifts += 1


@inner
def _band(words: int, reference: int) -> int:
    half_slope = reference / words / 2
    return math.ceil(half_slope + _BAND) if half_slope > _BAND else _BAND


@inner
def _table(words: int, reference: int) -> np.ndarray:
    """Edit distances between prefixes. Rows share the memory outside the band, so a long line needs little."""
    stride = min(reference + 1, 2 * (_band(words, reference) + reference // words + 4))
    cells = np.full(words * stride + reference + 1, _UNREACHED, np.int32)
    for column in range(stride // 2 if stride <= reference else stride):
        cells[column] = column
    return as_strided(cells, (words + 1, reference + 1), (stride * cells.itemsize, cells.itemsize))


@inner
def _distance(words: np.ndarray, reference: np.ndarray, known: np.ndarray, costs: np.ndarray, same: int) -> int:
    """Levenshtein distance within a band round the diagonal. The rows for the first `same` words are in `known`."""
    slope, band = len(reference) / len(words), _band(len(words), len(reference))
    above = known[same]
    for row in range(same + 1, len(words) + 1):
        centre, here, word = math.floor(row * slope), costs[row], words[row - 1]
        first = max(0, centre - band)
        end = len(reference) + 1 if row == len(words) else min(len(reference) + 1, centre + band)
        left = _UNREACHED
        if first == 0:
            left = here[0] = above[0] + 1
        for column in range(max(first, 1), end):
            left = here[column] = min(above[column - 1] + (word != reference[column - 1]), above[column] + 1, left + 1)
        above = here
    return above[len(reference)]


@inner
def _trace(words: np.ndarray, reference: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each prefix of the reference, the words used up with it; and running counts of each side's errors."""
    row, column = len(words), len(reference)
    partner = np.zeros(column + 1, np.int64)
    wrong_words, wrong_reference = np.zeros(row + 1, np.int64), np.zeros(column + 1, np.int64)
    while row or column:
        differ = row > 0 and column > 0 and words[row - 1] != reference[column - 1]
        if row and column and costs[row, column] == costs[row - 1, column - 1] + differ:
            partner[column], wrong_words[row], wrong_reference[column] = row, differ, differ
            row, column = row - 1, column - 1
        elif row and costs[row, column] == costs[row - 1, column] + 1:
            wrong_words[row] = 1
            row -= 1
        else:
            partner[column], wrong_reference[column] = row, 1
            column -= 1
    for wrong in (wrong_words, wrong_reference):  # numba's cumsum would have SciPy imported at every start
        for place in range(1, len(wrong)):
            wrong[place] += wrong[place - 1]
    return partner, wrong_words, wrong_reference


@inner
def _shift(words: np.ndarray, start: int, size: int, place: int, result: np.ndarray) -> None:
    """Move a block to just before word `place`. A place within the block counts from the block's end."""
    landing = place - size if place > start + size else min(place, len(words) - size)
    for index in range(len(words)):
        if landing <= index < landing + size:
            result[index] = words[start + index - landing]
        else:
            other = index if index < landing else index - size
            result[index] = words[other if other < start else other + size]
