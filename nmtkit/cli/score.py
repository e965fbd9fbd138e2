from typing import Annotated

from typer import Option

from nmtkit.cli import options
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.tables.plain import PlainFiles


def score(
    tables: options.Tables = None,
    hypothesis: options.Hypotheses = None,
    references: options.References = None,
    source: options.Source = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case.")] = False,
    tokenize: Annotated[
        str | None,
        Option(metavar="NAME", help="For BLEU: moses, or sacreBLEU's 13a, intl, char... Default: by language."),
    ] = None,
    baseline: options.Baseline = None,
    output: options.RowsOutput = None,
    quiet: options.Quiet = False,
    layout: options.SummaryFormat = "table",
) -> None:
    """Measure BLEU, chrF, chrF++, TER, length, accuracy and copying, with intervals.

    \b
      nmtkit translate run data/test.parquet | nmtkit score
      nmtkit score --hypothesis old=a.fr --hypothesis new=b.fr --reference test.fr --baseline old
      nmtkit score a.parquet b.parquet --lowercase --tokenize moses --format latex
    """
    given = Files(tables, PlainFiles(source, references or (), hypothesis or ()), output)
    result = api.score(
        given,
        lowercase=lowercase,
        tokenize=tokenize,
        baseline=baseline,
        source_lang=source_lang,
        target_lang=target_lang,
    )
    given.show(result, layout, quiet)
