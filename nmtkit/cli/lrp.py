from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options
from nmtkit.errors import InputError, UsageError


def lrp(
    model: options.Model,
    tables: options.Tables = None,
    source: options.Source = None,
    reference: options.Reference = None,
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
        bool, Option("--faithfulness", help="Also test the maps by masking source pieces.")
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
    from nmtkit.analysis import base
    from nmtkit.analysis.lrp import drawing
    from nmtkit.analysis.lrp.relevance import Relevance
    from nmtkit.analysis.lrp.rules import AlphaBeta, AttnLRP, Rule
    from nmtkit.cli import inputs
    from nmtkit.device import choose
    from nmtkit.tables import arrow
    from nmtkit.tables.plain import PlainFiles
    from nmtkit.tables.rows import Rows

    if limit != "all" and not (limit.isdecimal() and int(limit)):
        raise UsageError(f"--limit {limit}: give a number of sentences, or all.")
    if rule == "attnlrp" and (alpha is not None or beta is not None or exact_bias):
        raise UsageError("--alpha, --beta and --exact-bias belong to --rule alpha-beta.")
    alpha = (0.5 if beta is None else 1 - beta) if alpha is None else alpha
    beta = 1 - alpha if beta is None else beta
    if alpha == beta == 0:
        raise UsageError("--alpha and --beta cannot both be 0.")
    chosen: Rule = AttnLRP() if rule == "attnlrp" else AlphaBeta(alpha, beta, exact_bias)
    most = None if limit == "all" else int(limit)
    analysis = Relevance(model, choose(device, precision), chosen, prefix, most, checkpoints, faithfulness)
    plain = PlainFiles(source, reference)
    if sentence is None:
        if translation is not None:
            raise UsageError("--translation goes with --sentence.")
        direction = analysis.direction(source_lang, target_lang) if plain.paths else (source_lang, target_lang)
        inputs.analyse(analysis, tables or (), plain, direction, output, None if quiet else layout, only_clean)
        return
    if tables or plain.paths or output or faithfulness:
        raise UsageError("--sentence draws one map, so it takes no other input, no -o and no --faithfulness.")
    a, b = analysis.direction(source_lang, target_lang)
    given = {} if translation is None else {"reference": translation}
    table = arrow.build(1, test_set="sentence", source_lang=a, target_lang=b, source=sentence, **given)
    explained: list[dict[str, object]] = []
    base.run(analysis, Rows.of(table, "--sentence"), lambda part: explained.extend(part.to_pylist()))
    for row in explained:
        if row["source_map"] is None:
            raise InputError("The sentence or its prefix is blank, or longer than the model's positions.")
        drawing.draw(row)
