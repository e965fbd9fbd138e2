from pathlib import Path
from typing import Annotated

from typer import Option

from nmtkit import files
from nmtkit.cli import options
from nmtkit.progress import say


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    tables: options.Tables = None,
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
    from nmtkit.cli import inputs
    from nmtkit.report.page import Report
    from nmtkit.report.study import Study

    files.refuse_overwriting(output, tables or ())
    made = Report(Study(inputs.read_tables(tables or ()), baseline))
    if figures:
        made.write_files(figures)
    files.write_bytes(output, made.html().encode())
    say(f"Wrote {output}" + (f" and {figures}." if figures else "."))
