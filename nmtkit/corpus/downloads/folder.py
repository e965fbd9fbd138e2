"""Joining downloads into one corpus folder."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from nmtkit.corpus.downloads.cache import Cache
from nmtkit.corpus.downloads.names import Request
from nmtkit.corpus.downloads.texts import Download, Member, Text
from nmtkit.runtime import files, progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables.parallel import Pair

_BLOCK_BYTES = 1 << 20
_HELD_SHARE, _MOST_HELD = 0.05, 1000


def write(
    requests: Sequence[Request],
    pair: Pair,
    folder: Path,
    cache: Cache,
    held_out: int | None = None,
    seed: int = 1,
    overwrite: bool = False,
) -> dict[str, int]:
    """Return the number of lines of each file written. `folder` changes only once all of them are complete."""
    with files.staging(folder.resolve()) as scratch:
        staged, lines = scratch / "corpus", Counter[str]()
        (staged / "credits").mkdir(parents=True)
        downloads = [download for request in dict.fromkeys(requests) for download in request.fetch(cache, scratch)]
        several_tests = sum(any(text.split == "test" for text in download.texts) for download in downloads) > 1
        for download in downloads:
            progress.say(download.credit)
            with (staged / "credits" / f"{_label(download)}.txt").open("a", encoding="utf-8") as credit:
                credit.write(f"{download.credit}\n{download.notices}")
            for text in download.texts:
                lines.update(_add(download, text, staged, several_tests))
        lacking = [split for split in ("test", "valid") if not any(staged.glob(f"{split}[.-]*"))]
        if "test" in lacking and (pairs := lines[f"train.{pair[0]}"]):
            count = min(int(_HELD_SHARE * pairs), _MOST_HELD) if held_out is None else held_out
            if count:
                lines = Counter(dict(lines) | _hold_out(staged, pair, lacking, count, seed))
        _move(staged, folder, overwrite)
    return dict(sorted(lines.items()))


def _label(download: Download) -> str:
    return download.name.replace("/", "-").replace(".", "_").replace("+", "_")


def _add(download: Download, text: Text, staged: Path, several_tests: bool) -> dict[str, int]:
    stem = text.split
    if stem == "test":
        stem = "-".join([stem, *([_label(download)] if several_tests else []), *(text.direction or ())])
    added = {f"{stem}.{x}": _append(member, staged / f"{stem}.{x}") for x, member in text.files.items()}
    if text.split != "mono" and len(set(added.values())) > 1:
        counts = " and ".join(f"{count:,} lines for {name}" for name, count in added.items())
        raise InputError(f"{download.name} has {counts}, so its pairs cannot be trusted. Leave it out.")
    return added


def _append(member: Member, path: Path) -> int:
    count, last = 0, b"\n"
    with member.open() as stream, path.open("ab") as file:
        while block := stream.read(_BLOCK_BYTES):
            file.write(block)
            count, last = count + block.count(b"\n"), block[-1:]
        if last != b"\n":  # else the next corpus would run on
            count += file.write(b"\n")
    return count


def _hold_out(staged: Path, pair: Pair, splits: Sequence[str], count: int, seed: int) -> dict[str, int]:
    """Move `count` distinct pairs for each split out of train, with all their repeats."""
    whole = [(staged / f"train.{x}").rename(staged.parent / f"whole.{x}") for x in pair]

    def rows() -> Iterator[tuple[bytes, bytes]]:
        with whole[0].open("rb") as first, whole[1].open("rb") as second:
            yield from zip(first, second, strict=True)

    def draw(row: tuple[bytes, bytes]) -> int:
        return int.from_bytes(hashlib.blake2b(b"%d %b%b" % (seed, *row), digest_size=8).digest())

    highest: list[tuple[int, tuple[bytes, bytes]]] = []
    chosen = set()
    for row in rows():
        if all(map(bytes.strip, row)) and row not in chosen:
            chosen.add(row)
            heapq.heappush(highest, (draw(row), row))
            if len(highest) > count * len(splits):
                chosen.remove(heapq.heappop(highest)[1])
    places = {row: splits[n // count] for n, (_, row) in enumerate(sorted(highest, reverse=True))}
    lines = Counter[str]()
    with ExitStack() as stack:
        names = [f"{split}.{x}" for split in ("train", *splits) for x in pair]
        outputs = {name: stack.enter_context((staged / name).open("wb")) for name in names}
        for row in rows():
            if split := places.pop(row, None) if row in chosen else "train":
                for language, line in zip(pair, row, strict=True):
                    outputs[f"{split}.{language}"].write(line)
                    lines[f"{split}.{language}"] += 1
    if not lines[f"train.{pair[0]}"]:
        raise InputError(f"Holding out {count:,} pairs for {' and '.join(splits)} leaves none. Lower --held-out.")
    progress.say(f"No test set was named, so {count:,} pairs are held out for {' and as many for '.join(splits)}.")
    return lines


def _move(staged: Path, folder: Path, overwrite: bool) -> None:
    places = files.move_all(staged, folder, overwrite)
    present = (path for split in ("train", "valid", "test", "mono") for path in folder.glob(f"{split}[.-]*"))
    if others := sorted(path.name for path in present if path not in places):
        progress.warn(f"{folder} also holds {', '.join(others)} from before. Remove what preprocess should not read.")
