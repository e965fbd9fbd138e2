from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime.progress import say
lazy from nmtkit.api import preparing


def preprocess(
    langs: Annotated[str, Option(metavar="A,B,...", help="Two or more languages, in any order.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DATA", help="The data folder to write.")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Holds {train,valid,test,mono}.LANG, or a subfolder A-B of them.")
    ] = None,
    train: Annotated[list[Path] | None, Option(metavar="PATH", help="A prefix, or a table file. Repeats.")] = None,
    valid: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Repeats. Default: 5% of each pair's train, at most 1,000.")
    ] = None,
    test: Annotated[list[str] | None, Option(metavar="[NAME=]PATH", help="A test set. Repeats.")] = None,
    mono: Annotated[list[str] | None, Option(metavar="LANG=FILE", help="Monolingual text. Repeats.")] = None,
    columns: Annotated[
        str | None, Option(metavar="A=COL,B=COL", help="A table's columns, by header or from 1.")
    ] = None,
    unpair: Annotated[bool, Option("--unpair", help="Also make non-parallel monolingual text from train.")] = False,
    max_mono: Annotated[int | None, Option(min=1, metavar="N", help="Sample this many lines of --mono text.")] = None,
    max_tokens: Annotated[int, Option(min=1, metavar="N", help="Drop training sentences with more tokens.")] = 254,
    vocab_size: Annotated[int | None, Option(metavar="N", help="Subwords at most. Default: by text size.")] = None,
    vocab_type: Annotated[
        Literal["bpe", "unigram", "word"] | None,
        Option(help="Default: bpe. word implies --moses."),
    ] = None,
    vocab: Annotated[Path | None, Option(metavar="DATA|RUN", help="Reuse this vocabulary and its settings.")] = None,
    moses: Annotated[bool, Option("--moses", help="Normalise and tokenise as Moses does (lossy).")] = False,
    lowercase: Annotated[bool, Option("--lowercase", help="Train on, and translate into, lower case.")] = False,
    truecase: Annotated[bool, Option("--truecase", help="Give first words their usual case (lossy).")] = False,
    seed: options.Seed = 1,
) -> None:
    """Clean text, learn a vocabulary, and write a data folder.

    Text is one file a language (lines or WMT's SGML) or a table (TSV, CSV, .xlsx, JSON Lines, Parquet, TMX, WMT's
    XML), plain or compressed (gz, bz2, xz, zst). Blank, repeated and overlong rows are dropped from the training text,
    and so is any sentence of a validation or test set.

    \b
      nmtkit preprocess corpus --langs en,fr -o data
      nmtkit preprocess sorbian --langs de,hsb,dsb -o data
      nmtkit preprocess --train pairs.tsv --columns en=1,kk=2 --langs en,kk -o data
      nmtkit preprocess --mono en=news.en.gz --mono gu=news.gu.gz --test wmt=newstest --langs en,gu -o data
    """
    prepared = preparing.preprocess(
        folder, langs=langs, output=output, train=train, valid=valid, test=test, mono=mono, columns=columns,
        unpair=unpair, max_mono=max_mono, max_tokens=max_tokens, vocab_size=vocab_size, vocab_type=vocab_type,
        vocab=vocab, moses=moses, lowercase=lowercase, truecase=truecase, seed=seed,
    )  # fmt: skip
    say(str(prepared))
