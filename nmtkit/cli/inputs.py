"""How filters take their input and give their output, and how tables are opened."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from nmtkit import files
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
    files.refuse_overwriting(destination, [path, *plain.references])
    if plain.references:
        yield PlainFiles(path, plain.references).read(source, target)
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
