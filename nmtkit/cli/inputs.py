"""How filters and analyses take their input and give their output."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nmtkit import files
from nmtkit.analysis import base
from nmtkit.analysis.base import Analysis
from nmtkit.errors import UsageError
from nmtkit.tables import lines, opening, output, parallel
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Rows
from nmtkit.text import languages


@contextmanager
def filter_input(
    path: Path | None, plain: PlainFiles, source: str | None, target: str | None, destination: Path
) -> Iterator[Rows | Iterator[list[str]]]:
    """Yield a table, or blocks of lines as they arrive. `--source` with `--reference` is left to the caller."""
    if path and plain.source:
        raise UsageError("Give the input as an argument or with --source, not both.")
    path = path or plain.source or files.STANDARD
    files.refuse_overwriting(destination, [path, plain.reference])
    if plain.reference:
        yield PlainFiles(path, plain.reference).read(source, target)
        return
    if lines.suffix(path) in parallel.READERS:
        if not (source and target) or source == target:
            raise UsageError(f"{path} is a table. Name its languages with --from and --to, or pipe it in as text.")
        yield opening.from_pairs(path, (languages.canonical(source), languages.canonical(target)))
        return
    with lines.reading(path) as stream:
        if lines.is_parquet(stream) or lines.suffix(path) == ".parquet":
            yield opening.from_parquet(Parquet(stream, path), source, target).select(source, target)
        else:
            yield lines.sentences(stream, path)


def wants_table(destination: Path, layout: str | None) -> bool:
    return output.named_format(destination, layout) not in (None, "text")


def as_table(blocks: Iterable[list[str]], path: Path | None, source: str, target: str) -> Rows:
    return opening.from_text(blocks, path or files.STANDARD, (source, target))


def write_lines(blocks: Iterable[list[str]], destination: Path) -> None:
    with lines.writing(destination) as file:
        for block in blocks:
            file.write(lines.encode(block))
            file.flush()


def read_tables(
    paths: Sequence[Path], source: str | None = None, target: str | None = None, replaced: Sequence[str] = ()
) -> Rows:
    if not paths and sys.stdin.isatty():
        raise UsageError("No input. Give a table, or pipe one in; --help shows how.")
    tables = [opening.from_parquet(Parquet.open(path), source, target) for path in paths or [files.STANDARD]]
    return Rows.merge(tables, replaced).select(source, target)


def analyse(
    analysis: Analysis,
    tables: Sequence[Path],
    plain: PlainFiles,
    direction: tuple[str | None, str | None],
    destination: Path | None,
    layout: str | None,
    only_clean: bool = False,
) -> None:
    """Run an analysis, write its rows if there is a `destination`, and print its summary if there is a `layout`."""
    files.refuse_overwriting(destination, [*tables, *plain.paths])
    if plain.paths and tables:
        raise UsageError("Give either tables or plain files, not both.")
    table = plain.read(*direction) if plain.paths else read_tables(tables, *direction, replaced=[analysis.name])
    with ExitStack() as stack:
        write = stack.enter_context(output.table_writer(destination, None, table.settings)) if destination else None
        summary = base.run(analysis, table, write, only_clean)
    if layout:
        stream = sys.stderr if destination == files.STANDARD else sys.stdout
        stream.buffer.write(summary.render(layout).encode())
        stream.flush()
