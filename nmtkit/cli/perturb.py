from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime import files
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files, of_filter


def perturb(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[INPUT]...", help="Text, or one or more tables. Default: stdin.")
    ] = None,
    kind: Annotated[str | None, Option(metavar="misspell,case", help="Default: both. Text takes one.")] = None,
    probability: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="Default: 0.1 a word for misspell, 0.5 a line for case.")
    ] = None,
    seed: options.Seed = 1,
    source_lang: options.From = None,
    target_lang: options.To = None,
    output: options.FilterOutput = files.STANDARD,
    layout: options.TableFormat = None,
    source: options.Source = None,
    references: options.References = None,
) -> None:
    """Misspell source sentences or change their case.

    A table keeps its rows and gains a copy for each kind. Text gives the lines that the table would hold.

    \b
      nmtkit perturb data/test.parquet | nmtkit translate run | nmtkit robustness
      nmtkit perturb test.tr --kind case --from tr -o case.tr
    """
    given = Files(*of_filter(paths, source, references), output, layout, text_column="source")
    api.perturb(given, kind=kind, probability=probability, seed=seed, source_lang=source_lang, target_lang=target_lang)
