"""A bilingual word list with scored candidates, and its file."""

import codecs
import io
import math
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, permutations
from pathlib import Path

import pyarrow as pa

from nmtkit.lexicon.matching import Matches
from nmtkit.lexicon.word_list import Pair, WordList
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, output
from nmtkit.tables.parquet import Parquet
from nmtkit.text.languages import Direction

COLUMNS = ("source_lang", "target_lang", "word", "translation", "score")
type Entry = tuple[str, str, str, str, float]
CANDIDATES = 5


@dataclass(frozen=True)
class Precision:
    direction: Direction
    right: int
    known: int  # the dictionary's words that the lexicon has
    listed: int

    def __str__(self) -> str:
        share = f"{self.right / self.known:.1%}" if self.known else "undefined"
        return (
            f"Precision at 1, {'-'.join(self.direction)}: {share}, "
            f"on the {self.known:,} of the dictionary's {self.listed:,} words that the lexicon has."
        )


@dataclass(frozen=True)
class Lexicon:
    entries: list[Entry]
    word_list: WordList | None = None  # if it was read from one; the other words are then still to be induced

    @staticmethod
    def of_matches(matches: Sequence[Matches], words: Sequence[Sequence[str]], languages: Sequence[str]) -> Lexicon:
        entries = []
        for side, found in enumerate(matches):
            scores = found.scores[:, :CANDIDATES].cpu().double().round(decimals=4).tolist()
            for word, row, places in zip(words[side], scores, found.places[:, :CANDIDATES].tolist(), strict=True):
                entries += [
                    (languages[side], languages[1 - side], word, words[1 - side][place], score)
                    for score, place in zip(row, places, strict=True)
                ]
        return Lexicon(entries)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Of languages."""
        return sorted({(min(a, b), max(a, b)) for a, b in {entry[:2] for entry in self.entries}})

    def best(self, direction: Direction) -> dict[str, str]:
        """The first choice for each word."""
        own = sorted((entry for entry in reversed(self.entries) if entry[:2] == direction), key=lambda entry: entry[4])
        return {word: translation for _, _, word, translation, _ in own}

    def mutual_pairs(self, languages: Sequence[str]) -> list[Pair]:
        forward, backward = self.best((languages[0], languages[1])), self.best((languages[1], languages[0]))
        return [(word, translation) for word, translation in forward.items() if backward.get(translation) == word]

    def precision(self, dictionary: WordList, languages: Sequence[str]) -> list[Precision]:
        """Each way, how often the first choice is among the dictionary's translations."""
        choices = [self.best((a, b)) for a, b in permutations(languages)]
        pairs, found = dictionary.pairs(languages, choices), []
        for side, best in enumerate(choices):
            listed = {pair[side] for pair in pairs}
            right = sum(best.get(pair[side]) == pair[1 - side] for pair in pairs)
            found.append(Precision((languages[side], languages[1 - side]), right, len(listed & set(best)), len(listed)))
        return found

    def save(self, path: Path) -> None:
        with output.table_writer(path, "parquet" if path.suffix == ".parquet" else "tsv", {}) as write:
            write(pa.table(list(map(list, zip(*self.entries, strict=True))), names=COLUMNS))

    @staticmethod
    def load(path: Path, languages: Sequence[str] = ()) -> Lexicon:
        """A file of `save`, or, given its two languages, a word list."""
        with lines.reading(path) as stream:
            content = stream.read()
        if lines.is_parquet(stream := lines.from_bytes(content)):
            table = Parquet(stream, path).read()
            rows = [table.column_names, *(list(row.values()) for row in table.to_pylist())]
        elif not languages or content.removeprefix(codecs.BOM_UTF8).startswith(COLUMNS[0].encode()):
            text = (line for block in lines.blocks(stream, str(path)) for line in block)
            rows = [output.tsv_cells(line) if "\\" in line else line.split("\t") for line in text]
        else:
            rows = []
        if languages and not (rows and rows[0][0].startswith(COLUMNS[0])):
            return Lexicon._of_list(WordList.parse(content, path, languages), languages)
        if not rows or tuple(rows[0]) != COLUMNS:
            raise InputError(f"{path}, line 1: expected the columns {', '.join(COLUMNS)}. Make it with `nmtkit embed`.")
        entries = []
        for number, row in enumerate(rows[1:], 2):
            try:
                if any(row):
                    source, target, word, translation, score = row
                    entries.append((source, target, word, translation, float(score)))
                    if not math.isfinite(entries[-1][-1]):
                        raise ValueError(score)
            except (TypeError, ValueError) as error:
                raise InputError(f"{path}, line {number}: expected four cells of text and a score. Mend it.") from error
        return Lexicon(entries)

    @staticmethod
    def load_for(path: Path, languages: Sequence[str]) -> Lexicon:
        """For some two of these languages. If there are more, a word list's header must say which."""
        for pair in combinations(languages, 2) if len(languages) > 2 else ():
            with suppress(InputError), redirect_stderr(io.StringIO()):
                if not (words := Lexicon.load(path, pair).word_list) or words.header:
                    break
        else:
            if len(languages) > 2:
                Lexicon.load(path, languages[:2])  # to say so if the file itself is at fault
                raise InputError(
                    f"{path} does not name its languages. Head its columns with two of {', '.join(languages)}."
                )
            pair = languages[0], languages[1]
        lexicon = Lexicon.load(path, pair)
        if not lexicon.pairs or not set(chain(*lexicon.pairs)) <= set(languages):
            raise InputError(f"{path} is no lexicon of {', '.join(languages)}. Make one with `nmtkit embed`.")
        return lexicon

    @staticmethod
    def _of_list(words: WordList, languages: Sequence[str]) -> Lexicon:
        a, b = words.header or languages
        both_ways = (((a, b, first, second, 0.0), (b, a, second, first, 0.0)) for first, second in words.rows)
        return Lexicon([entry for entries in both_ways for entry in entries], words)
