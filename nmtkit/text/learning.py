"""Learning a vocabulary, and the truecaser that goes with it, from a sample of each language's text."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import regex
import sentencepiece
from msgspec.structs import replace

from nmtkit.errors import UsageError
from nmtkit.text import truecasing
from nmtkit.text.segmenters import END, MASK, PAD, SPACE, SPECIALS, UNKNOWN
from nmtkit.text.vocabulary import TextSettings, Vocabulary

_BYTES = 256
_SAMPLE_LINES = 1_000_000  # per language
_ALPHABET_COVERAGE = 0.9999  # per language; rarer characters are spelt in bytes
_WORDS = 10_000  # per language


def learn(
    text: Mapping[str, Sequence[str]], settings: TextSettings, size: int | None, kind: str, seed: int
) -> Vocabulary:
    """Learn at most `size` pieces from each language's raw lines; without a size, as many as the text supports."""
    if kind == "word":
        settings = replace(settings, moses=True, segmenter="words")  # or "dog." would be a word
    samples, plain = {}, replace(settings, truecase=False)
    for language in settings.languages:
        lines = text[language]
        chosen = np.sort(np.random.default_rng(seed).permutation(len(lines))[:_SAMPLE_LINES])
        samples[language] = [plain.prepare(lines[number], language) for number in chosen]
    if settings.truecase:
        settings = replace(settings, usually_lower={x: truecasing.learn(lines, x) for x, lines in samples.items()})
        samples = {x: [truecasing.apply(line, settings.usually_lower[x]) for line in samples[x]] for x in samples}
    if kind == "word":
        return Vocabulary(_words(list(samples.values()), _WORDS if size is None else size), settings)
    characters = sum(len(line) for lines in text.values() for line in lines)
    return Vocabulary(_subwords(list(samples.values()), size, kind, characters), settings)


def _words(samples: Sequence[Sequence[str]], size: int) -> bytes:
    """The `size` commonest words of each language."""
    if size < 1:
        raise UsageError(f"--vocab-size {size} holds no word. Use at least 1.")
    counts = (Counter(word for line in lines for word in line.split()) for lines in samples)
    return "\n".join(dict.fromkeys(word for found in counts for word, _ in found.most_common(size))).encode()


def _subwords(samples: Sequence[Sequence[str]], size: int | None, kind: str, characters: int) -> bytes:
    sample = [line for lines in samples for line in lines]
    alphabet = {" "}.union(*map(_alphabet, samples))
    minimum = SPECIALS + _BYTES + len(alphabet)
    if size is None:
        size = _size_for(characters)
        distinct_words = len({word for line in sample[:: 1 + len(sample) // 100_000] for word in line.split()})
        size = min(max(size, 2 * minimum), minimum + distinct_words)
    if size < minimum:
        raise UsageError(f"--vocab-size {size} cannot hold this text's alphabet. Use at least {minimum}.")
    outside = regex.compile(f"[^{regex.escape(''.join(sorted(alphabet)))}]")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(outside.sub(" ", line) for line in sample),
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


def _alphabet(lines: Sequence[str]) -> set[str]:
    counts: Counter[str] = Counter()
    for start in range(0, len(lines), 50_000):
        codes = np.bincount(np.frombuffer("".join(lines[start : start + 50_000]).encode("utf-32-le"), np.uint32))
        counts.update({chr(code): int(codes[code]) for code in np.flatnonzero(codes)})
    alphabet, left = set(), _ALPHABET_COVERAGE * counts.total()
    for character, count in counts.most_common():
        if left > 0 and character >= " " and character not in (SPACE, "▅"):  # SentencePiece reserves both
            alphabet.add(character)
        left -= count
    return alphabet


def _size_for(characters: int) -> int:
    sizes = ((15_000_000, 4_000), (150_000_000, 8_000), (600_000_000, 16_000))
    return next((size for most, size in sizes if characters < most), 32_000)
