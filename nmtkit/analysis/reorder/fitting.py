"""Gathering the text that one call's aligners learn from."""

import heapq
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch

from nmtkit.alignment import links
from nmtkit.alignment.saved import KINDS, Aligners
from nmtkit.analysis.base import has, language_of
from nmtkit.analysis.reorder import bitext
from nmtkit.runtime import progress
from nmtkit.runtime.errors import UsageError
from nmtkit.tables.arrow import strings
from nmtkit.tables.parallel import Pair
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group
from nmtkit.text import words
from nmtkit.text.languages import UNKNOWN

MOST_OUTPUTS = 20_000  # sampled for each aligner, so that memory does not grow with the number of checkpoints
_MOST_BITEXT = 100_000
_ENOUGH_SENTENCES = 5000
_PAIRINGS = (("source", "reference"), ("source", "hypothesis"), ("reference", "hypothesis"))
SPLITTERS: dict[str, Callable[[str, str], list[str]]] = {  # by their name in a table's settings
    "icu": words.words,
    "spaces": lambda line, language: line.split(),
    "nmtkit": lambda line, language: words.runs(line),
}


def split(lines: Iterable[str], language: str, splitter: str = "icu") -> list[tuple[str, ...]]:
    """Interned, since a string for each occurrence would take several times the memory."""
    return [tuple(map(sys.intern, SPLITTERS[splitter](words.composed(line), language))) for line in lines]


def aligner_name(group: Group, side: str) -> str:
    """One aligner serves both directions of a language pair, and another the references of each language."""
    return (
        " and ".join(sorted([group.source_lang, group.target_lang]))
        if side == "source"
        else f"{group.target_lang} alone"
    )


def fit(table: Rows, kind: str, more_text: Sequence[Path], splitter: str, device: torch.device) -> Aligners:
    languages: dict[str, Pair] = {}
    given: dict[str, set[Pair]] = defaultdict(set)
    outputs: dict[str, set[Pair]] = defaultdict(set)
    for group, part in table.groups():
        for first, second in _PAIRINGS:
            if has(part, first) and has(part, second):
                name, codes = aligner_name(group, first), (language_of(group, first), group.target_lang)
                columns = (first, second) if codes[0] <= codes[1] else (second, first)  # an aligner's pair is sorted
                languages[name] = min(codes), max(codes)
                pairs = set(zip(*(strings(part, column) for column in columns), strict=True))
                if second == "reference":
                    given[name] |= pairs
                else:
                    outputs[name] = set(heapq.nsmallest(MOST_OUTPUTS, outputs[name] | pairs, key=_draw))
    aligners = Aligners(kind, {})
    crossing = [name for name in languages if not name.endswith(" alone")]
    named = [languages[name] for name in crossing if UNKNOWN not in languages[name]]
    if more_text and not named:
        raise UsageError("--bitext needs sources in a known language pair. Name it with --from and --to.")
    texts = [bitext.texts(path, named) for path in more_text]
    scarce = []
    for name, pair in languages.items():
        offered = (row for text in texts if name in crossing for row in text.get(pair, ()))
        extra = heapq.nsmallest(_MOST_BITEXT, offered, key=_draw)
        own = sorted(given[name] | outputs[name])
        first_words, second_words = (
            split((row[side] for row in own), pair[side], splitter) + split((row[side] for row in extra), pair[side])
            for side in (0, 1)
        )
        usable = links.alignable(first_words, second_words)
        a, b = (
            [sentence for sentence, ok in zip(side, usable, strict=True) if ok] for side in (first_words, second_words)
        )
        if a:
            aligners.by_name[name] = KINDS[kind].fit(a, b, pair, device)
        if name in crossing and (sentences := min(len(set(a)), len(set(b)))) < _ENOUGH_SENTENCES:
            scarce.append(progress.counted(sentences, "sentence") + (f" of {'-'.join(pair)}" if pair in named else ""))
    if scarce:
        progress.warn(
            f"there is little to learn alignments from: {', '.join(scarce)}. "
            "Add parallel text with --bitext, or use --aligner encoder."
        )
    return aligners


def _draw(pair: Pair) -> tuple[int, Pair]:
    """Keeping the lowest draws gives a sample that does not depend on the order of the tables."""
    return zlib.crc32("\n".join(pair).encode()), pair
