from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from nmtkit import files
from nmtkit.cli import options
from nmtkit.progress import say


def embed(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="TSV, or Parquet by its extension.")],
    method: Annotated[Literal["counts"], Option(help="Match words by their co-occurrence counts.")] = "counts",
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Induce a bilingual lexicon from monolingual text.

    `train` does this itself. Do it apart to look at the lexicon, mend it, or share it between runs.

    \b
      nmtkit embed data -o lexicon.tsv
      nmtkit train data --lexicon lexicon.tsv -o run
    """
    from nmtkit.corpus.folder import DataFolder
    from nmtkit.device import choose
    from nmtkit.lexicon import counts

    folder = DataFolder(data)
    files.refuse_overwriting(output, folder.own_files)
    lexicon = counts.from_data(folder, choose(device, precision))
    lexicon.save(output)
    say(f"Found candidates for {len({entry[:3] for entry in lexicon.entries}):,} words.")
