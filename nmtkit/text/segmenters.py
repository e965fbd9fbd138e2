"""Ways of cutting prepared text into numbered pieces. Each is built from the bytes of `vocabulary.model`."""

from typing import Protocol

import sentencepiece

PAD, UNKNOWN, MASK, END = range(4)  # END is `</s>`, which also starts a translation
SPECIALS = 4
SPACE = "▁"  # how a piece writes the space before it


class Segmenter(Protocol):
    def __len__(self) -> int: ...

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]: ...

    def decode(self, ids: list[int]) -> str: ...

    def piece(self, number: int) -> str: ...


class Subwords:
    """SentencePiece, with bytes for what its pieces cannot spell, so that no text is lost."""

    def __init__(self, model: bytes) -> None:
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self._pieces.get_piece_size()

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]:
        rows = self._pieces.encode(lines, num_threads=threads)
        for number, line in enumerate(lines):
            if SPACE in line:
                rows[number] = self._encode_space_signs(line)
        return rows

    def _encode_space_signs(self, line: str) -> list[int]:
        """Spell each literal `▁` in bytes, since as a piece it would come back as a space."""
        sign = [self._pieces.piece_to_id(f"<0x{byte:02X}>") for byte in SPACE.encode()]
        first, *rest = line.split(SPACE)
        ids = self._pieces.encode(first)
        for part in rest:
            # No piece holds a line break, so one in front takes the opening space that every text is given.
            ids += sign + self._pieces.encode("\n" + part)[2:]
        return ids

    def decode(self, ids: list[int]) -> str:
        return self._pieces.decode(ids) if ids else ""

    def piece(self, number: int) -> str:
        return self._pieces.id_to_piece(number)


class Words:
    """A list of whole words, one a line. Every other word is the unknown token."""

    def __init__(self, model: bytes) -> None:
        words = model.decode().split()
        self._words = ["", "⁇", "", "", *words]
        self._numbers = {word: number for number, word in enumerate(words, SPECIALS)}

    def __len__(self) -> int:
        return len(self._words)

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]:
        return [[self._numbers.get(word, UNKNOWN) for word in line.split()] for line in lines]

    def decode(self, ids: list[int]) -> str:
        return " ".join(self._words[number] for number in ids)

    def piece(self, number: int) -> str:
        return ("<pad>", "<unk>", "<mask>", "</s>")[number] if number < SPECIALS else SPACE + self._words[number]
