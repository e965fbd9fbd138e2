"""The one place where options become an analysis."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

import pyarrow as pa

from nmtkit.analysis import base
from nmtkit.api.tables import Place, Stream, Tables, stream
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables.summary import Summary
from nmtkit.text.languages import Asked
lazy from nmtkit.analysis.lrp.relevance import Relevance
lazy from nmtkit.analysis.lrp.rules import AlphaBeta, AttnLRP, Rule
lazy from nmtkit.analysis.reorder.measures import Reorder
lazy from nmtkit.analysis.robustness import Robustness
lazy from nmtkit.analysis.score import Score
lazy from nmtkit.analysis.similarity import Similarity
lazy from nmtkit.models import encoders
lazy from nmtkit.report.page import Report
lazy from nmtkit.report.study import Study
lazy from nmtkit.runtime.device import choose
lazy from nmtkit.runtime.distributed import ALONE, Workers

Layout = Literal["table", "json", "tsv", "markdown", "latex"]


class Result:
    """What an analysis gives. Printing it shows what the command prints, and a notebook shows that as a table."""

    def __init__(self, summary: Summary, source: Stream) -> None:
        self._summary, self._source = summary, source

    @cached_property
    def rows(self) -> pa.Table:
        """Every row given, group by group, with the analysis's columns added or replaced."""
        return self._source.kept()

    @cached_property
    def summary(self) -> pa.Table:
        """A row for each system, step, test set, direction and perturbation. Measure x has x_low and x_high."""
        rows = self._summary.rows
        return pa.table({name: [row.get(name) for row in rows] for row in rows for name in row})

    @property
    def signatures(self) -> dict[str, str]:
        """The settings that affect each measure, to quote beside it."""
        return dict(self._summary.signatures)

    def render(self, layout: Layout = "table") -> str:
        return self._summary.render(layout)

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        return self._summary.render("html")


def score(
    tables: Tables,
    *,
    lowercase: bool = False,
    tokenize: str | None = None,
    baseline: str | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Result:
    """BLEU, chrF, chrF++, TER, length, accuracy and copying. `baseline` names a system to test each against."""
    return analyse(Score(tokenize, lowercase, baseline), tables, Asked(source_lang, target_lang))


def robustness(tables: Tables, *, source_lang: str | None = None, target_lang: str | None = None) -> Result:
    """How much perturbed input harms and changes translations. The rows are translations of what `perturb` gives."""
    return analyse(Robustness(), tables, Asked(source_lang, target_lang))


def reorder(
    tables: Tables,
    *,
    aligner: Place = "hmm",
    bitext: Place | Sequence[Place] = (),
    save_aligner: Place | None = None,
    pretokenized: bool = False,
    encoder: Place | None = None,
    layer: int | None = None,
    only_clean: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Result:
    """Word order against the source and the reference. Scores compare only within one call, or under a saved aligner.

    `aligner` is hmm, fast-align, encoder or a saved one's folder. `bitext` is more text for it to learn from.
    """
    paths = [Path(path) for path in ([bitext] if isinstance(bitext, str | PathLike) else bitext)]
    saved, name = Path(save_aligner) if save_aligner else None, str(encoder) if encoder else None
    analysis = Reorder(choose(device, precision), str(aligner), paths, pretokenized, saved, name, layer)
    return analyse(analysis, tables, Asked(source_lang, target_lang), only_clean)


def similarity(
    tables: Tables,
    *,
    encoder: Place | None = None,
    layer: int | None = None,
    neighbours: int = 4,
    only_clean: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Result:
    """Semantic similarity to the source and the reference (RMSS). `encoder` is a name or a folder, or else mBERT."""
    if neighbours < 1:
        raise UsageError("--neighbours must be 1 or more.")
    loaded = encoders.load(str(encoder or encoders.DEFAULT), layer, choose(device, precision))
    return analyse(Similarity(loaded, neighbours), tables, Asked(source_lang, target_lang), only_clean)


def lrp(
    model: Place,
    tables: Tables,
    *,
    prefix: Literal["reference", "model", "random"] | None = None,
    rule: Literal["alpha-beta", "attnlrp"] = "alpha-beta",
    alpha: float | None = None,
    beta: float | None = None,
    exact_bias: bool = False,
    faithfulness: bool = False,
    limit: int | None = 200,
    checkpoints: str | None = None,
    only_clean: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    device: str | None = None,
    precision: Literal["float32", "float64"] = "float32",
    workers: Workers | None = None,
) -> Result:
    """How much the source and the prefix each contribute to the predictions of a run or checkpoint folder.

    `limit` sentences of each group are explained, or with None all. The rows hold the token-level maps.
    Of several `workers`, only the main rank reads the tables and gets the rows.
    """
    _require("--prefix", prefix or "model", "reference", "model", "random")
    _require("--rule", rule, "alpha-beta", "attnlrp")
    _require("--precision", precision, "float32", "float64")
    if limit is not None and limit < 1:
        raise UsageError(f"--limit {limit}: give a number of sentences, or all.")
    if rule == "attnlrp" and (alpha is not None or beta is not None or exact_bias):
        raise UsageError("--alpha, --beta and --exact-bias belong to --rule alpha-beta.")
    alpha = (0.5 if beta is None else 1 - beta) if alpha is None else alpha
    beta = 1 - alpha if beta is None else beta
    if alpha == beta == 0 or not (0 <= alpha <= 1 and 0 <= beta <= 1):
        raise UsageError("--alpha and --beta lie between 0 and 1, and cannot both be 0.")
    chosen: Rule = AttnLRP() if rule == "attnlrp" else AlphaBeta(alpha, beta, exact_bias)
    compute, team = choose(device, precision), workers or ALONE
    analysis = Relevance(Path(model), compute, chosen, prefix, limit, checkpoints, faithfulness, team)
    source = stream(tables)
    asked = Asked(source_lang, target_lang, analysis.trained.direction)
    return Result(team.on_main(lambda: analyse(analysis, source, asked, only_clean)._summary, analysis), source)


def report(
    tables: Tables,
    output: Place,
    *,
    baseline: str | None = None,
    figures: Place | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> None:
    """Write one page with all that the rows of some analyses hold, and to `figures` its figures and tables."""
    inputs = stream(tables).inputs
    files.refuse_overwriting(Path(output), inputs.paths)
    made = Report(Study(inputs.rows(Asked(source_lang, target_lang)), baseline))
    if figures:
        made.write_files(Path(figures))
    files.write_bytes(Path(output), made.html().encode())


def analyse(analysis: base.Analysis, tables: Tables, asked: Asked, only_clean: bool = False) -> Result:
    source = stream(tables)
    rows = source.inputs.rows(asked, replaced=[analysis.name])
    with source.writer(rows.settings) as write:
        summary = base.run(analysis, rows, write, only_clean)
    return Result(summary, source)


def _require(option: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise UsageError(f"{option} {value}: use {' or '.join(choices)}.")
