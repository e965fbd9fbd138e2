from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.progress import say, warn
from nmtkit.text import languages
lazy from nmtkit.corpus import prepare, sources
lazy from nmtkit.text.vocabulary import MODEL_FILE, Vocabulary


def preprocess(
    langs: Annotated[str, Option(metavar="A,B", help="The two languages, in either order.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DATA", help="The data folder to write.")],
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Holds {train,valid,test,mono}.LANG.")] = None,
    train: Annotated[list[Path] | None, Option(metavar="PATH", help="A prefix, or a table file. Repeats.")] = None,
    valid: Annotated[Path | None, Option(metavar="PATH", help="Default: 5% of train, at most 1,000 pairs.")] = None,
    test: Annotated[list[str] | None, Option(metavar="[NAME=]PATH", help="A test set. Repeats.")] = None,
    mono: Annotated[list[str] | None, Option(metavar="LANG=FILE", help="Monolingual text. Repeats.")] = None,
    columns: Annotated[
        str | None, Option(metavar="A=COL,B=COL", help="A table's columns, by header or from 1.")
    ] = None,
    unpair: Annotated[bool, Option("--unpair", help="Also make non-parallel monolingual text from train.")] = False,
    max_mono: Annotated[int | None, Option(min=1, metavar="N", help="Sample this many lines of --mono text.")] = None,
    max_tokens: Annotated[int, Option(min=1, metavar="N", help="Drop training sentences with more pieces.")] = 254,
    vocab_size: Annotated[int | None, Option(metavar="N", help="Pieces at most. Default: by the text's size.")] = None,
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
      nmtkit preprocess --train pairs.tsv --columns en=1,kk=2 --langs en,kk -o data
      nmtkit preprocess --mono en=news.en.gz --mono gu=news.gu.gz --test wmt=newstest --langs en,gu -o data
    """
    pair = languages.parse_pair(langs)
    if vocab and (vocab_size or vocab_type or moses or lowercase or truecase):
        raise UsageError("--vocab brings its own size, type and text settings. Leave those options out.")
    if lowercase and truecase:
        raise UsageError("--lowercase leaves no case for --truecase to keep. Use one of them.")
    settings = prepare.Options(
        unpair, max_mono, max_tokens, vocab_size, vocab_type or "bpe", moses, lowercase, truecase, seed,
        sources.parse_columns(columns, pair),
    )  # fmt: skip
    found = sources.find(folder, pair, train or (), valid, test or (), mono or ())
    lacking = [language for language, paths in found.mono.items() if not paths]
    if lacking and not unpair and (lone := [str(path) for paths in found.mono.values() for path in paths]):
        warn(
            f"training will pass over {', '.join(lone)}, as it needs monolingual text in {' and '.join(lacking)} too. "
            f"Add --mono {lacking[0]}=FILE, or --unpair."
        )
    manifest = prepare.prepare(found, pair, output, settings, _existing_vocabulary(vocab, pair) if vocab else None)
    for name, counts in manifest.counts.items():
        say(
            f"{name}: {counts.kept:,} kept"
            + (f"; dropped {prepare.describe(counts.dropped)}" if counts.dropped else "")
        )
    fewer = f" (the text does not support {vocab_size:,})" if vocab_size and manifest.pieces < vocab_size else ""
    say(f"vocabulary: {manifest.pieces:,} pieces{fewer}")


def _existing_vocabulary(path: Path, pair: tuple[str, str]) -> Vocabulary:
    model = next((file for pattern in ("", "checkpoints/step-*/") for file in path.glob(pattern + MODEL_FILE)), None)
    if model is None:
        raise InputError(f"{path} holds no vocabulary. Give --vocab a data folder, a run or a checkpoint.")
    vocabulary = Vocabulary.load(model.parent)
    for language in pair:
        languages.require(language, vocabulary.languages, str(path))
    return vocabulary
