from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.progress import counted, say
from nmtkit.text import languages
lazy from nmtkit.corpus import sources, toy
lazy from nmtkit.corpus.downloads import folder, opus
lazy from nmtkit.corpus.downloads.cache import Cache
lazy from nmtkit.corpus.downloads.names import parse


def corpus(
    names: Annotated[
        list[str],
        Argument(
            metavar="[USE=]NAME...",
            help="toy, multi30k, a test set such as wmt14, opus/NAME[/VERSION] or news-crawl/YEAR. "
            "USE is train, valid, test, mono or mono.LANG.",
        ),
    ],
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="The corpus folder.")] = None,
    langs: Annotated[str, Option(metavar="A,B", help="The two languages. Of toy: two or all of en,fr,fx.")] = "en,fr",
    pairs: Annotated[int | None, Option(min=0, metavar="N", help="Of toy: training pairs. Default: 2000.")] = None,
    mono: Annotated[
        int | None, Option(min=0, metavar="N", help="Of toy: monolingual sentences a language. Default: 6000.")
    ] = None,
    held_out: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Pairs for testing, and as many for validation, if no test set is named. "
            "Default: 300 for toy, else 5% and at most 1,000.",
        ),
    ] = None,
    seed: options.Seed = 1,
    cache: Annotated[
        Path | None, Option(metavar="DIR", envvar="NMTKIT_CACHE", help="Keeps downloads. Default: ~/.cache/nmtkit.")
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", envvar="NMTKIT_MIRROR", help="Fetch each HOST/PATH from URL/HOST/PATH.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a corpus folder: generated, or from public corpora.

    `toy` is generated from a grammar, offline, with its true word alignments in *.links; its fx is a made-up relative
    of French. The others are downloaded once, checked and joined, and their licences and citations are printed. `opus`
    alone lists what OPUS has.

    \b
      nmtkit corpus toy -o corpus
      nmtkit corpus multi30k --langs en,de -o corpus
      nmtkit corpus opus --langs en,kk
      nmtkit corpus opus/Tatoeba news-crawl/2018 valid=wmt19/dev wmt19 --langs en,kk -o corpus
    """
    if names == ["opus"] and not output:
        pair = languages.parse_pair(langs)
        if not (releases := opus.releases(Cache.at(cache, mirror), pair)):
            raise InputError(f"OPUS has no corpus for {'-'.join(pair)}. Check --langs.")
        print(opus.listing(releases))
    elif not output:
        raise UsageError("Name the folder to write: -o DIR.")
    elif names == ["toy"]:
        codes = sources.parse_languages(langs)
        pairs, mono = 2000 if pairs is None else pairs, 6000 if mono is None else mono
        toy.write(output, codes, pairs, mono, 300 if held_out is None else held_out, seed, overwrite)
        each = " for each two languages" if len(codes) > 2 else ""
        say(f"Wrote {pairs:,} generated pairs{each} and {mono:,} monolingual sentences a language to {output}.")
    elif pairs is not None or mono is not None:
        raise UsageError("--pairs and --mono belong to toy. To use less, see train --pairs and preprocess --max-mono.")
    else:
        pair = languages.parse_pair(langs)
        requests = [parse(name, pair) for name in names]
        written = folder.write(requests, pair, output, Cache.at(cache, mirror), held_out, seed, overwrite)
        for name, lines in written.items():
            say(f"{output / name}: {counted(lines, 'line')}")
