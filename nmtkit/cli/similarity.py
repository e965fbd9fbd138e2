from typing import Annotated

from typer import Option

from nmtkit.cli import options
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.tables.plain import PlainFiles


def similarity(
    tables: options.Tables = None,
    hypothesis: options.Hypotheses = None,
    source: options.Source = None,
    references: options.References = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    encoder: options.Encoder = None,
    layer: options.Layer = None,
    neighbours: Annotated[int, Option(min=1, metavar="K", help="How many set each sentence's margin.")] = 4,
    only_clean: options.OnlyClean = False,
    output: options.RowsOutput = None,
    quiet: options.Quiet = False,
    layout: options.SummaryFormat = "table",
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Measure semantic similarity to the source and the reference (RMSS).

    \b
      nmtkit translate run data/test.parquet | nmtkit similarity
      nmtkit similarity --source test.en --hypothesis any-system.fr
      nmtkit similarity curves.parquet --encoder runs/lm
    """
    given = Files(tables, PlainFiles(source, references or (), hypothesis or ()), output)
    result = api.similarity(
        given, encoder=encoder, layer=layer, neighbours=neighbours, only_clean=only_clean,
        source_lang=source_lang, target_lang=target_lang, device=device, precision=precision,
    )  # fmt: skip
    given.show(result, layout, quiet)
