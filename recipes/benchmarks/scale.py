"""Time and peak memory of the commands that read a whole corpus, on real lines recombined to any size.

    python recipes/benchmarks/scale.py CORPUS/train WORK --langs en,fr --pairs 1000000 [--model RUN] [JOB ...]

Linux only: memory is the resident size of the command and all its processes, summed, from /proc.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from nmtkit.tables import parallel
from nmtkit.text import languages

NMTKIT = [sys.executable, "-m", "nmtkit"]
# What `preprocess` is compared with: the same sample size, options and vocabulary size, and no cleaning or output.
SENTENCEPIECE = """
import itertools, os, sys, sentencepiece
model, size, *paths = sys.argv[1:]
sentencepiece.SentencePieceTrainer.train(
    input=paths, model_prefix=model, model_type="bpe", vocab_size=int(size), input_sentence_size=2_000_000,
    character_coverage=0.9999, byte_fallback=True, normalization_rule_name="identity", minloglevel=2,
)
pieces = sentencepiece.SentencePieceProcessor(model + ".model")
for file in (open(path, encoding="utf-8") for path in paths):
    while lines := [line[:-1] for line in itertools.islice(file, 10_000)]:
        pieces.encode(lines, num_threads=len(os.sched_getaffinity(0)))
"""


def recombine(corpus: Path, pair: tuple[str, str], paths: list[Path], count: int) -> None:
    """Each new pair is the first half of one real pair and the second half of another."""
    real = list(parallel.read_pairs(parallel.locate(corpus, pair), pair, {}))
    for side, path in enumerate(paths):
        lines = [row[side].split(" ") for row in real]
        heads = [" ".join(words[: len(words) // 2]) for words in lines]
        tails = [" ".join(words[len(words) // 2 :]) for words in lines]
        choose = random.Random(1).choice  # the same choices for both sides
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{choose(heads)} {choose(tails)}\n" for _ in range(count))


def resident(pid: int) -> int:
    with suppress(OSError):  # it has ended
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = (
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        )
        return own + sum(resident(int(child)) for child in children)
    return 0


def measure(command: list[object]) -> tuple[float, float, int]:
    """Seconds on the clock, seconds of processor time, and peak bytes."""
    before, start, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command))) as process:
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a prefix or a table of real pairs")
    parser.add_argument("work", type=Path, help="a folder for the text and the results")
    parser.add_argument("jobs", nargs="*", default=["preprocess", "sentencepiece"])
    parser.add_argument("--langs", default="en,fr")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--model", type=Path, help="a run, for the translate jobs")
    options = parser.parse_intermixed_args()
    pair, work, prefix = languages.parse_pair(options.langs), options.work, options.work / f"text-{options.pairs}"
    paths = [Path(f"{prefix}.{language}") for language in pair]
    preprocess = [
        *NMTKIT,
        "preprocess",
        "--train",
        prefix,
        "--langs",
        options.langs,
        "--vocab-size",
        options.vocab_size,
    ]
    translate = [*NMTKIT, "translate", options.model, paths[0], "--from", pair[0], "--beam", 1]
    train = [*NMTKIT, "train", work / "data", "--overwrite", "-o", work / "run", "--set", "validation.sentences=20"]
    train += ["--arch", "small"]
    jobs = {
        "preprocess": [*preprocess, "-o", work / "data"],
        "unpair": [*preprocess, "--unpair", "-o", work / "data"],
        "moses": [*preprocess, "--moses", "-o", work / "data"],
        "start": [*train, "--method", "supervised", "--steps", 1],
        "train": [*train, "--method", "supervised", "--steps", 33],
        "joint": [*train, "--method", "joint", "--steps", 8],
        "unsupervised": [*train, "--method", "unsupervised", "--steps", 8],
        "sentencepiece": [sys.executable, "-c", SENTENCEPIECE, work / "pieces", options.vocab_size, *paths],
        "perturb": [*NMTKIT, "perturb", paths[0], "--from", pair[0], "-o", work / "perturbed.parquet"],
        "translate": [*translate, "-o", work / "translated.txt"],
        "translate-table": [*translate, "-o", work / "translated.parquet"],
    }
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"{', '.join(unknown)}: the jobs are {', '.join(jobs)}")
    work.mkdir(parents=True, exist_ok=True)
    if not all(path.exists() for path in paths):
        recombine(options.corpus, pair, paths, options.pairs)
    print("| Job | Pairs | Seconds | CPU seconds | CPU µs a pair | Peak MB |\n|---|---|---|---|---|---|")
    for job in options.jobs:
        seconds, cpu, peak = measure(jobs[job])
        figures = f"{seconds:.1f} | {cpu:.1f} | {cpu / options.pairs * 1e6:.0f} | {peak / 1e6:.0f}"
        print(f"| {job} | {options.pairs:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
