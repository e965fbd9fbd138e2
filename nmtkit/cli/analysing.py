"""The files and pipes that an analysis reads and writes when it is a command."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from nmtkit.api.analyses import Layout, Result
from nmtkit.api.tables import Stream
from nmtkit.cli.inputs import read_tables
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import opening, output
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Settings


@dataclass
class Files(Stream):
    tables: Sequence[Path]
    plain: PlainFiles = field(default_factory=PlainFiles)
    destination: Path | None = None

    def __post_init__(self) -> None:
        files.refuse_overwriting(self.destination, [*self.tables, *self.plain.paths] or [files.STANDARD])
        if self.plain.paths and self.tables:
            raise UsageError("Give either tables or plain files, not both.")

    @property
    def is_unlabelled(self) -> bool:
        return bool(self.plain.paths) or any(map(opening.is_unlabelled_file, self.tables))

    def rows(self, source_lang: str | None, target_lang: str | None, replaced: Sequence[str] = ()) -> Rows:
        if self.plain.paths:
            return self.plain.read(source_lang, target_lang)
        return read_tables(self.tables, source_lang, target_lang, replaced)

    def writer(self, settings: Settings) -> AbstractContextManager[output.Write | None]:
        return output.table_writer(self.destination, None, settings) if self.destination else nullcontext()

    def show(self, result: Result, layout: Layout, quiet: bool) -> None:
        if not quiet:
            stream = sys.stderr if self.destination == files.STANDARD else sys.stdout
            stream.buffer.write(result.render(layout).encode())
            stream.flush()
