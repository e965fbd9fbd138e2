"""Time the analyses beside their peers, in this process and so without imports. Set OMP_NUM_THREADS=1 for one core."""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sacrebleu
import torch
import transformers
from torch.nn import functional as F

from nmtkit import device
from nmtkit.alignment.fast_align import FastAlign
from nmtkit.analysis import base
from nmtkit.analysis.lrp import maps
from nmtkit.analysis.lrp.rules import AlphaBeta, AttnLRP
from nmtkit.analysis.similarity import Similarity
from nmtkit.metrics import ter
from nmtkit.models import encoders
from nmtkit.models.config import PRESETS
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.tables import arrow
from nmtkit.tables.lines import read_lines
from nmtkit.tables.rows import Rows
from nmtkit.text.words import words


def seconds(*jobs: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each job's median, the jobs taking turns."""

    def timed(job: Callable[[], object]) -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return [
        statistics.median(times) for times in zip(*([timed(job) for job in jobs] for _ in range(rounds)), strict=True)
    ]


def edit_rate(options: argparse.Namespace) -> None:
    first, second = (read_lines(path) for path in options.files)
    ter.statistics(first[:1], second[:1])
    ours, theirs = seconds(lambda: ter.statistics(first, second), lambda: sacrebleu.corpus_ter(first, [second]))
    print(f"TER of {len(first):,} lines: {ours:.3f} s, sacreBLEU {theirs:.2f} s, ratio {theirs / ours:.0f}")


def fast_align(options: argparse.Namespace) -> None:
    """Both sides read tokenised text, train both directions and find links. Only nmtkit also symmetrises them."""
    sides = [[" ".join(words(line.lower())) for line in read_lines(path)] for path in options.files]
    place = device.choose(options.device).device

    def ours() -> None:
        first, second = ([line.split() for line in side] for side in sides)
        FastAlign.fit(first, second, ("a", "b"), place).align(first, second, ("a", "b"))

    with tempfile.NamedTemporaryFile("w") as bitext:
        print(*(f"{a} ||| {b}" for a, b in zip(*sides, strict=True)), sep="\n", file=bitext, flush=True)

        def theirs() -> None:
            for reverse in ([], ["-r"]):
                subprocess.run(
                    [options.program, "-i", bitext.name, "-d", "-o", "-v", *reverse], capture_output=True, check=True
                )

        own, other = seconds(ours, theirs)
    print(f"{len(sides[0]):,} pairs: {own:.2f} s, fast_align {other:.2f} s, ratio {other / own:.1f}")


def similarity(options: argparse.Namespace) -> None:
    """The peer sorts by length and runs every layer in float32."""
    first, second = (read_lines(path)[: options.sentences] for path in options.files)
    compute = device.choose(options.device)
    encoder = encoders.load(options.encoder, None, compute)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.encoder)
    model = transformers.AutoModel.from_pretrained(options.encoder).to(compute.device)
    table = arrow.build(len(first), test_set="", source_lang="a", target_lang="b", source=first, hypothesis=second)
    scores, layer = {}, round(2 * model.config.num_hidden_layers / 3)

    def ours() -> None:
        scores["nmtkit"] = base.run(Similarity(encoder), Rows.of(table, "")).rows[0]["rmss_source"]

    @torch.inference_mode()
    def embed(lines: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        distinct, vectors = sorted(set(lines), key=lambda line: len(tokenizer.tokenize(line))), []
        for start in range(0, len(distinct), 16):
            batch = tokenizer(
                distinct[start : start + 16], padding=True, return_special_tokens_mask=True, return_tensors="pt"
            )
            real = 1 - batch.pop("special_tokens_mask").to(compute.device)
            states = model(**batch.to(compute.device), output_hidden_states=True).hidden_states[layer]
            vectors.append(F.normalize((states * real[..., None]).sum(1)))
        return torch.cat(vectors), torch.tensor([distinct.index(line) for line in lines])

    def theirs() -> None:
        (x, i), (y, j) = (embed(encoders.plain(side)) for side in (first, second))
        cosines = x @ y.T
        margins = cosines.topk(4, 1).values.mean(1)[i] + cosines.topk(4, 0).values.mean(0)[j]
        scores["plain"] = float((2 * cosines[i, j] / margins).mean())

    own, other = seconds(ours, theirs, rounds=1)
    count = len({*first, *second})
    print(f"{count / own:.0f} sentences/s, plain {count / other:.0f}, ratio {other / own:.1f}; RMSS {scores}")


def relevance(options: argparse.Namespace) -> None:
    """Random weights and tokens: the work does not depend on their values."""
    model = Transformer(PRESETS[options.arch], options.pieces, 2).eval().to(device.choose(options.device).device)
    text = Ragged.from_rows(
        np.random.default_rng(0).integers(4, options.pieces, (options.sentences, options.tokens - 1))
    )
    for rule in (AlphaBeta(), AttnLRP()):
        (took,) = seconds(lambda rule=rule: list(maps.explain(model, rule, text, text, (0, 1))), rounds=options.rounds)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{type(rule).__name__}: {took / len(text):.3f} s a sentence, peak memory {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    commands = parser.add_subparsers(required=True)
    jobs = {"ter": edit_rate, "fast-align": fast_align, "similarity": similarity, "lrp": relevance}
    parsers = {name: commands.add_parser(name, help=job.__doc__) for name, job in jobs.items()}
    for name, job in jobs.items():
        parsers[name].set_defaults(job=job)
        if name != "lrp":
            parsers[name].add_argument("files", nargs=2, type=Path, help="line-aligned text")
    parsers["fast-align"].add_argument("--program", default="fast_align")
    parsers["similarity"].add_argument("--sentences", type=int, default=200)
    parsers["similarity"].add_argument("--encoder", default=encoders.DEFAULT)
    parsers["lrp"].add_argument("--arch", choices=PRESETS, default="small")
    for name, default in {"pieces": 8000, "tokens": 20, "sentences": 12, "rounds": 3}.items():
        parsers["lrp"].add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    options.job(options)


if __name__ == "__main__":
    main()
