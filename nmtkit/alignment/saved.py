"""A set of learnt aligners, one for each language pair, and the folder that keeps it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import safetensors.torch
import torch

from nmtkit.alignment.fast_align import FastAlign
from nmtkit.alignment.hmm import HMM
from nmtkit.alignment.statistical import Statistical
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError

VERSION = 1
KINDS: dict[str, type[Statistical]] = {"hmm": HMM, "fast-align": FastAlign}
RECORD_FILE, WEIGHTS_FILE = "aligner.json", "aligner.safetensors"


class _Entry(msgspec.Struct):
    languages: tuple[str, str]
    words: list[list[str]]


class _Record(msgspec.Struct):
    kind: str
    fingerprint: str
    aligners: dict[str, _Entry]
    version: int = VERSION


@dataclass
class Aligners:
    kind: str
    by_name: dict[str, Statistical]

    @cached_property
    def fingerprint(self) -> str:
        """Scores compare only when this is the same."""
        digest = hashlib.sha256()
        for _, aligner in sorted(self.by_name.items()):
            for _, weight in sorted(aligner.weights.items()):
                digest.update(weight.cpu().contiguous().numpy().data)
        return f"{self.kind} {digest.hexdigest()[:12]}"

    def save(self, folder: Path) -> None:
        weights = {
            f"{name}/{key}": w.cpu().clone() for name, found in self.by_name.items() for key, w in found.weights.items()
        }
        entries = {name: _Entry(aligner.languages, aligner.words) for name, aligner in self.by_name.items()}
        files.write_bytes(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
        files.write_record(folder / RECORD_FILE, _Record(self.kind, self.fingerprint, entries))

    @staticmethod
    def load(folder: Path, device: torch.device) -> Aligners:
        if not (folder / RECORD_FILE).exists():
            raise InputError(f"--aligner {folder} is not hmm, fast-align, encoder, or a folder made by --save-aligner.")
        record = files.read_record(folder / RECORD_FILE, _Record, VERSION)
        damaged = InputError(f"{folder / WEIGHTS_FILE} is damaged. Save the aligner again.")
        try:
            weights = safetensors.torch.load_file(folder / WEIGHTS_FILE, str(device))
        except safetensors.SafetensorError as error:
            raise damaged from error
        aligners = Aligners(record.kind, {})
        for name, entry in record.aligners.items():
            own = {key.partition("/")[2]: weight for key, weight in weights.items() if key.startswith(f"{name}/")}
            aligners.by_name[name] = KINDS[record.kind](entry.languages, entry.words, own)
        if aligners.fingerprint != record.fingerprint:
            raise damaged
        return aligners
