"""Ways of cutting prepared text into numbered subwords. Each is built from the bytes of `vocabulary.model`."""

from typing import Protocol

import sentencepiece

PAD, UNKNOWN, MASK, END = range(4)  # END is `</s>`, which also starts a translation
SPECIALS = 4
SPACE = "▁"  # how a subword writes the space before it


class Segmenter(Protocol):
    def __len__(self) -> int: ...

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]: ...

    def decode(self, ids: list[int]) -> str: ...

    def subword(self, number: int) -> str: ...


class Subwords:
    """SentencePiece, with bytes for what its subwords cannot spell, so that no text is lost."""

    def __init__(self, model: bytes) -> None:
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def encode(self, lines: list[str], language: str | None, threads: int) -> list[list[int]]:
        rows = self._processor.encode(lines, num_threads=threads)
        for number, line in enumerate(lines):
            if SPACE in line:
                rows[number] = self._encode_space_signs(line)
        return rows

    def _encode_space_signs(self, line: str) -> list[int]:
        """Spell each literal `▁` in bytes, since as a subword it would come back as a space."""
        sign = [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in SPACE.encode()]
        first, *rest = line.split(SPACE)
        ids = self._processor.encode(first)
        for part in rest:
            # SentencePiece adds a space to the start. A line break keeps it out of the first word; drop both.
            ids += sign + self._processor.encode("\n" + part)[2:]
        return ids

    def decode(self, ids: list[int]) -> str:
        return self._processor.decode(ids) if ids else ""

    def subword(self, number: int) -> str:
        return self._processor.id_to_piece(number)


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

    def subword(self, number: int) -> str:
        return ("<pad>", "<unk>", "<mask>", "</s>")[number] if number < SPECIALS else SPACE + self._words[number]
