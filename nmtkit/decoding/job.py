"""One `translate` call: each chosen version of a system, applied to text or to a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from nmtkit.decoding.batched import Search
from nmtkit.decoding.system import System, Version
from nmtkit.decoding.translator import Hypothesis
from nmtkit.runtime import progress
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.runtime.errors import InputError
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.text.languages import Direction, listed

_MOST_HYPOTHESES = 100_000  # in memory at once
_MOST_LISTED = 10  # directions in a warning


class Job:
    def __init__(self, system: System, search: Search, name: str | None = None, workers: Workers = ALONE) -> None:
        self.system, self.search, self.name, self.workers = system, search, name or system.name, workers
        self._cut = 0

    @property
    def gives_one_result(self) -> bool:
        return len(self.system.versions) == 1 and self.search.nbest == 1

    def direction(self, source: str | None, target: str | None) -> Direction:
        return self.system.direction(source, target)

    def text(self, blocks: Iterable[list[str]], direction: Direction) -> Iterator[list[str]]:
        self.system.among([direction])
        done = 0
        for lines in blocks:
            found = self._translate(self.system.versions[0], lines, direction, list(range(done, done + len(lines))))
            done += len(lines)
            yield [hypothesis.text for hypothesis in found]
        self._report()

    def table(self, table: Rows, score_references: bool = False) -> Iterator[pa.Table]:
        table.require("source", *(["reference"] if score_references else []))
        if "hypothesis" in table.schema.names:
            raise InputError(f"{table.name} is translated already. Give the test set, or the output of `perturb`.")
        table.require_rows()
        table = only_trained(table, self.system.among, self.name)
        table.settings[system_key(self.name)] = self.system.training
        table.settings |= {f"search of {self.name} on {group.test_set}": asdict(self.search) for group in table.index}
        for version in self.system.versions:
            table.settings[weights_key(self.name, version.step)] = version.weights
            for group, part in table.slices():
                if score_references:
                    part = arrow.with_columns(part, self._reference_scores(version, part, group.direction))
                size = _MOST_HYPOTHESES // self.search.nbest
                for start in range(0, len(part), size):
                    yield self._translated(version, part.slice(start, size), group.direction)
        self._report()

    def _translated(self, version: Version, part: pa.Table, direction: Direction) -> pa.Table:
        found = self._translate(version, strings(part, "source"), direction, arrow.cells(part, "id"))
        lines, ranks = np.divmod(np.arange(len(found)), self.search.nbest)
        return arrow.with_columns(
            part.take(lines),
            {
                "system": self.name,
                "step": version.step,
                "best": version.best,
                "rank": ranks,
                "hypothesis": [hypothesis.text for hypothesis in found],
                "log_prob": [hypothesis.log_prob for hypothesis in found],
            },
        )

    def _translate(self, version: Version, lines: list[str], direction: Direction, ids: list[int]) -> list[Hypothesis]:
        found = self.workers.ask(self._translate_share, version, direction, items=list(zip(lines, ids, strict=True)))
        self._cut += sum(hypotheses[0].cut for hypotheses in found)
        return [hypothesis for hypotheses in found for hypothesis in hypotheses]

    def _translate_share(
        self, version: Version, direction: Direction, numbered: Sequence[tuple[str, int]]
    ) -> list[list[Hypothesis]]:
        translator, label = self.system.translator(version), f"step {version.step}" if version.step else self.name
        lines, ids = zip(*numbered, strict=True)
        with progress.bar(f"{label}, {'-'.join(direction)}", len(lines)) as advance:
            return translator.translate(lines, direction, self.search, ids, advance)

    def _score_share(self, version: Version, direction: Direction, pairs: Sequence[tuple[str, str]]) -> list[float]:
        sources, targets = zip(*pairs, strict=True)
        return self.system.translator(version).log_probs(sources, targets, direction).tolist()

    def _reference_scores(self, version: Version, part: pa.Table, direction: Direction) -> dict[str, pa.Array]:
        """Each reference's log-probability given its own source, and given another row's."""
        sources, references = strings(part, "source"), strings(part, "reference")
        others = [sources[n] if n >= 0 else "" for n in arrow.mismatches(part, list(map(str.strip, sources)))]
        given = {"reference_log_prob": sources, "mismatched_log_prob": others}
        pairs = {name: list(zip(text, references, strict=True)) for name, text in given.items()}
        scores = {name: self.workers.ask(self._score_share, version, direction, items=pairs[name]) for name in pairs}
        return {name: pa.array(values, pa.float64(), from_pandas=True) for name, values in scores.items()}

    def _report(self) -> None:
        if self._cut:
            progress.warn(
                f"{progress.counted(self._cut, 'translation')} reached the length limit and may be cut short."
            )


def only_trained(table: Rows, among: Callable[[list[Direction]], list[Direction]], name: str) -> Rows:
    """A test set goes every way, and many models do not."""
    kept = among(table.directions)
    if left := [direction for direction in table.directions if direction not in kept]:
        shown = listed(left[:_MOST_LISTED]) + (f" and {len(left) - _MOST_LISTED} more" if left[_MOST_LISTED:] else "")
        progress.warn(f"{name} was not trained to translate {shown}, so those rows are left out.")
    return table.in_directions(kept)


def system_key(system: str | None) -> str:
    """Where a table's settings record how a system was trained."""
    return f"training of {system}"


def weights_key(system: str | None, step: int | None) -> str:
    """Where a table's settings record which weights wrote its rows."""
    return f"weights of {system} at step {step}"
