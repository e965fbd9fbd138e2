from pathlib import Path
from typing import Annotated

from typer import Option

from nmtkit.cli import options
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.runtime import files
lazy from nmtkit.tables.plain import PlainFiles


def reorder(
    tables: options.Tables = None,
    hypothesis: options.Hypotheses = None,
    source: options.Source = None,
    references: options.References = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    aligner: Annotated[str, Option(metavar="hmm|fast-align|encoder|DIR", help="DIR is a saved one.")] = "hmm",
    bitext: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="More text to learn from: a data or corpus folder, prefix or table. Repeats."),
    ] = None,
    save_aligner: Annotated[Path | None, Option(metavar="DIR", help="Keep it, so that later scores compare.")] = None,
    pretokenized: Annotated[bool, Option("--pretokenized", help="Split words at spaces alone.")] = False,
    encoder: options.Encoder = None,
    layer: options.Layer = None,
    only_clean: options.OnlyClean = False,
    output: options.RowsOutput = None,
    quiet: options.Quiet = False,
    layout: options.SummaryFormat = "table",
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Measure word order against the source and the reference: FRS, Kendall score and TER.

    Scores compare only under one aligner, so give all systems to one call, or reuse a saved aligner.

    \b
      nmtkit translate run data/test.parquet --checkpoints all | nmtkit reorder --bitext data
      nmtkit reorder --source test.en --hypothesis any-system.fr --reference test.fr --from en --to fr
    """
    files.refuse_overwriting(output, bitext or ())
    given = Files(tables, PlainFiles(source, references or (), hypothesis or ()), output)
    result = api.reorder(
        given, aligner=aligner, bitext=bitext or (), save_aligner=save_aligner, pretokenized=pretokenized,
        encoder=encoder, layer=layer, only_clean=only_clean,
        source_lang=source_lang, target_lang=target_lang, device=device, precision=precision,
    )  # fmt: skip
    given.show(result, layout, quiet)
