"""One `translate` call: the chosen checkpoints of a model, applied to text or to a table."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from nmtkit import progress
from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Hypothesis, Translator
from nmtkit.device import Compute
from nmtkit.errors import InputError
from nmtkit.models import checkpoint as checkpoints
from nmtkit.models.checkpoint import Checkpoint
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.text import languages
from nmtkit.text.languages import Direction


@dataclass
class Job:
    path: Path
    search: Search
    compute: Compute
    which: str | None = None
    name: str | None = None
    batch_tokens: int | None = None

    def __post_init__(self) -> None:
        self.checkpoints = checkpoints.find(self.path, self.which)
        self.system = self.name or checkpoints.system_name(self.path, self.checkpoints[0])
        self.languages = self.checkpoints[0].vocabulary().languages
        self._loaded = self.checkpoints[0], Translator.load(self.checkpoints[0], self.compute, self.batch_tokens)
        self._cut = 0

    @property
    def gives_one_result(self) -> bool:
        return len(self.checkpoints) == 1 and self.search.nbest == 1

    def direction(self, source: str | None, target: str | None) -> Direction:
        return languages.one_direction(self.languages, source, target, str(self.path))

    def text(self, blocks: Iterable[list[str]], direction: Direction) -> Iterator[list[str]]:
        self._check([direction])
        done = 0
        for lines in blocks:
            found = self._translate(self.checkpoints[0], lines, direction, list(range(done, done + len(lines))))
            done += len(lines)
            yield [hypothesis.text for hypothesis in found]
        self._report()

    def table(self, table: Rows, score_references: bool = False) -> Iterator[pa.Table]:
        table.require("source", *(["reference"] if score_references else []))
        if "hypothesis" in table.schema.names:
            raise InputError(f"{table.name} is translated already. Give the test set, or the output of `perturb`.")
        table.require_rows()
        self._check((group.source_lang, group.target_lang) for group in table.index)
        table.settings[system_key(self.system)] = self.checkpoints[0].card.training
        table.settings |= {f"search of {self.system} on {group.test_set}": asdict(self.search) for group in table.index}
        for checkpoint in self.checkpoints:
            table.settings[weights_key(self.system, checkpoint.card.step)] = checkpoint.card.weights
            for group, part in table.groups():
                direction = group.source_lang, group.target_lang
                if score_references:
                    part = arrow.with_columns(part, self._reference_scores(checkpoint, part, direction))
                found = self._translate(checkpoint, strings(part, "source"), direction, arrow.cells(part, "id"))
                lines, ranks = np.divmod(np.arange(len(found)), self.search.nbest)
                yield arrow.with_columns(
                    part.take(lines),
                    {
                        "system": self.system,
                        "step": checkpoint.card.step,
                        "best": checkpoint.best,
                        "rank": ranks,
                        "hypothesis": [hypothesis.text for hypothesis in found],
                        "log_prob": [hypothesis.log_prob for hypothesis in found],
                    },
                )
        self._report()

    def _translator(self, checkpoint: Checkpoint) -> Translator:
        if self._loaded[0] is not checkpoint:
            self._loaded = checkpoint, Translator.load(checkpoint, self.compute, self.batch_tokens)
        return self._loaded[1]

    def _translate(
        self, checkpoint: Checkpoint, lines: list[str], direction: Direction, ids: list[int]
    ) -> list[Hypothesis]:
        with progress.bar(f"step {checkpoint.card.step}, {'-'.join(direction)}", len(lines)) as advance:
            found = self._translator(checkpoint).translate(lines, direction, self.search, ids, advance)
        self._cut += sum(hypotheses[0].cut for hypotheses in found)
        return [hypothesis for hypotheses in found for hypothesis in hypotheses]

    def _reference_scores(self, checkpoint: Checkpoint, part: pa.Table, direction: Direction) -> dict[str, pa.Array]:
        """Each reference's log-probability given its own source, and given another row's."""
        sources, references = strings(part, "source"), strings(part, "reference")
        others = [sources[n] if n >= 0 else "" for n in arrow.mismatches(part, list(map(str.strip, sources)))]
        score = self._translator(checkpoint).log_probs
        given = {"reference_log_prob": sources, "mismatched_log_prob": others}
        return {name: pa.array(score(text, references, direction), from_pandas=True) for name, text in given.items()}

    def _check(self, directions: Iterable[Direction]) -> None:
        for direction in dict.fromkeys(directions):
            for language in direction:
                languages.require(language, self.languages, str(self.path))
            if direction not in self.checkpoints[0].card.directions:
                progress.warn(f"{self.path} was not trained to translate {'-'.join(direction)}.")

    def _report(self) -> None:
        if self._cut:
            progress.warn(
                f"{progress.counted(self._cut, 'translation')} reached the length limit and may be cut short."
            )


def system_key(system: str | None) -> str:
    """Where a table's settings record how a system was trained."""
    return f"training of {system}"


def weights_key(system: str | None, step: int | None) -> str:
    """Where a table's settings record which weights wrote its rows."""
    return f"weights of {system} at step {step}"
