"""Any system's plain files as the long table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from nmtkit import files
from nmtkit.errors import UsageError
from nmtkit.tables import arrow, lines, opening
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN
from nmtkit.text import languages


def named(argument: str) -> tuple[str | None, Path]:
    """Split `[NAME=]PATH`. A file that really has `=` in its name is left whole."""
    name, equals, path = argument.partition("=")
    if equals and "/" not in name and not Path(argument).exists():
        return name, Path(path)
    return None, Path(argument)


@dataclass(frozen=True)
class PlainFiles:
    source: Path | None = None
    reference: Path | None = None
    hypotheses: Sequence[str] = ()  # [NAME=]FILE
    perturbed: Sequence[str] = ()  # [SYSTEM:]KIND=FILE

    @property
    def paths(self) -> list[Path]:
        outputs = [named(argument)[1] for argument in (*self.hypotheses, *self.perturbed)]
        return [*filter(None, [self.source, self.reference]), *outputs]

    def read(self, source_lang: str | None, target_lang: str | None) -> Rows:
        paths = self.paths
        text = dict(zip(paths, lines.read_aligned(paths), strict=True))
        given = {"source": self.source, "reference": self.reference}
        table = arrow.build(
            len(text[paths[0]]),
            test_set=opening.set_name(paths[0]),
            source_lang=languages.canonical(source_lang or languages.UNKNOWN),
            target_lang=languages.canonical(target_lang or languages.UNKNOWN),
            **{column: text[path] for column, path in given.items() if path},
        )
        name = ", ".join(map(files.display, dict.fromkeys(paths)))
        if not self.hypotheses:
            return Rows.of(table, name)
        tables = []
        for (system, kind), path in self._outputs().items():
            output = arrow.with_columns(table, {"system": system, "step": None, "rank": 0, "hypothesis": text[path]})
            tables.append(arrow.with_columns(output, {"perturbation": kind} if self.perturbed else {}))
        return Rows.of(pa.concat_tables(tables), name)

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
