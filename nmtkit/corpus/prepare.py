"""`preprocess`: from users' files to a data folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from nmtkit import files
from nmtkit.corpus import folder
from nmtkit.corpus.cleaning import Text, unpair
from nmtkit.corpus.folder import Counts, Manifest
from nmtkit.corpus.sources import Files, Sources
from nmtkit.errors import InputError, UsageError
from nmtkit.ragged import Ragged
from nmtkit.tables import parallel
from nmtkit.tables.columns import Columns
from nmtkit.tables.parallel import Pair
from nmtkit.text import learning
from nmtkit.text.vocabulary import TextSettings, Vocabulary
from nmtkit.text.words import sentence_key

_CHARACTERS_PER_PIECE = 4  # roughly, to judge a line's length before there is a vocabulary
_ENCODED_AT_ONCE = 100_000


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


def prepare(
    sources: Sources, pair: Pair, place: Path, options: Options, vocabulary: Vocabulary | None = None
) -> Manifest:
    if options.unpair and not sources.train:
        raise UsageError("--unpair makes monolingual text from parallel text, and none was given. Leave it out.")
    for path in (place, *folder.replaceable(place)):
        files.refuse_overwriting(path, sources.paths)
    with files.staging(place.resolve()) as scratch:
        staged = scratch / "data"
        staged.mkdir()
        training, held_out = _read(sources, pair, options)
        if vocabulary is None:
            lines = {x: [line for t in training.values() if x in t.languages for line in t.column(x)] for x in pair}
            settings = TextSettings(pair, options.moses, options.lowercase, options.truecase)
            vocabulary = learning.learn(lines, settings, options.vocab_size, options.vocab_type, options.seed)
        tokens = {name: _encode(text, vocabulary, options.max_tokens) for name, text in training.items()}
        _refuse_empty(training, sources)
        if options.unpair:
            _add_unpaired(training, tokens, options.seed)
            _refuse_empty(training, sources)
        manifest = Manifest(
            pair,
            vocabulary.fingerprint,
            len(vocabulary),
            _write_tokens(staged, training, tokens, len(vocabulary)),
            options.seed,
            asdict(options) | {key: getattr(vocabulary.settings, key) for key in ("moses", "lowercase", "truecase")},
            {name: Counts(len(text.rows), dict(text.dropped)) for name, text in (training | held_out).items()},
        )
        for name, text in (training | held_out).items():
            folder.write_text(
                staged, name, {x: text.column(x) for x in text.languages}, direction=_direction(name, pair)
            )
        vocabulary.save(staged)
        files.write_record(staged / folder.MANIFEST_FILE, manifest)
        folder.publish(staged, place)
    return manifest


def _read(sources: Sources, pair: Pair, options: Options) -> tuple[dict[str, Text], dict[str, Text]]:
    """The cleaned training text and the untouched validation and test text, each by the name of its file."""

    def pairs(found: list[Files]) -> Text:
        return Text(pair, [row for paths in found for row in parallel.read_pairs(paths, pair, options.columns)])

    training = {"train": pairs(sources.train)} if sources.train else {}
    for language, paths in sources.mono.items():
        if paths:
            lines = (
                line
                for path in paths
                for b in parallel.blocks([path], Columns([language], options.columns))
                for line in b[0].to_pylist()
            )
            training[f"mono.{language}"] = Text((language,), [(line,) for line in lines])
    given = ({"valid": sources.valid} if sources.valid else {}) | sources.tests
    held_out = {name: pairs([paths]) for name, paths in given.items()}
    for name, text in held_out.items():
        if not any(all(map(str.strip, row)) for row in text.rows):
            raise InputError(f"{' and '.join(map(str, given[name]))} hold no sentence pair. Give other {name} text.")

    def drop_seen(seen: list[Text]) -> None:
        if keys := {sentence_key(line) for text in seen for row in text.rows for line in row}:
            for text in training.values():
                text.drop_seen(keys)

    for text in training.values():
        text.drop_blank_and_repeated()
    drop_seen(list(held_out.values()))
    if not sources.valid:
        donors = {"valid": "train"} if sources.train else {f"valid.{x}": f"mono.{x}" for x in pair}
        for name, donor in donors.items():
            rows = training[donor].hold_out(options.seed, _CHARACTERS_PER_PIECE * options.max_tokens)
            held_out[name] = Text(training[donor].languages, rows)
        drop_seen([held_out[name] for name in donors])
    for name, text in training.items():
        if options.max_mono and name != "train":
            text.sample(options.max_mono, options.seed)
    _refuse_empty(training, sources)
    return training, held_out


def _encode(text: Text, vocabulary: Vocabulary, most: int) -> list[Ragged]:
    sides = []
    for language in text.languages:
        lines = text.column(language)
        blocks = (lines[start : start + _ENCODED_AT_ONCE] for start in range(0, len(lines), _ENCODED_AT_ONCE))
        sides.append(Ragged.concatenate(vocabulary.encode(map(str.strip, block), language) for block in blocks))
    return text.drop_by_length(sides, most)


def _add_unpaired(training: dict[str, Text], tokens: dict[str, list[Ragged]], seed: int) -> None:
    pairs = training["train"]
    sides = unpair(pairs.rows, seed)
    for side, language in enumerate(pairs.languages):
        name = f"mono.{language}"
        mono = training.setdefault(name, Text((language,), []))
        known, lines = set(mono.column(language)), pairs.column(language)
        fresh = {lines[row]: row for row in np.flatnonzero(sides == side) if lines[row] not in known}
        mono.rows += [(line,) for line in fresh]
        added = tokens["train"][side].take(np.array(list(fresh.values()), np.int64))
        tokens[name] = [Ragged.concatenate([*tokens.get(name, []), added])]


def _write_tokens(staged: Path, training: dict[str, Text], tokens: dict[str, list[Ragged]], pieces: int) -> str:
    digest = hashlib.sha256()
    for name, text in training.items():
        for language, side in zip(text.languages, tokens[name], strict=True):
            folder.write_tokens(staged, f"{name.partition('.')[0]}.{language}", side, pieces)
            digest.update(side.values.data)
            digest.update(side.offsets.data)
    return digest.hexdigest()[:16]


def _direction(name: str, pair: Pair) -> Pair | None:
    """A test set named `en-gu` or `engu` is for that direction alone."""
    label = name.removeprefix("test-").casefold()
    return next(((a, b) for a, b in (pair, pair[::-1]) if label in (f"{a}-{b}".casefold(), (a + b).casefold())), None)


def _refuse_empty(training: dict[str, Text], sources: Sources) -> None:
    for name, text in training.items():
        if not text.rows:
            given = sources.mono[text.languages[0]] if name != "train" else []
            paths = given or [path for found in sources.train for path in found]
            why = f" (dropped: {describe(text.dropped)})" if text.dropped else ""
            raise InputError(
                f"{', '.join(map(str, paths))}: no text is left for {name}{why}. Give more, or other, text."
            )


def describe(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in dropped.items())
