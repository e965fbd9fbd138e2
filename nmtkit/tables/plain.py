"""Any system's plain files as the long table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables import lines, long_form, parallel, wmt_xml
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN, reference_column
from nmtkit.tables.spool import Spool
from nmtkit.text import languages
from nmtkit.text.languages import Direction


def named(argument: str) -> tuple[str | None, Path]:
    """Split `[NAME=]PATH`. Either may hold `/` and `=`, as in `org/model=runs/lr=0.1/out`, so the disk decides."""
    whole = Path(argument)
    splits = [(argument[: sign.start()], Path(argument[sign.end() :])) for sign in re.finditer("=", argument)]
    if not splits or whole.exists():
        return None, whole
    if found := [(name, path) for name, path in splits if path.exists() or path == files.STANDARD]:
        return found[0]
    return (None, whole) if whole.parent != Path() and whole.parent.is_dir() else splits[0]  # a prefix, or a mistake


@dataclass(frozen=True)
class PlainFiles:
    source: Path | None = None
    references: Sequence[Path] = ()
    hypotheses: Sequence[str] = ()  # [NAME=]FILE
    perturbed: Sequence[str] = ()  # [SYSTEM:]KIND=FILE

    @property
    def paths(self) -> list[Path]:
        outputs = [named(argument)[1] for argument in (*self.hypotheses, *self.perturbed)]
        return [*filter(None, [self.source]), *self.references, *outputs]

    def read(self, source_lang: str | None, target_lang: str | None) -> Rows:
        paths = list(dict.fromkeys(self.paths))
        for path in paths:
            if lines.suffix(path) in parallel.READERS and lines.suffix(path) != wmt_xml.SUFFIX:
                raise InputError(
                    f"{path} is a table, but one sentence a line is expected. If it holds that, rename it."
                )
        xml = self._test_sets()
        direction = languages.named_direction(source_lang, target_lang)
        for found in xml.values():
            direction = found.direction(direction)
        texts = _Texts(xml, direction)
        sides = {"source": texts.source(self.source)} if self.source else {}
        references = (spool for path in self.references for spool in texts.references(path))
        sides |= {reference_column(number): spool for number, spool in enumerate(references, 1)}
        shared = long_form.labels(lines.set_name(paths[0]), direction)
        copies = [
            (
                shared
                | {"system": f"{system}:{name}" if name else system, "step": None, "rank": 0}
                | ({"perturbation": kind} if self.perturbed else {}),
                sides | {"hypothesis": spool},
            )
            for (system, kind), path in (self._outputs() if self.hypotheses else {}).items()
            for name, spool in texts.hypotheses(path).items()
        ]
        texts.fill()
        return long_form.from_spools(
            [
                (values, {name: (x, "text") for name, x in spools.items()})
                for values, spools in copies or [(shared, sides)]
            ],
            ", ".join(map(files.display, paths)),
        )

    def _test_sets(self) -> dict[Path, wmt_xml.TestSet]:
        """The files in WMT's XML, all with the same segments in one order: the references' if they are among them."""
        paths = dict.fromkeys([*self.references, *self.paths])
        found = [wmt_xml.TestSet.open(path) for path in paths if lines.suffix(path) == wmt_xml.SUFFIX]
        if not found:
            return {}
        first = found[0].referenced()
        return {first.path: first} | {other.path: other.only(first.segments) for other in found[1:]}

    def _outputs(self) -> dict[tuple[str, str], Path]:
        """Each file of translations by its system and perturbation."""
        given = [named(argument) for argument in self.hypotheses]
        names = [name or lines.uncompressed(Path(files.display(path))).name for name, path in given]
        # Files with one name in different folders are told apart by their paths.
        systems = [
            name or (str(path) if names.count(short) > 1 else short)
            for (name, path), short in zip(given, names, strict=True)
        ]
        outputs = [((system, CLEAN), path) for system, (_, path) in zip(systems, given, strict=True)]
        for argument in self.perturbed:
            label, path = named(argument)
            system, _, kind = (label or "").rpartition(":")
            if not kind or not (system in systems if system else len(systems) == 1):
                raise UsageError(
                    f"--perturbed {argument}: expected [SYSTEM:]KIND=FILE for one of {', '.join(systems)}."
                )
            outputs.append(((system or systems[0], kind), path))
        found: dict[tuple[str, str], Path] = {}
        for key, path in outputs:
            if key in found:
                raise UsageError(f"{found[key]} and {path} are both given as {key[0]}. Name each with NAME=FILE.")
            found[key] = path
        return found


class _Texts:
    """Hands out a spool for each text that a file has in a role, and then fills them all in step."""

    def __init__(self, xml: Mapping[Path, wmt_xml.TestSet], direction: Direction) -> None:
        self._xml, self._direction = xml, direction
        self._texts: dict[Spool, tuple[Path, Iterable[list[Any]]]] = {}
        self._line_files: dict[Path, Spool] = {}

    def source(self, path: Path) -> Spool:
        if path not in self._xml:
            return self._lines(path)
        return self._add(path, [self._xml[path].text(self._direction[0], self._direction)])

    def references(self, path: Path) -> list[Spool]:
        if path not in self._xml:
            return [self._lines(path)]
        return [self._add(path, [text]) for text in self._xml[path].references(self._direction)]

    def hypotheses(self, path: Path) -> dict[str, Spool]:
        """By system, which has a name only if the file has several."""
        if path not in self._xml:
            return {"": self._lines(path)}
        found = self._xml[path].hypotheses(self._direction)
        return {name if len(found) > 1 else "": self._add(path, [text]) for name, text in found.items()}

    def fill(self) -> None:
        for block in lines.in_step(list(self._texts.values())):
            for spool, text in zip(self._texts, block, strict=True):
                spool.append(long_form.text_table(text))

    def _lines(self, path: Path) -> Spool:
        if path not in self._line_files:  # a pipe can be read only once
            self._line_files[path] = self._add(path, lines.read_blocks(path))
        return self._line_files[path]

    def _add(self, path: Path, blocks: Iterable[list[Any]]) -> Spool:
        self._texts[spool := Spool()] = path, blocks
        return spool
