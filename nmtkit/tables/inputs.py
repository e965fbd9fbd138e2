"""The one way from what a user gives to rows: a path, then its format's reader, then the long form."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import lines, long_form, parallel, wmt_xml
from nmtkit.tables.columns import Columns
from nmtkit.tables.parquet import InMemory, Parquet
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Rows
from nmtkit.text.languages import UNKNOWN, Asked, Direction


class Text(NamedTuple):
    blocks: Iterable[list[str]]  # of lines, as they arrive
    path: Path
    direction: Direction

    def rows(self) -> Rows:
        return long_form.from_text(*self)


@dataclass(frozen=True)
class Inputs:
    given: Sequence[Path | InMemory] = ()  # with neither these nor plain files, stdin
    plain: PlainFiles = field(default_factory=PlainFiles)

    @property
    def paths(self) -> list[Path]:
        return self.plain.paths or [path for path in self.given or [files.STANDARD] if isinstance(path, Path)]

    def rows(self, asked: Asked, replaced: Sequence[str] = ()) -> Rows:
        """For an analysis, whose tables are Parquet."""
        if self.plain.paths:
            return self.plain.read(*asked.direction())
        if not self.given and sys.stdin and sys.stdin.isatty():
            raise UsageError("No input. Give a table, or pipe one in; --help shows how.")
        tables = (Parquet.open(x) if isinstance(x, Path) else x for x in self.given or [files.STANDARD])
        return Rows.merge([long_form.from_table(x, asked) for x in tables], replaced).select(asked.source, asked.target)

    @contextmanager
    def text_or_rows(self, asked: Asked) -> Iterator[Text | Rows]:
        """For a filter, which takes any format. Text stays open, so that its lines are answered as they come."""
        if self.plain.paths:
            yield self.rows(asked)
            return
        with ExitStack() as stack:
            found = [
                _read(stack.enter_context(lines.reading(x)), x, asked)
                if isinstance(x, Path)
                else long_form.from_table(x, asked)
                for x in self.given or [files.STANDARD]
            ]
            texts, tables = [x for x in found if isinstance(x, Text)], [x for x in found if isinstance(x, Rows)]
            if texts and found[1:]:
                name = files.display(texts[0].path)
                raise UsageError(f"{name} is text, and only tables can be joined. Give it alone.")
            yield texts[0] if texts else Rows.merge(tables).select(asked.source, asked.target)


def _read(stream: io.BufferedReader, path: Path, asked: Asked) -> Text | Rows:
    suffix = lines.suffix(path)
    if suffix == wmt_xml.SUFFIX:
        test_set = wmt_xml.TestSet.parse(stream, path).referenced()
        language = test_set.source_language(asked.named)
        direction = asked.complete(None if language == UNKNOWN else language, asked.target)
        return Text([test_set.text(language, asked.named)], path, direction)
    if suffix in parallel.READERS:
        if not (asked.source and asked.target) or asked.source == asked.target:
            raise UsageError(f"{path} is a table. Name its languages with --from and --to, or pipe it in as text.")
        return long_form.from_pairs(parallel.stream_blocks(stream, path, Columns(asked.named)), path, asked)
    if lines.is_parquet(stream) or suffix == ".parquet":
        return long_form.from_table(Parquet(stream, path), asked)
    return Text(lines.sentences(stream, path), path, asked.direction())
