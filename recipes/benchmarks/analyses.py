"""The analyses that run a model or learn one. They have no peer, and get one core."""

import shlex
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from materials import Materials
from timing import Command, Row

LRP_TOKENS = 20
CHECKPOINTS = 20


def lrp(materials: Materials) -> Iterator[Row]:
    """On the pairs whose two sides are nearest to LRP_TOKENS, their `</s>` counted."""
    model, count = materials.model(), materials.count(50)
    pieces = materials.pieces(_checkpoints(materials)[0])
    pairs = sorted(
        materials.pairs("train"), key=lambda pair: sum(abs(len(pieces.encode(x)) + 1 - LRP_TOKENS) for x in pair)
    )
    line = f"nmtkit lrp {model} {_plain_files(materials, 'reference', pairs[:count])} --limit"
    row = _on_one_core(materials, f"`lrp`, `small`, {count} sentences", f"{line} all", f"{line} 1")
    yield row._replace(note=f"{statistics.median(row.ours.working) / (count - 1):.3f} s a sentence")


def reorder(materials: Materials) -> Iterator[Row]:
    """A run keeps fewer checkpoints than that, so its last ones come again with another search."""
    model, pairs = materials.model(), materials.pairs("test")[: materials.count(1000)]
    kept = min(CHECKPOINTS, len(_checkpoints(materials)))
    again = min(kept, CHECKPOINTS - kept)
    translate = f"nmtkit translate {model} {_plain_files(materials, 'reference', pairs)}"
    tables = [
        materials.made(name, f"{translate} --checkpoints last:{count} --beam {beam} --name beam-{beam} -o {name}")
        for beam, count in {1: kept, 4: again}.items()
        if count and (name := f"beam-{beam}-{len(pairs)}.parquet")
    ]
    job = f"`reorder`, {kept + again} checkpoints of {len(pairs):,} rows"
    yield _on_one_core(materials, job, f"nmtkit reorder {' '.join(tables)}")


def similarity(materials: Materials) -> Iterator[Row]:
    pairs = materials.pairs("test", materials.news)[: materials.count(400)]
    count = len({line for pair in pairs for line in pair})
    line = "nmtkit similarity" + (f" --encoder {shlex.quote(materials.encoder)}" if materials.encoder else "")
    whole, least = (f"{line} {_plain_files(materials, 'hypothesis', some)}" for some in (pairs, pairs[:1]))
    row = _on_one_core(materials, f"`similarity`, {count} distinct sentences", whole, least)
    yield row._replace(note=f"{(count - 2) / statistics.median(row.ours.working):.0f} sentences/s")


def _checkpoints(materials: Materials) -> list[Path]:
    return list((materials.runner.folder / materials.model() / "checkpoints").iterdir())


def _plain_files(materials: Materials, second: str, pairs: Sequence[tuple[str, str]]) -> str:
    one, other = (materials.write(f"{len(pairs)}-lines.{side}", [pair[side] for pair in pairs]) for side in (0, 1))
    return f"--source {one} --{second} {other} --from {materials.source} --to {materials.target}"


def _on_one_core(materials: Materials, job: str, line: str, least: str | None = None) -> Row:
    return replace(materials.runner, threads=1).race(f"{job}, one core", Command("nmtkit", line, least))
