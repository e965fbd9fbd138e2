from pathlib import Path
from typing import Annotated

from typer import Option

from nmtkit.cli import options
from nmtkit.runtime.progress import say
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.tables.plain import PlainFiles


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    tables: options.Tables = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    baseline: options.Baseline = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write figures as PDF and SVG, and tables as LaTeX and TSV.")
    ] = None,
) -> None:
    """Write one self-contained page with all that the tables hold.

    It has result tables, training stages, curves, examples, warnings and settings, and needs no model or network.

    \b
      nmtkit translate run data/test.parquet --checkpoints all | nmtkit score -o - | nmtkit report -o report.html
      nmtkit report a.parquet b.parquet --baseline a --figures figures -o report.html
    """
    given = Files(tables, PlainFiles(), None)
    api.report(given, output, baseline=baseline, figures=figures, source_lang=source_lang, target_lang=target_lang)
    say(f"Wrote {output}" + (f" and {figures}." if figures else "."))
