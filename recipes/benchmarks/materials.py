"""The text, data folders and models that the jobs share, each made in the working folder when first wanted."""

import gzip
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
from timing import PROGRAMS, PYTHON, Runner


@dataclass
class Materials:
    runner: Runner
    corpus: Path
    source: str
    target: str
    scale: float
    large: Path | None
    news: Path | None
    encoder: str | None
    eole: str | None
    trained: Path | None

    def count(self, usual: int) -> int:
        return max(2, round(self.scale * usual))

    def can(self, precision: str) -> bool:
        """Whether the processor has instructions for it."""
        needed = {"bfloat16": {"avx512_bf16", "amx_bf16"}, "int8": {"avx512_vnni"}}.get(precision)
        return not needed or not needed.isdisjoint(Path("/proc/cpuinfo").read_text().split())

    @property
    def precision(self) -> str:
        """nmtkit's default here."""
        return "bfloat16" if self.can("bfloat16") else "float32"

    def made(self, name: str, command: str) -> str:
        """`command` writes `name`. A mark is left after it, so that what was cut short is made again."""
        mark = self.runner.folder / f".{name}.made"
        if not mark.exists():
            self.runner.run(f"rm -rf {name}; {command}")
            mark.touch()
        return name

    def read(self, name: str) -> list[str]:
        return _lines(self.runner.folder / name)

    def write(self, name: str, lines: Sequence[str]) -> str:
        (self.runner.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return name

    def text(self, split: str, language: str, corpus: Path | None = None) -> list[str]:
        plain = (corpus or self.corpus) / f"{split}.{language}"
        return _lines(plain if plain.exists() else Path(f"{plain}.gz"))

    def pairs(self, split: str, corpus: Path | None = None) -> list[tuple[str, str]]:
        """Those with distinct sources, since nmtkit would translate a repeated one only once."""
        sides = (self.text(split, language, corpus) for language in (self.source, self.target))
        return list(dict(zip(*sides, strict=True)).items())

    def data(self, pieces: int | None = None) -> str:
        name, size = (f"data-{pieces}", f"--vocab-size {pieces}") if pieces else ("data", "")
        corpus, languages = shlex.quote(str(self.corpus)), f"{self.source},{self.target}"
        return self.made(name, f"nmtkit preprocess {corpus} --langs {languages} --unpair {size} -o {name}")

    def pieces(self, folder: str | Path) -> sentencepiece.SentencePieceProcessor:
        return sentencepiece.SentencePieceProcessor(str(self.runner.folder / folder / "vocabulary.model"))

    def model(self) -> str:
        """A trained `small` run."""
        if self.trained:
            return self.made("trained", f"ln -s {shlex.quote(str(self.trained))} trained")
        return self.made("trained", f"nmtkit train {self.data()} --method supervised --arch small -o trained")

    def untrained(self, arch: str, pieces: int | None) -> str:
        """A folder with an `nmtkit` and a `transformers` model of one size, which never end a sentence."""
        name = f"untrained-{arch}"
        return self.made(name, f"{PYTHON} {PROGRAMS}/untrained_models.py {self.data(pieces)} {arch} {name}")


def _lines(path: Path) -> list[str]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode("utf-8-sig").removesuffix("\n").split("\n")
