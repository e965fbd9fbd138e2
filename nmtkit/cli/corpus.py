from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.errors import UsageError
from nmtkit.progress import say
from nmtkit.text import languages


def corpus(
    name: Annotated[Literal["toy"], Argument(metavar="NAME", help="toy: generated English-French.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The corpus folder.")],
    langs: Annotated[str, Option(metavar="A,B", help="The two languages.")] = "en,fr",
    pairs: Annotated[int, Option(min=0, metavar="N", help="Training pairs.")] = 2000,
    mono: Annotated[int, Option(min=0, metavar="N", help="Monolingual sentences in each language.")] = 6000,
    held_out: Annotated[int, Option(min=1, metavar="N", help="Pairs for validation, and as many for testing.")] = 300,
    seed: options.Seed = 1,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a corpus folder.

    `toy` is generated from a grammar, offline, with its true word alignments in *.links.

    \b
      nmtkit corpus toy -o corpus
    """
    from nmtkit.corpus import toy

    if languages.parse_pair(langs) != ("en", "fr"):
        raise UsageError(f"{name} has only the languages en and fr.")
    toy.write(output, pairs, mono, held_out, seed, overwrite)
    say(f"Wrote {pairs:,} generated pairs and {mono:,} monolingual sentences a language to {output}.")
