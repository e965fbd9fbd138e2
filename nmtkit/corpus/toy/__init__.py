"""A generated corpus with known word alignments, for trying things offline and for tests."""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from pathlib import Path

from nmtkit.corpus.toy import relative
from nmtkit.corpus.toy.grammar import Grammar, Sentence
from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import lines


def sentences(seed: int) -> Iterator[Sentence]:
    """Pairs without end, no two sharing a sentence in either language."""
    grammar, seen = Grammar(random.Random(seed)), set[str]()
    while True:
        sentence = grammar.sentence()
        if sentence.en not in seen and sentence.fr not in seen:
            seen |= {sentence.en, sentence.fr}
            yield sentence


def write(
    folder: Path, languages: Sequence[str], pairs: int, mono: int, held_out: int, seed: int, overwrite: bool = False
) -> None:
    """With more than two languages, each pair has a subfolder."""
    if not set(languages) <= {"en", "fr", "fx"}:
        raise UsageError("toy has only the languages en and fr, and fx, a made-up relative of French.")
    stream = sentences(seed)
    texts: dict[str, list[str]] = {}
    for pair in combinations(languages, 2):
        place = f"{'-'.join(pair)}/" if len(languages) > 2 else ""
        for split, size in {"test": held_out, "valid": held_out, "train": pairs}.items():
            rows = list(islice(stream, size))
            for field in Sentence._fields if pair == ("en", "fr") else pair:
                texts[f"{place}{split}.{field}"] = [_line(row, field) for row in rows]
    for language in languages:
        texts[f"mono.{language}"] = [_line(row, language) for row in islice(stream, mono)]
    with files.staging(folder.resolve() / "corpus") as staged:
        for name, text in texts.items():
            if text:
                (staged / name).parent.mkdir(exist_ok=True)
                (staged / name).write_bytes(lines.encode(text))
            elif overwrite:
                files.remove(folder / name)
        files.move_all(staged, folder, overwrite)


def _line(sentence: Sentence, field: str) -> str:
    return relative.from_french(sentence.fr) if field == "fx" else getattr(sentence, field)
