"""`preprocess`: from users' files to a data folder."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nmtkit.corpus import encoding, folder, writing
from nmtkit.corpus.cleaning import Stored, Text, among, repeated, unpair
from nmtkit.corpus.folder import Counts, Manifest
from nmtkit.corpus.sources import Files, Sources
from nmtkit.runtime import files, progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables import parallel
from nmtkit.tables.columns import Columns
from nmtkit.tables.parallel import Pair
from nmtkit.text import learning
from nmtkit.text.vocabulary import TextSettings, Vocabulary

# To judge a line's length before there is a vocabulary: a usual figure, and one that no text reaches.
_CHARACTERS_PER_PIECE, _MOST_CHARACTERS_PER_PIECE = 4, 100


@dataclass(frozen=True)
class Options:
    unpair: bool = False
    max_mono: int | None = None
    max_tokens: int = 254  # 256 with both markers
    vocab_size: int | None = None
    vocab_type: str = "bpe"
    moses: bool = False
    lowercase: bool = False
    truecase: bool = False
    seed: int = 1
    columns: Mapping[str, str] = field(default_factory=dict)


class _Share(NamedTuple):
    """The rows that one text gives to a file of the folder."""

    text: Text
    rows: np.ndarray
    tokens: Stored | None = None


def prepare(
    sources: Sources, pair: Pair, place: Path, options: Options, vocabulary: Vocabulary | None = None
) -> Manifest:
    if options.unpair and not sources.train:
        raise UsageError("--unpair makes monolingual text from parallel text, and none was given. Leave it out.")
    if vocabulary is not None:
        vocabulary.require_languages(pair, "--langs")
    for path in (place, *writing.replaceable(place)):
        files.refuse_overwriting(path, sources.paths)
    for path in sources.paths:
        path.stat()  # a missing file is refused before the others are read
    with files.staging(place.resolve()) as scratch:
        staged = scratch / "data"
        staged.mkdir()
        with ProcessPool() as pool:
            training, held_out = _read(sources, pair, options, staged, pool)
            vocabulary, shares = _encode(training, pair, options, vocabulary, staged, pool)
        _refuse_empty(training, sources)
        if options.unpair:
            _add_unpaired(shares, options.seed)
        shares |= {name: [_Share(text, text.kept)] for name, text in held_out.items()}
        manifest = Manifest(
            pair,
            vocabulary.fingerprint,
            len(vocabulary),
            _write(staged, shares, pair),
            options.seed,
            asdict(options) | {key: getattr(vocabulary.settings, key) for key in ("moses", "lowercase", "truecase")},
            {
                name: Counts(_count(found), dict(training[name].dropped) if name in training else {})
                for name, found in shares.items()
            },
        )
        files.write_record(staged / folder.MANIFEST_FILE, manifest)
        writing.publish(staged, place)
    return manifest


def _read(
    sources: Sources, pair: Pair, options: Options, scratch: Path, pool: ProcessPool
) -> tuple[dict[str, Text], dict[str, Text]]:
    """The cleaned training text and the untouched validation and test text, each by the name of its file."""

    def blocks(found: Sequence[Files], languages: Sequence[str]) -> Iterator[pa.Table]:
        for paths in found:
            with progress.bar(f"reading {paths[0].name}", None) as advance:
                for block in parallel.blocks(paths, Columns(languages, options.columns)):
                    advance(len(block))
                    yield block

    def read(found: Sequence[Files], languages: Sequence[str]) -> Text:
        return Text(languages, blocks(found, languages), scratch, pool)

    given = ({"valid": sources.valid} if sources.valid else {}) | sources.tests
    held_out = {name: read([paths], pair) for name, paths in given.items()}
    for name, text in held_out.items():
        if text.blank.all():
            raise InputError(f"{' and '.join(map(str, given[name]))} hold no sentence pair. Give other {name} text.")
    training = {"train": read(sources.train, pair)} if sources.train else {}
    training |= {f"mono.{x}": read([[path] for path in paths], [x]) for x, paths in sources.mono.items() if paths}
    for text in training.values():
        text.drop_blank_and_repeated()
        text.drop_seen(held_out.values())
    if not sources.valid:
        donors = {"valid": "train"} if sources.train else {f"valid.{x}": f"mono.{x}" for x in pair}
        for name, donor in donors.items():
            rows = training[donor].hold_out(options.seed, _CHARACTERS_PER_PIECE * options.max_tokens)
            held_out[name] = Text(training[donor].languages, rows, scratch, pool)
        for text in training.values():
            text.drop_seen(held_out[name] for name in donors)
    for name, text in training.items():
        if options.max_mono and name != "train":
            text.sample(options.max_mono, options.seed)
        text.drop("too_long", text.longest > _MOST_CHARACTERS_PER_PIECE * options.max_tokens)
    _refuse_empty(training, sources)
    return training, held_out


def _encode(
    training: dict[str, Text],
    pair: Pair,
    options: Options,
    vocabulary: Vocabulary | None,
    staged: Path,
    pool: ProcessPool,
) -> tuple[Vocabulary, dict[str, list[_Share]]]:
    """Learn a vocabulary unless one is given, save it, encode the text, and drop rows by their length in pieces."""
    moses = options.moses or options.vocab_type == "word"  # or "dog." would be a word
    settings = TextSettings(pair, moses, options.lowercase, options.truecase, keeps_cherokee=options.lowercase)
    settings = settings if vocabulary is None else vocabulary.settings
    texts = list(training.values())
    words = [(text, encoding.tokenize(text, staged, pool) if settings.moses else text.written) for text in texts]
    if vocabulary is None:
        samples = {x: encoding.Sample([w for w in words if x in w[0].languages], x, options.seed) for x in pair}
        characters = sum(int(text.index["characters"].sum(where=text.kept[:, None], dtype=np.int64)) for text in texts)
        vocabulary = learning.learn(samples, settings, options.vocab_size, options.vocab_type, characters, pool)
    vocabulary.save(staged)
    shares = {}
    for name, (text, stored) in zip(training, words, strict=True):
        tokens, lengths = encoding.encode(text, stored, staged, vocabulary.fingerprint, pool)
        text.drop_by_length(lengths, options.max_tokens)
        shares[name] = [_Share(text, text.kept, tokens)]
    return vocabulary, shares


def _add_unpaired(shares: dict[str, list[_Share]], seed: int) -> None:
    pairs, kept, tokens = shares["train"][0]
    sides = unpair(pairs.index["key"][kept], seed)
    for side, language in enumerate(pairs.languages):
        mono, rows = shares.setdefault(f"mono.{language}", []), pairs.spread(sides == side)
        lines = pairs.index["text"][rows, side]
        fresh = ~repeated(lines)
        for given in mono:
            fresh &= ~among(lines, given.text.index["text"][given.rows])
        rows[rows.copy()] = fresh
        mono.append(_Share(pairs, rows, tokens))
        if not _count(mono):
            raise InputError(
                f"--unpair leaves no text for mono.{language}, as all pairs are linked by shared sentences. Give more."
            )


def _count(shares: Sequence[_Share]) -> int:
    return sum(int(share.rows.sum()) for share in shares)


def _write(staged: Path, shares: Mapping[str, Sequence[_Share]], pair: Pair) -> str:
    """Write the text and the tokens, and return a digest of the tokens."""
    digest = hashlib.sha256()
    for name, found in shares.items():
        kind, _, language = name.partition(".")
        columns = [language] if kind == "mono" else list(found[0].text.languages)
        blocks = (block.select(columns) for share in found for block in share.text.written.blocks(share.rows))
        writing.write_text(staged, name, blocks, direction=_direction(name, pair))
        for x in columns if found[0].tokens else ():
            ids = (encoding.ragged(block[x]) for _, rows, tokens in found if tokens for block in tokens.blocks(rows))
            digest.update(writing.write_tokens(staged, name, x, ids))
    return digest.hexdigest()[:16]


def _direction(name: str, pair: Pair) -> Pair | None:
    """A test set whose name ends in `en-gu` or `engu` is for that direction alone."""
    ways = pair, pair[::-1]
    return next(((a, b) for a, b in ways if name.lower().endswith((f"-{a}-{b}".lower(), f"-{a}{b}".lower()))), None)


def _refuse_empty(training: dict[str, Text], sources: Sources) -> None:
    for name, text in training.items():
        if not len(text):
            given = sources.mono[text.languages[0]] if name != "train" else []
            paths = given or [path for found in sources.train for path in found]
            why = f" (dropped: {describe(text.dropped)})" if text.dropped else ""
            raise InputError(
                f"{', '.join(map(str, paths))}: no text is left for {name}{why}. Give more, or other, text."
            )


def describe(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in dropped.items())
