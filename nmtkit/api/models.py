"""Loading a model, ours or Hugging Face's, and translating with it."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

import pyarrow as pa

from nmtkit.api.tables import Place, Tables, stream, strings
from nmtkit.runtime.errors import UsageError
from nmtkit.text.languages import Asked
lazy from nmtkit.decoding.batched import Search
lazy from nmtkit.decoding.job import Job
lazy from nmtkit.decoding.system import System
lazy from nmtkit.interop.systems import open_system
lazy from nmtkit.runtime.distributed import ALONE, Workers


class SearchOptions(TypedDict, total=False):
    """As those of `nmtkit translate`."""

    beam: int | None
    sample: bool
    temperature: float
    length_penalty: float | None
    seed: int


class Model:
    """A translation model, from `load`. It stays in memory between calls."""

    def __init__(self, system: System) -> None:
        self.system = system

    def __repr__(self) -> str:
        return f"<nmtkit model {self.system.name}>"

    def search(
        self,
        nbest: int = 1,
        beam: int | None = None,
        sample: bool = False,
        temperature: float = 1.0,
        length_penalty: float | None = None,
        seed: int = 1,
    ) -> Search:
        """The beam and the length penalty default to those of the model's training settings."""
        if sample and beam not in (None, 1):
            raise UsageError("--sample does not search, so it takes no --beam. For several samples, use --nbest.")
        usual = Search(**self.system.training.get("search", {}))
        width = 1 if sample else max(usual.beam, nbest) if beam is None else beam
        penalty = usual.length_penalty if length_penalty is None else length_penalty
        return Search(width, nbest, sample, temperature, penalty, seed)

    def translate(
        self,
        lines: Iterable[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[str]:
        """One translation for each string, in order. One language is enough if only one trained direction has it."""
        job = Job(self.system, self.search(**options))
        if not job.gives_one_result:
            raise UsageError("Several checkpoints or results give a table. Use translate_table.")
        return [line for block in job.text([strings(lines)], job.direction(source_lang, target_lang)) for line in block]

    def translate_table(
        self,
        tables: Tables,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        nbest: int = 1,
        name: str | None = None,
        score_references: bool = False,
        limit: int | None = None,
        workers: Workers | None = None,
        **options: Unpack[SearchOptions],
    ) -> pa.Table:
        """`nbest` rows for each row and checkpoint, with `system` (`name`), `step`, `hypothesis` and `log_prob`.

        `limit` takes a fixed sample of each test set. Of several `workers`, only the main rank reads and writes.
        """
        if limit is not None and limit < 1:
            raise UsageError("--limit must be 1 or more.")
        job, source = Job(self.system, self.search(nbest, **options), name, workers or ALONE), stream(tables)
        fits_text = job.gives_one_result and not (score_references or limit)
        run = partial(
            source.filter,
            Asked(source_lang, target_lang, job.direction),
            lambda rows: job.table(rows.sample(limit) if limit else rows, score_references),
            (lambda text: job.text(text.blocks, text.direction)) if fits_text else None,
        )
        return job.workers.on_main(run, helper=job)


def load(
    model: Place,
    *,
    checkpoints: str | None = None,
    prefix: str | None = None,
    batch_tokens: int | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Model:
    """Open a run (its best checkpoint, unless `checkpoints` says), a checkpoint folder, or a Hugging Face model."""
    return Model(open_system(Path(model), device, precision, checkpoints, batch_tokens, prefix))
