"""`translate` beside transformers and CTranslate2, and how soon it starts."""

import statistics
from collections import Counter
from collections.abc import Iterator
from itertools import product
from operator import eq

from materials import Materials
from timing import PROGRAMS, PYTHON, Command, Row

LENGTH_LIMIT = 2, 10  # `translate` writes at most a * source + b pieces
BEAMS = {1: "greedy", 4: "beam 4"}
PIECES = {"small": None, "base": 32_000}  # at most; by default, as `preprocess` chooses


def against_transformers(materials: Materials) -> Iterator[Row]:
    for (arch, usual), beam in product({"small": 2400, "base": 600}.items(), BEAMS):
        folder = materials.untrained(arch, PIECES[arch])
        source, length = _of_one_length(materials, f"{folder}/nmtkit", usual // beam)
        ours = _translate(materials, f"{folder}/nmtkit", source, materials.precision, beam)
        peer = _peer(materials, "transformers", f"{folder}/transformers", source, materials.precision, beam, length)
        yield materials.runner.race(_job(materials, f"`{arch}`", source, materials.precision, beam), ours, peer)


def against_ctranslate2(materials: Materials) -> Iterator[Row]:
    """It has no bfloat16 on a CPU. Both tools run the same weights."""
    sizes = {("small", "float32"): 8000, ("small", "int8"): 16_000, ("base", "float32"): 512, ("base", "int8"): 1024}
    for ((arch, precision), lines), beam in product(sizes.items(), BEAMS):
        if not materials.can(precision):
            continue
        if arch == "small":
            model, length = materials.model(), None
            pairs = materials.pairs("train")[: materials.count(lines // beam)]
            source = materials.write("source", [line for line, _ in pairs])
        else:
            model = f"{materials.untrained(arch, PIECES[arch])}/nmtkit"
            source, length = _of_one_length(materials, model, lines // beam)
        convert = f"nmtkit convert {model} --format ctranslate2 --to {materials.target} -o exported-{arch}"
        ours = _translate(materials, model, source, precision, beam)
        peer = _peer(
            materials, "CTranslate2", materials.made(f"exported-{arch}", convert), source, precision, beam, length
        )
        row = materials.runner.race(_job(materials, f"`{arch}`", source, precision, beam), ours, peer)
        same = statistics.mean(map(eq, materials.read("ours"), materials.read("theirs"), strict=False))
        yield row if length else row._replace(note=f"{same:.0%} of lines equal")


def start_up(materials: Materials) -> Iterator[Row]:
    runner, line = materials.runner, _translate(materials, materials.model(), "", None, 1).least
    yield runner.race("`--help`", Command("nmtkit", "nmtkit --help"))
    runner.run(line)
    yield runner.race(
        "`translate`, one sentence", Command("nmtkit", line), Command("`import torch`", f"{PYTHON} -c 'import torch'")
    )


def _of_one_length(materials: Materials, model: str, usual: int) -> tuple[str, int]:
    """Real sentences of the commonest length, and the limit to which an untrained model then runs."""
    pieces, lines = materials.pieces(model), [line for line, _ in materials.pairs("train")]
    lengths = [len(ids) for ids in pieces.encode(lines)]
    ((length, _),) = Counter(lengths).most_common(1)
    chosen = [line for line, size in zip(lines, lengths, strict=True) if size == length][: materials.count(usual)]
    return materials.write("source", chosen), LENGTH_LIMIT[0] * length + LENGTH_LIMIT[1]


def _job(materials: Materials, model: str, source: str, precision: str, beam: int) -> str:
    return f"`translate`, {model}, {precision}, {BEAMS[beam]}, {len(materials.read(source)):,} lines"


def _one_line(materials: Materials) -> str:
    return materials.write("one-line", materials.text("test", materials.source)[:1])


def _translate(materials: Materials, model: str, source: str, precision: str | None, beam: int) -> Command:
    line = f"nmtkit translate {model} --to {materials.target}" + (f" --precision {precision}" if precision else "")
    return Command("nmtkit", f"{line} --beam {beam} < {source} > ours", f"{line} --beam 1 < {_one_line(materials)}")


def _peer(
    materials: Materials, name: str, model: str, source: str, precision: str, beam: int, length: int | None
) -> Command:
    line = f"{PYTHON} {PROGRAMS}/with_{name.lower()}.py {model} {precision}"
    forced = f"--length {length}" if length else ""
    return Command(
        name, f"{line} --beam {beam} {forced} < {source} > theirs", f"{line} {forced} < {_one_line(materials)}"
    )
