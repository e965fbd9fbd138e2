"""Learning a vocabulary, and the truecaser that goes with it, from a sample of each language's text."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import sentencepiece
from msgspec.structs import replace

from nmtkit.runtime.errors import UsageError
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.text import truecasing
from nmtkit.text.segmenters import END, MASK, PAD, SPACE, SPECIALS, UNKNOWN
from nmtkit.text.vocabulary import TextSettings, Vocabulary

_BYTES = 256
_ALPHABET_COVERAGE = 0.9999  # per language; rarer characters are spelt in bytes
_LONGEST_WORD = 4096  # characters; SentencePiece aborts on very long ones
_WORDS = 10_000  # per language
_SUBWORDS_PER_FURTHER_LANGUAGE = 500
_TEMPERATURE = 3  # a language's share of the counts follows this root of its size
_BALANCED = 5  # sizes within this ratio are left alone; a Chinese text has a quarter of its English's characters


def learn(
    samples: Mapping[str, Iterable[list[str]]],
    settings: TextSettings,
    size: int | None,
    kind: str,
    characters: int = 0,
    pool: ProcessPool | None = None,
) -> Vocabulary:
    """Learn at most `size` subwords, or as many as suit a corpus of that many `characters`.

    Each language's sample is blocks of lines that have been through Moses, if that is on. Only counts of their words
    are held, since no subword reaches across a space.
    """

    def counted(count: Callable[..., Counter[str]], language: str) -> Counter[str]:
        total: Counter[str] = Counter()
        after_moses = replace(settings, moses=False, truecase=bool(settings.usually_lower))
        blocks = ((lines, after_moses, language) for lines in samples[language])
        for found in pool.map(count, blocks) if pool else starmap(count, blocks):
            total.update(found)
        return total

    if settings.truecase:
        usual = {x: truecasing.learn(counted(_inner_words, x), x) for x in settings.languages}
        settings = replace(settings, usually_lower=usual)
    counts = [counted(_spaced_words, language) for language in settings.languages]
    if kind == "word":
        return Vocabulary(_words(counts, _WORDS if size is None else size), replace(settings, segmenter="words"))
    return Vocabulary(_subwords(counts, size, kind, characters), settings)


def _inner_words(lines: list[str], settings: TextSettings, language: str) -> Counter[str]:
    return truecasing.inner_words(settings.prepare(line, language) for line in lines)


def _spaced_words(lines: list[str], settings: TextSettings, language: str) -> Counter[str]:
    prepared = pa.array([settings.prepare(line.strip(), language) for line in lines], pa.string())
    words, numbers = pc.split_pattern(prepared, " ").flatten().value_counts().flatten()
    counts = Counter(dict(zip(words.to_pylist(), numbers.to_pylist(), strict=True)))
    del counts[""]
    return counts


def _words(counts: Sequence[Counter[str]], size: int) -> bytes:
    """The `size` commonest words of each language."""
    if size < 1:
        raise UsageError(f"--vocab-size {size} holds no word. Use at least 1.")
    return "\n".join(dict.fromkeys(word for found in counts for word, _ in found.most_common(size))).encode()


def _subwords(counts: Sequence[Counter[str]], size: int | None, kind: str, characters: int) -> bytes:
    alphabet = {" "}.union(*map(_alphabet, counts))
    minimum = SPECIALS + _BYTES + len(alphabet)
    if size is None:
        size = _size_for(characters) + _SUBWORDS_PER_FURTHER_LANGUAGE * max(0, len(counts) - 2)
        distinct_words = len(set().union(*counts))
        size = min(max(size, 2 * minimum), minimum + distinct_words)
    if size < minimum:
        raise UsageError(f"--vocab-size {size} cannot hold this text's alphabet. Use at least {minimum}.")
    outside = regex.compile(f"[^{regex.escape(''.join(sorted(alphabet)))}]")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(
            f"{outside.sub(' ', word[:_LONGEST_WORD])}\t{round(count * weight)}"
            for found, weight in zip(counts, _weights(counts), strict=True)
            for word, count in found.items()
        ),
        input_format="tsv",
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 20,
        pad_id=PAD,
        unk_id=UNKNOWN,
        bos_id=MASK,
        bos_piece="<mask>",
        eos_id=END,
        minloglevel=2,
    )
    return model.getvalue()


def _weights(counts: Sequence[Counter[str]]) -> list[float]:
    """Factors for each language's word counts, so that a small language is not cut into single letters."""
    sizes = [max(1, sum(len(word) * count for word, count in found.items())) for found in counts]
    exponent = 1 - 1 / _TEMPERATURE if max(sizes) > _BALANCED * min(sizes) else 0
    return [(max(sizes) / size) ** exponent for size in sizes]


def _alphabet(words: Counter[str]) -> set[str]:
    codes = np.frombuffer("".join(f" {word}" for word in words).encode("utf-32-le"), "<u4")
    totals = np.bincount(codes, np.repeat(list(words.values()), [len(word) + 1 for word in words]))
    counts = Counter({chr(code): int(totals[code]) for code in np.flatnonzero(totals)})
    alphabet, left = set(), _ALPHABET_COVERAGE * counts.total()
    for character, count in counts.most_common():
        if left > 0 and character >= " " and character not in (SPACE, "▅"):  # SentencePiece reserves both
            alphabet.add(character)
        left -= count
    return alphabet


def _size_for(characters: int) -> int:
    sizes = ((15_000_000, 4_000), (150_000_000, 8_000), (600_000_000, 16_000))
    return next((size for most, size in sizes if characters < most), 32_000)
