"""`preprocess`: from users' files to a data folder."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nmtkit.corpus import encoding, folder, headers, writing
from nmtkit.corpus.cleaning import Stored, Text, among, repeated, unpair
from nmtkit.corpus.folder import Counts, Manifest
from nmtkit.corpus.sources import Files, Languages, Sources, direction
from nmtkit.runtime import files, progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables import arrow, parallel
from nmtkit.text import learning
from nmtkit.text.vocabulary import TextSettings, Vocabulary

type Texts = dict[Languages, Text]  # by pair, or by one language for monolingual text

# To judge a line's length before there is a vocabulary: a usual figure, and one that no text reaches.
_CHARACTERS_PER_SUBWORD, _MOST_CHARACTERS_PER_SUBWORD = 4, 100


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
    """The rows that one text gives to a training file of the folder."""

    text: Text
    rows: np.ndarray
    tokens: Stored


type _Shares = dict[Languages, list[_Share]]


def prepare(sources: Sources, place: Path, options: Options, vocabulary: Vocabulary | None = None) -> Manifest:
    languages = sources.languages
    if options.unpair and all(len(key) == 1 for key in sources.training):
        raise UsageError("--unpair makes monolingual text from parallel text, and none was given. Leave it out.")
    if vocabulary is not None:
        vocabulary.require_languages(languages, "--langs")
    for path in (place, *writing.replaceable(place)):
        files.refuse_overwriting(path, sources.paths)
    for path in sources.paths:
        path.stat()  # a missing file is refused before the others are read
    with files.staging(place.resolve()) as scratch:
        staged = scratch / "data"
        staged.mkdir()
        with ProcessPool() as pool:
            training, held_out = _read(sources, options, staged, pool)
            _clean(training, held_out, options, staged, pool)
            _refuse_empty(training, sources)
            vocabulary, shares = _encode(training, languages, options, vocabulary, staged, pool)
        _refuse_empty(training, sources)
        if options.unpair:
            _add_unpaired(shares, languages, options.seed)
        counts = {
            _training_name(key, languages): Counts(
                _count(found), dict(training[key].dropped if key in training else {})
            )
            for key, found in shares.items()
        }
        manifest = Manifest(
            languages,
            vocabulary.fingerprint,
            len(vocabulary),
            _write_training(staged, shares, languages),
            options.seed,
            asdict(options) | {key: getattr(vocabulary.settings, key) for key in ("moses", "lowercase", "truecase")},
            counts | _write_held_out(staged, held_out, languages),
            folder.version_for(languages),
        )
        files.write_record(staged / folder.MANIFEST_FILE, manifest)
        writing.publish(staged, place)
    return manifest


def _read(sources: Sources, options: Options, scratch: Path, pool: ProcessPool) -> tuple[Texts, dict[str, Texts]]:
    """The training text, and the validation and test sets by name."""

    def blocks(key: Languages, found: Sequence[Files]) -> Iterator[pa.Table]:
        for paths in found:
            with progress.bar(f"reading {paths[0].name}", None) as advance:
                for block in parallel.blocks(paths, headers.columns_for(key, options.columns)):
                    advance(len(block))
                    yield block

    def read(given: Mapping[Languages, Sequence[Files]]) -> Texts:
        return {key: Text(key, blocks(key, found), scratch, pool) for key, found in given.items()}

    held_out = {name: read(given) for name, given in sources.held_out.items()}
    for name, texts in held_out.items():
        for pair, text in texts.items():
            if text.blank.all():
                paths = " and ".join(str(path) for found in sources.held_out[name][pair] for path in found)
                raise InputError(f"{paths} hold no sentence pair. Give other {name} text.")
    return read(sources.training), held_out


def _clean(training: Texts, held_out: dict[str, Texts], options: Options, scratch: Path, pool: ProcessPool) -> None:
    """Drop unwanted training rows, and move some to `held_out` for each pair or language with no validation text."""
    for text in training.values():
        text.drop_blank_and_repeated()
        text.drop_seen(other for texts in held_out.values() for other in texts.values())
    taken: list[Text] = []
    for key, text in training.items():  # pairs come first, and their validation text serves both languages
        if not any(set(key) <= set(other) for other in held_out.get("valid", ())):
            rows = text.hold_out(options.seed, _CHARACTERS_PER_SUBWORD * options.max_tokens, taken)
            taken.append(Text(key, rows, scratch, pool))
            held_out.setdefault("valid", {})[key] = taken[-1]
    for key, text in training.items():
        text.drop_seen(taken)
        if options.max_mono and len(key) == 1:
            text.sample(options.max_mono, options.seed)
        text.drop("too_long", text.longest > _MOST_CHARACTERS_PER_SUBWORD * options.max_tokens)


def _encode(
    training: Texts,
    languages: Languages,
    options: Options,
    vocabulary: Vocabulary | None,
    staged: Path,
    pool: ProcessPool,
) -> tuple[Vocabulary, _Shares]:
    """Learn a vocabulary unless one is given, save it, encode the text, and drop rows by their length in subwords."""
    moses = options.moses or options.vocab_type == "word"  # or "dog." would be a word
    settings = TextSettings(languages, moses, options.lowercase, options.truecase, keeps_cherokee=options.lowercase)
    settings = settings if vocabulary is None else vocabulary.settings
    texts = list(training.values())
    words = [(text, encoding.tokenize(text, staged, pool) if settings.moses else text.written) for text in texts]
    if vocabulary is None:
        samples = {x: encoding.Sample([w for w in words if x in w[0].languages], x, options.seed) for x in languages}
        characters = sum(int(text.index["characters"].sum(where=text.kept[:, None], dtype=np.int64)) for text in texts)
        vocabulary = learning.learn(samples, settings, options.vocab_size, options.vocab_type, characters, pool)
    vocabulary.save(staged)
    shares = {}
    for text, stored in words:
        tokens, lengths = encoding.encode(text, stored, staged, vocabulary.fingerprint, pool)
        text.drop_by_length(lengths, options.max_tokens)
        shares[text.languages] = [_Share(text, text.kept, tokens)]
    return vocabulary, shares


def _add_unpaired(shares: _Shares, languages: Languages, seed: int) -> None:
    pairs = [found[0] for key, found in shares.items() if len(key) == 2]
    for (text, _, tokens), chosen in zip(pairs, unpair([share.text for share in pairs], seed), strict=True):
        for language, given in zip(text.languages, chosen.T, strict=True):
            mono, rows = shares.setdefault((language,), []), text.spread(given)
            lines = text.side(language)["text"][rows]
            fresh = ~repeated(lines)
            for earlier in mono:
                fresh &= ~among(lines, earlier.text.side(language)["text"][earlier.rows])
            rows[rows.copy()] = fresh
            mono.append(_Share(text, rows, tokens))
    for language in languages:
        if not _count(shares[language,]):
            raise InputError(
                f"--unpair leaves no text for mono.{language}, as all pairs are linked by shared sentences. Give more."
            )


def _count(shares: Sequence[_Share]) -> int:
    return sum(int(share.rows.sum()) for share in shares)


def _training_name(key: Languages, languages: Languages) -> str:
    return folder.file_name("train" if len(key) == 2 else "mono", key, languages)


def _write_training(staged: Path, shares: _Shares, languages: Languages) -> str:
    """Write the text and the tokens, and return a digest of the tokens."""
    digest = hashlib.sha256()
    for key, found in shares.items():
        name = _training_name(key, languages)
        blocks = (block.select(key) for text, rows, _ in found for block in text.written.blocks(rows))
        writing.write_text(staged, name, blocks)
        for language in key:
            ids = (encoding.ragged(block[language]) for _, rows, tokens in found for block in tokens.blocks(rows))
            digest.update(writing.write_tokens(staged, name, language, ids))
    return digest.hexdigest()[:16]


def _write_held_out(staged: Path, held_out: Mapping[str, Texts], languages: Languages) -> dict[str, Counts]:
    """Training reads a column per language. For `translate`, a set of several pairs must be a long table."""
    counts = {}
    for name, texts in held_out.items():
        if name == "valid" or len(languages) == 2:
            for key, text in texts.items():
                file = folder.file_name(name, key, languages)
                counts[file] = Counts(writing.write_text(staged, file, text.written.spool, direction(name, key)))
        if len(languages) > 2 and (pairs := [text for key, text in texts.items() if len(key) == 2]):
            counts[name] = Counts(writing.write_text(staged, name, _long_table(name, pairs)))
    return counts


def _long_table(name: str, pairs: Sequence[Text]) -> Iterator[pa.Table]:
    for text in pairs:
        only = direction(name, text.languages)
        for source, target in [only] if only else permutations(text.languages):
            table = pa.concat_tables(text.written.spool)
            keys = {"test_set": name, "source_lang": source, "target_lang": target}
            yield arrow.build(len(table), **keys, source=table[source], reference=table[target])


def _refuse_empty(training: Texts, sources: Sources) -> None:
    for key, text in training.items():
        if not len(text):
            paths = ", ".join(str(path) for found in sources.training[key] for path in found)
            why = f" (dropped: {describe(text.dropped)})" if text.dropped else ""
            name = _training_name(key, sources.languages)
            raise InputError(f"{paths}: no text is left for {name}{why}. Give more, or other, text.")


def describe(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in dropped.items())
