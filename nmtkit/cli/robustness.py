from typing import Annotated

from typer import Option

from nmtkit.cli import options
from nmtkit.runtime.errors import UsageError
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.tables.plain import PlainFiles


def robustness(
    tables: options.Tables = None,
    hypothesis: options.Hypotheses = None,
    perturbed: Annotated[
        list[str] | None, Option(metavar="[SYSTEM:]KIND=FILE", help="Translations of perturbed input. Repeats.")
    ] = None,
    references: options.References = None,
    source: options.Source = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    output: options.RowsOutput = None,
    quiet: options.Quiet = False,
    layout: options.SummaryFormat = "table",
) -> None:
    """Measure how much perturbed input harms and changes translations.

    Robustness is BLEU on perturbed input over BLEU on clean input. Consistency compares the two translations with
    each other, and needs no reference.

    \b
      nmtkit perturb data/test.parquet | nmtkit translate run | nmtkit robustness
      nmtkit robustness --hypothesis clean.fr --perturbed misspell=noisy.fr --reference test.fr
    """
    if hypothesis and not perturbed:
        raise UsageError("Give the translations of the perturbed input too: --perturbed KIND=FILE.")
    given = Files(tables, PlainFiles(source, references or (), hypothesis or (), perturbed or ()), output)
    given.show(api.robustness(given, source_lang=source_lang, target_lang=target_lang), layout, quiet)
