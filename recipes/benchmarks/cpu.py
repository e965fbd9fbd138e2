"""Time nmtkit's commands and its peers' in turn, on the same real text, network size, precision and cores.

It prints a Markdown table: median seconds (of which start-up) and peak memory, and the median of the peer's time over
nmtkit's (without start-up). It needs Linux.
"""

import argparse
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import analyses
import decoding
import sharing
import text
import training
from materials import Materials
from timing import HEADING, Runner

JOBS = {
    "eole": training.against_eole,
    "unsupervised": training.unsupervised,
    "transformers": decoding.against_transformers,
    "ctranslate2": decoding.against_ctranslate2,
    "busy": sharing.beside_busy_processes,
    "start-up": decoding.start_up,
    "preprocess": text.preprocess,
    "score": text.score,
    "lrp": analyses.lrp,
    "reorder": analyses.reorder,
    "similarity": analyses.similarity,
}


def absolute(name: str) -> Path:
    return Path(name).resolve()


def program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return shlex.quote(os.path.abspath(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=absolute, help="a folder with train, valid and test files")
    parser.add_argument("--langs", default="en,fr")
    parser.add_argument("--large", type=absolute, help="a larger corpus, to preprocess as well")
    parser.add_argument("--news", type=absolute, help="a folder whose test files have longer sentences")
    parser.add_argument("--model", type=absolute, help="a `small` run trained on the corpus; else one is trained")
    parser.add_argument("--eole", type=program, help="Eole's command; without it, training has no peer")
    parser.add_argument("--encoder", help="for similarity; default: mBERT")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of sentences and updates")
    parser.add_argument("--keep", type=absolute, metavar="DIR", help="work here, reusing its data and models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(options.keep or Path(scratch), options.threads, options.rounds)
        runner.folder.mkdir(parents=True, exist_ok=True)
        given = options.scale, options.large, options.news, options.encoder, options.eole, options.model
        materials = Materials(runner, options.corpus, *options.langs.split(","), *given)
        print(f"ProcessPool: {options.threads}. Rounds: {options.rounds}.\n\n{HEADING}", flush=True)
        for name in options.jobs:
            for row in JOBS[name](materials):
                print(row, flush=True)


if __name__ == "__main__":
    main()
