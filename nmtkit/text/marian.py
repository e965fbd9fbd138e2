"""Marian's subwords: a SentencePiece model for each language, and one list that numbers the subwords of both."""

import msgspec
import sentencepiece

from nmtkit.text.segmenters import SPACE, SPECIALS, UNKNOWN


class Stored(msgspec.Struct):
    pieces: list[str]
    models: dict[str, bytes]  # by language, the target last
    openings: dict[str, list[int]]  # by language: a token such as `>>fra<<`, for a model that has several targets


class Marian:
    def __init__(self, model: bytes) -> None:
        stored = msgspec.msgpack.decode(model, type=Stored)
        self._subwords, self._openings = stored.pieces, stored.openings
        self._models = {x: sentencepiece.SentencePieceProcessor(model_proto=data) for x, data in stored.models.items()}
        self._numbers = {subword: number for number, subword in enumerate(self._subwords) if number >= SPECIALS}
        self._silent = {*range(SPECIALS), *(number for opening in self._openings.values() for number in opening)}

    def __len__(self) -> int:
        return len(self._subwords)

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]:
        if language is None:
            return [
                min(rows, key=len) for rows in zip(*(self._ids(lines, x, threads) for x in self._models), strict=True)
            ]
        opening = self._openings.get(language, [])
        return [opening + row if row else row for row in self._ids(lines, language, threads)]

    def _ids(self, lines: list[str], language: str, threads: int) -> list[list[int]]:
        rows = self._models[language].encode(lines, out_type=str, num_threads=threads)
        return [[self._numbers.get(subword, UNKNOWN) for subword in row] for row in rows]

    def decode(self, ids: list[int]) -> str:
        subwords = [self._subwords[number] for number in ids if number not in self._silent]
        # A subword of the other language comes back as it is, with its sign for a space.
        return list(self._models.values())[-1].decode(subwords).replace(SPACE, " ").strip() if subwords else ""

    def subword(self, number: int) -> str:
        return self._subwords[number]
