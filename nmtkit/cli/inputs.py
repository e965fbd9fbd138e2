"""How filters take their input and give their output, and how tables are opened."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import lines, opening, output, parallel, wmt_xml
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Rows
from nmtkit.text import languages
from nmtkit.text.languages import Direction


@dataclass(frozen=True)
class Text:
    blocks: Iterable[list[str]]  # of lines, as they arrive
    path: Path
    direction: Direction

    def as_table(self) -> Rows:
        return opening.from_text(self.blocks, self.path, self.direction)


@contextmanager
def filter_input(
    paths: Sequence[Path],
    plain: PlainFiles,
    source: str | None,
    target: str | None,
    destination: Path,
    label: opening.Label = languages.named_direction,
) -> Iterator[Rows | Text]:
    """Yield text, or all tables as one. `label` gives the direction of input that does not name its own."""
    if paths and plain.source:
        raise UsageError("Give the input as an argument or with --source, not both.")
    paths = paths or [plain.source or files.STANDARD]
    files.refuse_overwriting(destination, [*paths, *plain.references])
    if plain.references:
        if paths[1:]:
            raise UsageError("--reference goes with one file of source text. Give the others in calls of their own.")
        yield PlainFiles(paths[0], plain.references).read(*label(source, target))
        return
    with ExitStack() as stack:
        given = [_open(stack.enter_context(lines.reading(path)), path, source, target, label) for path in paths]
        if texts := [text for text in given if isinstance(text, Text)]:
            if given[1:]:
                raise UsageError(
                    f"{files.display(texts[0].path)} is text, and only tables can be joined. Give it alone."
                )
            yield texts[0]
        else:
            yield Rows.merge([rows for rows in given if isinstance(rows, Rows)])


def _open(
    stream: io.BufferedReader, path: Path, source: str | None, target: str | None, label: opening.Label
) -> Rows | Text:
    suffix = lines.suffix(path)
    named = languages.named_direction(source, target)
    if suffix == wmt_xml.SUFFIX:
        found = wmt_xml.TestSet.parse(stream, path).referenced()
        language = found.source_language(named)
        direction = label(None if language == languages.UNKNOWN else language, target)
        return Text([found.text(language, named)], path, direction)
    if suffix in parallel.READERS:
        if not (source and target) or source == target:
            raise UsageError(f"{path} is a table. Name its languages with --from and --to, or pipe it in as text.")
        return opening.from_pairs(stream, path, named, label(source, target))
    if lines.is_parquet(stream) or suffix == ".parquet":
        return opening.from_parquet(Parquet(stream, path), source, target, label).select(source, target)
    return Text(lines.sentences(stream, path), path, label(source, target))


def wants_table(destination: Path, layout: str | None) -> bool:
    return output.named_format(destination, layout) not in (None, "text")


def write_lines(blocks: Iterable[list[str]], destination: Path) -> None:
    with lines.writing(destination) as file:
        for block in blocks:
            file.write(lines.encode(block))
            file.flush()


def read_tables(
    paths: Sequence[Path], source: str | None = None, target: str | None = None, replaced: Sequence[str] = ()
) -> Rows:
    if not paths and sys.stdin and sys.stdin.isatty():
        raise UsageError("No input. Give a table, or pipe one in; --help shows how.")
    tables = [opening.from_parquet(Parquet.open(path), source, target) for path in paths or [files.STANDARD]]
    return Rows.merge(tables, replaced).select(source, target)
