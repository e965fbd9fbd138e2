from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nmtkit.cli import options
lazy from nmtkit.interop import convert as converting


def convert(
    source: Annotated[
        Path,
        Argument(metavar="SOURCE", help="A run, a checkpoint, an XLM .pth, or a Hugging Face Marian or XLM model."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The model folder to write.")],
    layout: Annotated[Literal["nmtkit", "ctranslate2"], Option("--format", help="Of the output.")] = "nmtkit",
    source_lang: options.From = None,
    target_lang: options.To = None,
    checkpoints: Annotated[
        str | None, Option(metavar="best|last|last:N|STEP,...", help="Of a run; several are averaged. Default: best.")
    ] = None,
    codes: Annotated[Path | None, Option(metavar="FILE", help="The BPE codes of an XLM .pth.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Import a Marian or XLM model, average checkpoints, or export to CTranslate2.

    \b
      nmtkit convert Helsinki-NLP/opus-mt-en-fr -o opus
      nmtkit convert mlm_enfr_1024.pth --codes codes_enfr -o lm
      nmtkit convert run --checkpoints last:5 -o averaged
      nmtkit convert run --format ctranslate2 --from en --to fr -o ct2-en-fr
    """
    converting.convert(source, output, layout, source_lang, target_lang, checkpoints, codes, overwrite)
