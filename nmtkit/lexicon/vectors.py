"""Word vectors, and the `.vec` text files of word2vec and fastText."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.text.words import composed, folded

WORD_START = "▁"
_MOST_WORDS = 200_000


@dataclass(frozen=True)
class Vectors:
    words: list[str]  # most frequent first
    values: np.ndarray

    def save(self, path: Path) -> None:
        layout = "%s" + " %.5f" * self.values.shape[1] + "\n"
        with lines.writing(path) as file:
            file.write(f"{len(self.words)} {self.values.shape[1]}\n".encode())
            for word, row in zip(self.words, self.values, strict=True):
                file.write((layout % (word, *row.tolist())).encode())

    @staticmethod
    def load(path: Path) -> Vectors:
        """The first words of a file, which are the most frequent."""
        found = [(word, _numbers(row, path, number)) for number, word, row in islice(_rows(path), _MOST_WORDS)]
        return Vectors([word for word, _ in found], np.stack([row for _, row in found]))


def file_of(prefix: Path, language: str) -> Path:
    return Path(f"{prefix}.{language}.vec")


def for_vocabulary(prefix: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[language, subword, dimension]: the vector of each subword, else of the word that it spells, else zeros."""
    paths = [file_of(prefix, language) for language in vocabulary.languages]
    tables = [_for_subwords(path, vocabulary.pieces(range(len(vocabulary)))) for path in paths]
    require_same_width(dict(zip(paths, tables, strict=True)))
    return np.stack(tables)


def require_same_width(tables: dict[Path, np.ndarray]) -> None:
    if len({table.shape[1] for table in tables.values()}) > 1:
        widths = " but ".join(f"{path} has {table.shape[1]} dimensions" for path, table in tables.items())
        raise InputError(f"{widths}. Use vectors of one width.")


def _for_subwords(path: Path, subwords: list[str]) -> np.ndarray:
    wanted = {folded(spelling) for subword in subwords for spelling in (subword, subword.removeprefix(WORD_START))}
    exact: dict[str, np.ndarray] = {}
    any_case: dict[str, np.ndarray] = {}
    for number, word, row in _rows(path):
        if (key := folded(word)) in wanted:
            any_case.setdefault(key, exact.setdefault(word, _numbers(row, path, number)))
    if not exact:
        raise InputError(f"{path} has none of this data's words. Make it with `nmtkit embed --method word2vec`.")
    table = np.zeros((len(subwords), len(next(iter(exact.values())))), np.float32)
    for number, subword in enumerate(subwords):
        word = subword.removeprefix(WORD_START)
        table[number] = exact.get(subword, exact.get(word, any_case.get(folded(word), 0)))
    return table


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, word and unparsed vector. The header is optional, as GloVe's files have none."""
    with lines.reading(path) as stream:
        numbered = enumerate(chain.from_iterable(lines.blocks(stream, str(path))), 1)
        promised, width, count = 0, 0, 0
        for number, line in ((number, line.rstrip(" ")) for number, line in numbered if line.strip()):
            word, _, row = line.partition(" ")
            if not width and word.isdecimal() and row.isdecimal():
                promised, width = int(word), int(row)
                continue
            width = width or row.count(" ") + 1
            if not row or row.count(" ") + 1 != width:
                raise InputError(
                    f"{path}, line {number}: expected a word and {width} numbers, with a space before each. "
                    "Give vectors in the text format of word2vec and fastText (.vec)."
                )
            count += 1
            yield number, composed(word), row
    if count < max(1, promised):
        raise InputError(f"{path} is empty or cut off: it has {count:,} of {promised:,} vectors. Copy it again.")


def _numbers(row: str, path: Path, number: int) -> np.ndarray:
    try:
        return np.asarray_chkfinite(row.split(" "), np.float32)
    except ValueError as error:
        raise InputError(f"{path}, line {number}: expected only finite numbers after the word. Mend it.") from error
