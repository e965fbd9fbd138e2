from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
lazy from nmtkit.api import perturbing
lazy from nmtkit.cli import inputs
lazy from nmtkit.tables.output import table_writer
lazy from nmtkit.tables.plain import PlainFiles
lazy from nmtkit.tables.rows import Rows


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
    perturber = perturbing.perturber(kind, probability, seed)
    kinds = list(perturber.probabilities)
    plain = PlainFiles(source, references or ())
    with inputs.filter_input(paths or (), plain, source_lang, target_lang, output) as given:
        if isinstance(given, Rows) or inputs.wants_table(output, layout):
            table = given if isinstance(given, Rows) else given.as_table()
            with table_writer(output, layout, table.settings, text_column="source") as write:
                for part in perturber.table(table):
                    write(part)
        elif len(kinds) == 1:
            inputs.write_lines(perturber.text(given.as_table(), kinds[0]), output)
        else:
            raise UsageError("Text takes one perturbation at a time. Add --kind misspell or --kind case.")
    perturber.report()
