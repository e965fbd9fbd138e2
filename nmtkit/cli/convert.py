from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nmtkit.cli import options


def convert(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A run or a checkpoint folder.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The model folder to write.")],
    layout: Annotated[Literal["nmtkit", "ctranslate2"], Option("--format", help="Of the output.")] = "nmtkit",
    source_lang: options.From = None,
    target_lang: options.To = None,
    checkpoints: Annotated[
        str | None, Option(metavar="best|last|last:N|STEP,...", help="Of a run; several are averaged. Default: best.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Average checkpoints, or export to CTranslate2.

    \b
      nmtkit convert run --checkpoints last:5 -o averaged
      nmtkit convert run --format ctranslate2 --from en --to fr -o ct2-en-fr
    """
    from nmtkit.interop.convert import convert

    convert(source, output, layout, source_lang, target_lang, checkpoints, overwrite)
