"""Cross-lingual vectors: skip-gram for each language, then a mapping into one space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
lazy import fasttext  # type: ignore[import-untyped]

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon import counts, mapping, units, vectors
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.vectors import WORD_START, Vectors
from nmtkit.lexicon.word_list import Pair
from nmtkit.runtime import progress
from nmtkit.runtime.device import Compute, upload
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text.words import letter_runs

_WIDTH = 300
_SAMPLE = 20_000_000  # subwords of each language
_TRAINED_TOKENS, _FEWEST_EPOCHS, _MOST_EPOCHS = 10_000_000, 5, 15  # a small text needs more passes


@dataclass(frozen=True)
class Settings:
    width: int | None = None
    subwords: bool = False
    start: str = "counts"
    pretrained: Mapping[str, Path] = field(default_factory=dict)  # by language
    threads: int = 1  # for each language; with more, they race and a seed no longer fixes the result
    seed: int = 1


def from_data(data: DataFolder, pair: Pair, settings: Settings, compute: Compute) -> list[Vectors]:
    """Each language's vectors, in one space."""
    loaded = {language: Vectors.load(path) for language, path in settings.pretrained.items()}
    vectors.require_same_width({settings.pretrained[language]: side.values for language, side in loaded.items()})
    width = next((side.values.shape[1] for side in loaded.values()), settings.width or _WIDTH)
    if settings.width not in (None, width):
        raise UsageError(f"The pretrained vectors have {width} dimensions. Leave --width out.")
    texts = units.monolingual(data, pair, _SAMPLE, settings.subwords) if len(loaded) < len(pair) else []
    found = loaded | _skip_grams([text for text in texts if text.language not in loaded], width, settings)
    sides = [found[language] for language in pair]
    x, z = (upload(side.values, compute.device) for side in sides)
    if settings.start == "counts":
        texts = units.monolingual(data, pair, counts.SAMPLE, settings.subwords)
        trusted = counts.induce(texts, compute).mutual_pairs(pair)
        mapped = mapping.extended(x, z, _numbered(trusted, sides, pair, x.device), compute.dtype)
    else:
        identical = [(word, word) for word in sides[0].words]
        pairs = _numbered(identical, sides, pair, x.device) if settings.start == "identical" else None
        mapped = mapping.mapped(x, z, pairs, compute.dtype, settings.seed)
    return [Vectors(side.words, values.cpu().numpy()) for side, values in zip(sides, mapped, strict=True)]


def lexicon(sides: Sequence[Vectors], languages: Sequence[str], subwords: bool, compute: Compute) -> Lexicon:
    """A lexicon always holds lower-cased words, so subwords from inside a word stay out of it."""
    spellings, values = [], []
    for side, language in zip(sides, languages, strict=True):
        rows: dict[str, int] = {}
        for row, word in enumerate(side.words[: mapping.MOST_WORDS]):
            if word != WORD_START and (not subwords or word.startswith(WORD_START) or not letter_runs(word)):
                rows.setdefault(units.plain(word.removeprefix(WORD_START), language), row)
        spellings.append(list(rows))
        values.append(upload(side.values[list(rows.values())], compute.device))
    return Lexicon.of_matches(mapping.matches(values[0], values[1], compute.dtype), spellings, languages)


def _skip_grams(texts: Sequence[Units], width: int, settings: Settings) -> dict[str, Vectors]:
    if not texts:
        return {}
    # fastText cannot be interrupted. Unlike an executor, this pool does not wait for its threads after Ctrl-C.
    with TemporaryDirectory() as folder, progress.bar("word2vec", None), ThreadPool(len(texts)) as pool:
        jobs = [(text, Path(folder, text.language), width, settings) for text in texts]
        return dict(zip((text.language for text in texts), pool.starmap(_skip_gram, jobs), strict=True))


def _skip_gram(text: Units, path: Path, width: int, settings: Settings) -> Vectors:
    try:
        train = fasttext.train_unsupervised
    except ImportError as error:
        raise InputError("Training word2vec needs fastText. Run `pip install 'nmtkit[word2vec]'`.") from error
    known = max(text.repeated(), len(text.spellings) if settings.subwords else 0)
    # fastText takes no seed, so ours orders the sentences. It reads numbers, as some spellings are special to it.
    with path.open("w") as file:
        for row in np.random.default_rng(settings.seed).permutation(len(text.sentences)):
            print(*(number for number in text.sentences[row].tolist() if number < known), file=file)
    epochs = int(np.clip(_TRAINED_TOKENS // len(text.sentences.values), _FEWEST_EPOCHS, _MOST_EPOCHS))
    model = train(
        str(path), model="skipgram", dim=width, ws=5, neg=5, t=1e-3, lr=0.05, epoch=epochs, minCount=1, maxn=0,
        thread=settings.threads, verbose=0,
    )  # fmt: skip
    rows = [model.get_word_id(str(number)) for number in range(known)]
    return Vectors(text.spellings[:known], model.get_input_matrix()[rows])


def _numbered(
    pairs: Sequence[tuple[str, str]], sides: Sequence[Vectors], languages: Sequence[str], device: torch.device
) -> torch.Tensor:
    first, second = (
        {units.plain(word, language): row for row, word in reversed(list(enumerate(side.words)))}
        | {word: row for row, word in enumerate(side.words)}
        for side, language in zip(sides, languages, strict=True)
    )
    found = [(first[a], second[b]) for a, b in pairs if a in first and b in second]
    if not found:
        raise InputError(f"The {' and '.join(languages)} vectors have no words to start from. Use --start none.")
    return torch.tensor(found, device=device).T
