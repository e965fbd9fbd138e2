from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.runtime.progress import say
lazy from nmtkit.corpus.folder import DataFolder
lazy from nmtkit.lexicon import agreement, counts, word2vec
lazy from nmtkit.lexicon.vectors import file_of
lazy from nmtkit.lexicon.word_list import WordList
lazy from nmtkit.models import encoders
lazy from nmtkit.runtime.device import choose
lazy from nmtkit.tables.plain import named
lazy from nmtkit.text import languages


def embed(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="TSV, or Parquet by its extension.")],
    langs: Annotated[str | None, Option(metavar="A,B", help="Which two, if the folder has more.")] = None,
    method: Annotated[
        Literal["counts", "word2vec"], Option(help="Match co-occurrence counts, or map skip-gram vectors.")
    ] = "counts",
    dictionary: Annotated[
        Path | None, Option(metavar="FILE", help="Report precision at 1 against this two-column word list.")
    ] = None,
    pairs: Annotated[
        int | None, Option(min=0, metavar="N", help="counts: also align N real pairs, or all at 0. Default: none.")
    ] = None,
    word_list: Annotated[
        Path | None, Option(metavar="FILE", help="counts: keep this two-column list, and induce the rest around it.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME|FOLDER|RUN", help="counts: also ask this multilingual encoder.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(metavar="PREFIX", help="word2vec: also write the mapped vectors to PREFIX.LANG.vec.")
    ] = None,
    width: Annotated[int | None, Option(min=2, metavar="N", help="word2vec: dimensions. Default: 300.")] = None,
    units: Annotated[
        Literal["words", "pieces"] | None,
        Option(help="word2vec: lower-cased words (the default), or the data folder's subwords, for `train --vectors`."),
    ] = None,
    start: Annotated[
        Literal["counts", "identical", "none"] | None,
        Option(help="word2vec: the mapping's first dictionary. Default: the counts lexicon."),
    ] = None,
    pretrained: Annotated[
        list[str] | None, Option(metavar="LANG=FILE", help="word2vec: map this .vec file instead of training. Repeats.")
    ] = None,
    threads: Annotated[
        int | None, Option(min=1, metavar="N", help="word2vec: per language. Only 1, the default, is repeatable.")
    ] = None,
    seed: options.RunSeed = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Induce a bilingual lexicon, and cross-lingual vectors, from monolingual text.

    `train` makes a lexicon itself. Do it apart to look at the lexicon, mend it, or share it between runs.

    \b
      nmtkit embed data -o lexicon.tsv --dictionary en-fr.txt
      nmtkit train data --lexicon lexicon.tsv -o run
      nmtkit embed data --method word2vec --units pieces --vectors mapped -o lexicon.tsv
    """
    owners: dict[str, dict[str, object]] = {
        "counts": {"pairs": pairs, "word-list": word_list, "encoder": encoder},
        "word2vec": {"vectors": vectors, "width": width, "units": units, "start": start}
        | {"pretrained": pretrained, "threads": threads, "seed": seed},
    }
    for owner, given in owners.items():
        for name, value in given.items():
            if owner != method and value is not None:
                raise UsageError(f"--{name} needs --method {owner}. Use that, or leave it out.")
    if pretrained and units == "pieces":
        raise UsageError("--pretrained vectors are of words, which `train --vectors` reads too. Leave --units out.")

    folder, compute = DataFolder(data), choose(device, precision)
    pair = _pair(langs, folder)
    if pairs is not None and not folder.pairs:
        raise UsageError(f"{data} has no parallel text. Leave --pairs out, or preprocess with --train.")
    folder.require_pairs(pairs or 0, folder.pairs)
    sources = _by_language(pretrained or [], pair)
    vector_files = [file_of(vectors, language) for language in pair] if vectors else []
    if output.resolve() in [path.resolve() for path in vector_files]:
        raise UsageError(f"{output} would hold both the lexicon and vectors. Give -o another name.")
    for path in output, *vector_files:
        files.refuse_overwriting(path, [*folder.own_files, dictionary, word_list, *sources.values()])
    truth = WordList.load(dictionary, pair) if dictionary else None
    if method == "counts":
        words = [WordList.load(word_list, pair)] if word_list else []
        model = encoders.load(encoder, None, compute) if encoder else None
        lexicon = counts.from_data(folder, pair, compute, pairs, words, model)
    else:
        subwords = units == "pieces"
        settings = word2vec.Settings(
            width, subwords, start or "counts", sources, threads or 1, 1 if seed is None else seed
        )
        sides = word2vec.from_data(folder, pair, settings, compute)
        for side, path in zip(sides, vector_files, strict=False):
            side.save(path)
        lexicon = word2vec.lexicon(sides, pair, subwords, compute)
    lexicon.save(output)
    say(f"Found candidates for {len({entry[:3] for entry in lexicon.entries}):,} words.")
    if pairs is not None or set(pair) <= set(folder.monolingual):
        agreement.report(lexicon, folder, pair, pairs)
    for measured in lexicon.precision(truth, pair) if truth else []:
        say(str(measured))


def _pair(langs: str | None, folder: DataFolder) -> tuple[str, str]:
    codes = (
        [languages.require(code.strip(), folder.languages, str(folder.path)) for code in langs.split(",")]
        if langs
        else folder.languages
    )
    if len(set(codes)) != 2:
        raise UsageError(f"A lexicon is of two languages. Name two of {', '.join(folder.languages)} with --langs.")
    return min(codes), max(codes)


def _by_language(arguments: list[str], known: tuple[str, str]) -> dict[str, Path]:
    found = {}
    for argument in arguments:
        code, path = named(argument)
        if not code or (language := languages.require(code, known, "The data folder")) in found:
            raise UsageError(f"--pretrained {argument}: expected LANG=FILE, once for each of {', '.join(known)}.")
        found[language] = path
    return found
