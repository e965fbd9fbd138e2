"""Which columns of a user's table hold which language, and which of its rows are text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.text import languages
from nmtkit.text.words import folded

type Row = tuple[int, Sequence[Any]]  # its line, and its cells
HEAD_ROWS = 30  # the header is among these
MOST_COLUMNS = 16_384  # as in a spreadsheet


@dataclass
class Columns:
    languages: Sequence[str]
    given: Mapping[str, str] = field(default_factory=dict)  # by language: a header, or a position from 1

    def each(self, header: Sequence[str], name: str) -> list[int | None]:
        """Each language's place among named columns: where --columns says, or else under its code."""
        coded = [self._coded(header, language, name) for language in self.languages]
        asked = [
            _place(header, self.given[language], name) if language in self.given else place
            for language, place in zip(self.languages, coded, strict=True)
        ]
        if None in asked and None not in coded:  # --columns was meant for another file
            return coded
        for language, place, own in zip(self.languages, asked, coded, strict=True):
            if place is not None and place != own and place in coded and self.given.get(language, "").isdecimal():
                raise InputError(
                    f"--columns takes {language} from column {place + 1} of {name}, which is headed "
                    f"{header[place]}. Correct --columns or the header."
                )
        return asked

    def among(self, header: Sequence[str], name: str) -> list[int] | None:
        if len(header) == len(self.languages) == 1:
            return [0]
        return _distinct(self.each(header, name))

    def in_header(self, cells: Sequence[Any], name: str) -> list[int] | None:
        """The places, if this row is a header: it holds the language codes, or the names given."""
        header = [str(cell) for cell in cells]
        named = Columns(self.languages, {x: column for x, column in self.given.items() if not column.isdecimal()})
        by_name = [x for x in self.languages if not self.given.get(x, "").isdecimal()]
        is_header = _distinct(named.each(header, name)) or (
            by_name and _distinct(Columns(by_name, named.given).each(header, name))
        )
        return _distinct(self.each(header, name)) if is_header else None

    def without_header(self, path: Path, first: Sequence[Any]) -> list[int] | None:
        """Positions from --columns, or from a name: `news.fr-en.tsv` holds French first. --langs never decides."""
        filled = max(used_width(first), min(len(first), len(self.languages)))
        if filled == len(self.languages) == 1:
            return [0]
        if all(self.given.get(language, "").isdecimal() for language in self.languages):
            return _distinct([_place([""] * len(first), self.given[language], "") for language in self.languages])
        if filled != 2 or len(self.languages) != 2 or self.given:
            return None
        parts = path.name.casefold().replace("_", "-").split(".")
        for places in ([0, 1], [1, 0]):
            direction = "-".join(self.languages[place] for place in places).casefold()
            if any(f"-{part}".endswith(f"-{direction}") for part in parts):
                return places
        ends = (part.split("-")[-2:] for part in parts)  # other spellings, as in `news.eng-fra.tsv`
        return next(filter(None, (_distinct(self.each(end, str(path))) for end in ends if len(set(end)) == 2)), None)

    def unknown(self, name: str, found: str, cells: Iterable[Any], numbered: bool = True) -> InputError:
        example = ",".join(f"{language}={n if numbered else 'NAME'}" for n, language in enumerate(self.languages, 1))
        return InputError(
            f"Cannot tell which columns of {name} hold {' and '.join(self.languages)}: {found} {self.shown(cells)}. "
            f"Put those codes there, or use `preprocess --columns {example}`."
        )

    @staticmethod
    def shown(cells: Iterable[Any]) -> str:
        return ", ".join(repr(str(cell)[:30]) for cell in islice(cells, 12))

    def _coded(self, header: Sequence[str], language: str, name: str) -> int | None:
        names = languages.matching(language, header, self.languages)
        places = [place for place, cell in enumerate(header) if cell in names]
        return places[0] if len(places) == 1 else None if language in self.given else _only(places, header, name)


def _place(header: Sequence[str], column: str, name: str) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if 0 < int(column) <= len(header) else None
    return _only([place for place, cell in enumerate(header) if _key(cell) == _key(column)], header, name)


def _key(name: str) -> str:
    return " ".join(folded(name).replace("_", " ").replace("-", " ").split())


def _only(places: list[int], header: Sequence[str], name: str) -> int | None:
    if len(places) > 1:
        found = " and ".join(f"{place + 1} ({header[place].strip()})" for place in places[:4])
        raise InputError(f"{name}: one language may be in columns {found}. Choose one with --columns.")
    return places[0] if places else None


def _distinct(places: Sequence[int | None]) -> list[int] | None:
    found = [place for place in places if place is not None]
    return found if len(set(found)) == len(places) else None


def is_filled(cells: Iterable[Any]) -> bool:
    return any(str(cell).strip() for cell in cells)


def used_width(cells: Sequence[Any]) -> int:
    """The width of a row without the empty cells at its end."""
    return max((place for place, cell in enumerate(cells, 1) if is_filled([cell])), default=0)


def find_header(head: Sequence[Row], columns: Columns, name: str) -> tuple[int, list[int]] | None:
    """The header's number among the first rows, and the places that it gives."""
    for line, cells in head:
        if len(cells) > MOST_COLUMNS:
            raise InputError(f"{name}, line {line}: more than {MOST_COLUMNS:,} cells. Give one sentence pair a row.")
    lone = all(len(cells) < 2 for _, cells in head)  # a list of sentences, any of which may look like a code
    for number, (_, cells) in enumerate(head[:1] if lone else head):
        if places := columns.in_header(cells, name):
            below = [cells for _, cells in head[number + 1 :] if is_filled(cells)]
            is_labelled = below and all(columns.in_header(cells, name) for cells in below)  # as in `7 eng Go.`
            return None if is_labelled else (number, places)
    return None


def pick(rows: Iterator[Row], columns: Columns, path: Path, name: str, cure: str | None) -> Iterator[Row]:
    """Each language's cell in the rows below any title and header. With a `cure`, all rows must be equally wide."""
    head = list(islice(rows, HEAD_ROWS))
    while head and not any(is_filled(cells) for _, cells in head):
        head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    filled = [number for number, (_, cells) in enumerate(head) if is_filled(cells)]
    if header := find_header(head, columns, name):
        top, places = header
        start = top + 1
    else:
        top = next((number for number in filled if len(head[number][1]) > 1), filled[0])
        start = top if top > filled[0] else 0
        if not (found := columns.without_header(path, head[top][1])):
            raise columns.unknown(name, f"line {head[top][0]} holds", head[top][1])
        places = found
    if top > filled[0]:
        progress.say(f"{name}: the table starts at line {head[top][0]}; what is above it is taken for a title.")
    top_line, first = head[top]
    least = max(max(places) + 1, used_width(first))
    empty: list[int] = []  # rows that count only if text follows
    for line, cells in chain(head[start:], rows):
        if not is_filled(cells):
            empty.append(line)
            continue
        if cure and len(cells) != len(first) and (len(cells) < least or is_filled(cells[least:])):
            raise InputError(
                f"{name}, line {line}: {progress.counted(len(cells), 'cell')} where line {top_line} has "
                f"{len(first)}. {cure}"
            )
        if empty:
            yield from ((number, [""] * len(places)) for number in empty)
            empty.clear()
        yield line, [cells[place] if place < len(cells) else "" for place in places]
