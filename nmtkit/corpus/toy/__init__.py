"""A generated English-French corpus with known word alignments, for trying things offline and for tests."""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nmtkit.corpus.toy.grammar import Grammar, Sentence
from nmtkit.runtime import files
from nmtkit.tables import lines


def sentences(seed: int) -> Iterator[Sentence]:
    """Pairs without end, no two sharing a sentence in either language."""
    grammar, seen = Grammar(random.Random(seed)), set[str]()
    while True:
        sentence = grammar.sentence()
        if sentence.en not in seen and sentence.fr not in seen:
            seen |= {sentence.en, sentence.fr}
            yield sentence


def write(folder: Path, pairs: int, mono: int, held_out: int, seed: int, overwrite: bool = False) -> None:
    stream = sentences(seed)
    texts: dict[str, list[str]] = {}
    for split, size in {"test": held_out, "valid": held_out, "train": pairs}.items():
        rows = list(islice(stream, size))
        texts |= {f"{split}.{field}": [getattr(row, field) for row in rows] for field in Sentence._fields}
    for language in ("en", "fr"):
        texts[f"mono.{language}"] = [getattr(row, language) for row in islice(stream, mono)]
    with files.staging(folder.resolve() / "corpus") as staged:
        for name, text in texts.items():
            if text:
                (staged / name).write_bytes(lines.encode(text))
            elif overwrite:
                files.remove(folder / name)
        files.move_all(staged, folder, overwrite)
