"""How filters and analyses take their input and give their output."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nmtkit import files
from nmtkit.analysis import base
from nmtkit.analysis.base import Analysis
from nmtkit.errors import UsageError
from nmtkit.tables import lines, output, rows
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Rows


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
    with lines.reading(path) as stream:
        if lines.is_parquet(stream) or lines.uncompressed(path).suffix == ".parquet":
            yield rows.from_parquet(Parquet(stream, path), source, target)
        else:
            yield lines.blocks(stream, files.display(path))


def wants_table(destination: Path, layout: str | None) -> bool:
    return output.named_format(destination, layout) not in (None, "text")


def as_table(blocks: Iterable[list[str]], path: Path | None, source: str, target: str) -> Rows:
    text, path = [line for block in blocks for line in block], path or files.STANDARD
    table = rows.build(len(text), test_set=rows.set_name(path), source_lang=source, target_lang=target, source=text)
    return Rows.of(table, files.display(path))


def write_lines(blocks: Iterable[list[str]], destination: Path) -> None:
    with lines.writing(destination) as file:
        for block in blocks:
            file.write(lines.encode(block))
            file.flush()


def analyse(
    analysis: Analysis,
    tables: Sequence[Path],
    plain: PlainFiles,
    direction: tuple[str | None, str | None],
    destination: Path | None,
    layout: str,
) -> None:
    files.refuse_overwriting(destination, [*tables, *plain.paths])
    if plain.paths and (tables or not plain.hypotheses):
        raise UsageError("Give either tables, or plain files with at least one --hypothesis.")
    if not tables and not plain.paths and sys.stdin.isatty():
        raise UsageError("No input. Give a table, pipe one in, or name plain files with --hypothesis and --reference.")
    if plain.paths:
        table = plain.read(*direction)
    else:
        inputs = [rows.from_parquet(Parquet.open(path), None, None) for path in tables or [files.STANDARD]]
        table = Rows.merge(inputs, replaced=[analysis.name]).select(*direction)
    with ExitStack() as stack:
        write = stack.enter_context(output.table_writer(destination, None, table.settings)) if destination else None
        summary = base.run(analysis, table, write)
    stream = sys.stderr if destination == files.STANDARD else sys.stdout
    stream.buffer.write(summary.render(layout).encode())
    stream.flush()
