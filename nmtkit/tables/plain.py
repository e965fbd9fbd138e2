"""Any system's plain files as the long table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nmtkit import files
from nmtkit.errors import InputError, UsageError
from nmtkit.tables import lines, opening, parallel
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN, reference_column
from nmtkit.tables.spool import Spool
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
            if lines.suffix(path) in parallel.READERS:
                raise InputError(
                    f"{path} is a table, but one sentence a line is expected. If it holds that, rename it."
                )
        outputs = self._outputs() if self.hypotheses else {}
        spools = {path: Spool() for path in paths}
        for block in lines.aligned(paths):
            for spool, text in zip(spools.values(), block, strict=True):
                spool.append(opening.text_table(text))
        a, b = (languages.canonical(code or languages.UNKNOWN) for code in (source_lang, target_lang))
        shared = opening.labels(opening.set_name(paths[0]), (a, b))
        given = {"source": self.source} | {reference_column(n): path for n, path in enumerate(self.references, 1)}
        sides = {column: (spools[path], "text") for column, path in given.items() if path}
        copies = [
            (
                shared
                | {"system": system, "step": None, "rank": 0}
                | ({"perturbation": kind} if self.perturbed else {}),
                sides | {"hypothesis": (spools[path], "text")},
            )
            for (system, kind), path in outputs.items()
        ]
        return opening.from_spools(copies or [(shared, sides)], ", ".join(map(files.display, paths)))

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
