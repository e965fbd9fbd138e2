"""A run's lexicons: those given, and those that it induces."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon import agreement, counts
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units
from nmtkit.runtime.device import Compute
from nmtkit.tables.parallel import Pair
from nmtkit.training.data.texts import Dataset, Texts

_SAMPLE = 20_000  # sentences of each language, which tell the order of a word list's columns


def for_links(
    links: Sequence[Pair], given: Sequence[Lexicon], data: DataFolder, pairs: int | None, path: Path, compute: Compute
) -> Lexicon | None:
    """One lexicon for all links, kept at `path` if any of it was induced. That many real `pairs` may be read."""
    if not links:
        return None
    if path.exists():
        return Lexicon.load(path)
    entries, induced = [], False
    for pair in links:
        own = [lexicon for lexicon in given if pair in lexicon.pairs]
        lists = [lexicon.word_list for lexicon in own if lexicon.word_list]
        lexicon = Lexicon([entry for lexicon in own if not lexicon.word_list for entry in lexicon.entries])
        if lists or not own:
            made = counts.from_data(data, pair, compute, pairs, lists)
            lexicon, induced = Lexicon(lexicon.entries + made.entries), True
        if pairs is None or pair not in data.pairs:
            agreement.report(lexicon, data, pair, pairs)
        entries += lexicon.entries
    if induced:
        Lexicon(entries).save(path)
    return Lexicon(entries)


def with_word_lists(texts: Texts, given: Sequence[Lexicon], links: Sequence[Pair], data: DataFolder) -> Texts:
    """A lexicon that translates nothing word by word gives its surest entries as pairs instead."""
    rows: dict[Pair, list[Pair]] = {}
    for lexicon in given:
        for pair in set(lexicon.pairs) - set(links):
            rows.setdefault(pair, []).extend(_surest(lexicon, pair, data))
    words = {}
    for (a, b), found in rows.items():
        for side, direction in enumerate([(b, a), (a, b)] if found else []):
            words[direction] = Dataset.of(data.vocabulary.encode([row[side] for row in found], direction[1]))
    return replace(texts, word_list=words)


def _surest(lexicon: Lexicon, pair: Pair, data: DataFolder) -> list[Pair]:
    if not lexicon.word_list:
        return lexicon.mutual_pairs(pair)
    known = [Units.of_lines(data.text(data.main_text(x), x, _SAMPLE), x).numbers for x in pair]
    return lexicon.word_list.in_order(pair, known)
