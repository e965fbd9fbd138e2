"""The files and pipes that a command reads and writes, a group of rows at a time."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from nmtkit.api.analyses import Layout, Result
from nmtkit.api.tables import Stream
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import lines, output
from nmtkit.tables.inputs import Inputs
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.schema import Settings


class Files(Stream):
    def __init__(
        self,
        paths: Sequence[Path] | None,
        plain: PlainFiles,
        destination: Path | None,
        layout: str | None = None,
        text_column: str = "hypothesis",
    ) -> None:
        if plain.paths and paths:
            raise UsageError("Give either tables or plain files, not both.")
        super().__init__(Inputs(paths or (), plain))
        files.refuse_overwriting(destination, self.inputs.paths)
        self._destination, self._layout, self._text_column = destination, layout, text_column

    def writer(self, settings: Settings) -> AbstractContextManager[output.Write]:
        if not self._destination:
            return nullcontext(lambda part: None)
        return output.table_writer(self._destination, self._layout, settings, self._text_column)

    def line_writer(self) -> Callable[[Iterable[list[str]]], None] | None:
        if self._destination and output.named_format(self._destination, self._layout) in (None, "text"):
            return partial(write_lines, self._destination)
        return None

    def show(self, result: Result, layout: Layout, quiet: bool) -> None:
        if not quiet:
            stream = sys.stderr if self._destination == files.STANDARD else sys.stdout
            stream.buffer.write(result.render(layout).encode())
            stream.flush()


def of_filter(
    paths: Sequence[Path] | None, source: Path | None, references: Sequence[Path] | None
) -> tuple[Sequence[Path], PlainFiles]:
    """A filter's text may be an argument or --source, and with --reference it is one of several plain files."""
    if paths and source:
        raise UsageError("Give the input as an argument or with --source, not both.")
    paths = paths or [source or files.STANDARD]
    if references and paths[1:]:
        raise UsageError("--reference goes with one file of source text. Give the others in calls of their own.")
    return ((), PlainFiles(paths[0], references)) if references else (paths, PlainFiles())


def write_lines(destination: Path, blocks: Iterable[list[str]]) -> None:
    with lines.writing(destination) as file:
        for block in blocks:
            file.write(lines.encode(block))
            file.flush()
