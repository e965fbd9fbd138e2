from functools import partial
from typing import Annotated, Literal

from typer import Option
lazy import pyarrow as pa

from nmtkit.cli import options
from nmtkit.runtime.errors import InputError, UsageError
lazy from nmtkit import api
lazy from nmtkit.analysis.lrp import drawing
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.runtime import distributed
lazy from nmtkit.tables.plain import PlainFiles


def lrp(
    model: options.Model,
    tables: options.Tables = None,
    source: options.Source = None,
    references: options.References = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    sentence: Annotated[str | None, Option(metavar="TEXT", help="Draw the map of this source sentence.")] = None,
    translation: Annotated[str | None, Option(metavar="TEXT", help="Its prefix. Default: the model's own.")] = None,
    prefix: Annotated[
        Literal["reference", "model", "random"] | None, Option(help="Default: the reference, if there is one.")
    ] = None,
    rule: Annotated[Literal["alpha-beta", "attnlrp"], Option(help="The paper's rule, or a faster one.")] = "alpha-beta",
    alpha: Annotated[float | None, Option(min=0, max=1, help="Positive contributions' share. Default: 0.5.")] = None,
    beta: Annotated[float | None, Option(min=0, max=1, help="Negative ones'. Default: 1 - alpha.")] = None,
    exact_bias: Annotated[bool, Option("--exact-bias", help="Treat biases as the reference code does (slow).")] = False,
    faithfulness: Annotated[
        bool, Option("--faithfulness", help="Also test the maps by masking source subwords.")
    ] = False,
    limit: Annotated[str, Option(metavar="N|all", help="Sentences to explain, the same in every group.")] = "200",
    checkpoints: options.Checkpoints = None,
    only_clean: options.OnlyClean = False,
    output: options.RowsOutput = None,
    quiet: options.Quiet = False,
    layout: options.SummaryFormat = "table",
    device: options.Device = None,
    precision: Annotated[Literal["float32", "float64"], Option(help="bfloat16 is too coarse for this.")] = "float32",
) -> None:
    """Measure how much the source and the prefix each contribute to a model's predictions.

    Each row is explained with the checkpoint that wrote it. For a test set, --checkpoints chooses.

    \b
      nmtkit lrp run --sentence 'A dog runs.' --to fr
      nmtkit lrp run data/test.parquet --checkpoints all
      nmtkit translate run data/test.parquet | nmtkit lrp run --prefix model -o maps.parquet
    """
    if limit != "all" and not limit.isdecimal():
        raise UsageError(f"--limit {limit}: give a number of sentences, or all.")
    explain = partial(
        api.lrp, model, prefix=prefix, rule=rule, alpha=alpha, beta=beta, exact_bias=exact_bias,
        faithfulness=faithfulness, limit=None if limit == "all" else int(limit), checkpoints=checkpoints,
        only_clean=only_clean, source_lang=source_lang, target_lang=target_lang, precision=precision,
    )  # fmt: skip
    if sentence is None:
        if translation is not None:
            raise UsageError("--translation goes with --sentence.")
        given = Files(tables, PlainFiles(source, references or ()), output)
        with distributed.joined(device) as (device, workers):
            given.show(explain(given, device=device, workers=workers), layout, quiet or not workers.is_main)
        return
    if tables or source or references or output or faithfulness:
        raise UsageError("--sentence draws one map, so it takes no other input, no -o and no --faithfulness.")
    table = pa.table({"source": [sentence]} | ({} if translation is None else {"reference": [translation]}))
    for row in explain(table, device=device).rows.to_pylist():
        if row["source_map"] is None:
            raise InputError("The sentence or its prefix is blank, or longer than the model's positions.")
        drawing.draw(row)
