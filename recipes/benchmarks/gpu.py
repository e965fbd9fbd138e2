"""The GPU table: XLM's network on real text with 60,000 pieces, counting real tokens only.

    python recipes/benchmarks/gpu.py EUROPARL MULTI30K

Each is a folder of English-French train and test files.
Training is timed through the sampler and the update, so noise,
back-translation and batching count. Decoding has random weights and outputs of 30 pieces.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch

from nmtkit.analysis.lrp import maps
from nmtkit.analysis.lrp.rules import AlphaBeta
from nmtkit.corpus.folder import DataFolder
from nmtkit.decoding import batched
from nmtkit.models import checkpoint
from nmtkit.models.config import PRESETS
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.runtime import device
from nmtkit.text.vocabulary import END, PAD
from nmtkit.training.data.streams import Streams
from nmtkit.training.objectives.base import Setup
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings.plan import Plan, Request

LENGTH = 30


def nmtkit(*arguments: object) -> bytes:
    return subprocess.run(
        [sys.executable, "-m", "nmtkit", *map(str, arguments)], check=True, stdout=subprocess.PIPE
    ).stdout


def rate(work: Callable[[], int], profile: bool = False, warm_ups: int = 1, rounds: int = 3) -> float:
    """The median of what `work` counts, per second."""
    rates = []
    for number in range(warm_ups + rounds + profile):
        with torch.profiler.profile() if number == warm_ups + rounds else nullcontext() as profiler:
            started, count = time.perf_counter(), work()
            torch.accelerator.synchronize()
        rates.append(count / (time.perf_counter() - started))
    if profiler:
        print(profiler.key_averages().table("self_device_time_total", row_limit=28), file=sys.stderr)
    return float(np.median(rates[warm_ups : warm_ups + rounds]))


def training(method: str, settings: list[str], data: Path, profile: bool) -> str:
    plan = Plan(
        Request(
            data=data,
            output=data.with_name("run"),
            pretrains=method == "mlm",
            method=method,
            config="paper-a",
            assignments=settings,
        )
    )
    compute, config, vocabulary = device.choose(), plan.config, plan.data.vocabulary
    with compute.device:
        model = checkpoint.network(plan.metadata(), vocabulary).to(compute.device).eval()
    optimizer = Optimizer(model, config.optimizer, compute)
    sampler, streams = plan.method.sampler(Setup(config, plan.texts, model, vocabulary)), Streams(1, {})
    rng = np.random.default_rng(0)

    def work() -> int:
        batches = sampler.batches(streams, 0, config.batch.ahead, rng)
        for batch in batches:
            optimizer.update(batch, 1e-7)  # the weights stay random, so back-translations run to their limit
        return sum(len(batch.parts.values) if method == "mlm" else batch.tokens for batch in batches)

    return f"{rate(work, profile, warm_ups=2):,.0f} tokens/s"


def sentences(data: Path, count: int) -> Ragged:
    text = DataFolder(data).tokens("train", "en")
    return text.take(np.flatnonzero(abs(text.lengths - LENGTH) <= 2)[:count])


def network(data: Path, dtype: torch.dtype) -> Transformer:
    with device.choose().device as place:
        model = Transformer(PRESETS["xlm"], len(DataFolder(data).vocabulary), 2).to(place, dtype)
    model.requires_grad_(False).eval().output_bias[END] = -1e4  # never end early
    return model


def decoding(beam: int, data: Path, profile: bool) -> str:
    import transformers

    model, source = network(data, torch.bfloat16), sentences(data, 8192 if beam == 1 else 2048)
    search, config = batched.Search(beam, limit=(0, LENGTH)), model.config
    own = rate(lambda: len(batched.generate(model, source, (0, 1), search).tokens), profile)
    stack = {"layers": config.layers, "attention_heads": config.heads, "ffn_dim": config.feed_forward}
    marian = transformers.MarianConfig(
        vocab_size=model.vocab_size, d_model=config.width, pad_token_id=PAD, eos_token_id=END,
        decoder_start_token_id=END, forced_eos_token_id=END,
        **{f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack},
    )  # fmt: skip
    with model.device:
        peer = transformers.MarianMTModel(marian).eval().to(model.device, torch.bfloat16)
    peer.final_logits_bias[0, END] = -1e4

    def theirs(size: int) -> int:
        ids = device.upload(source.take(np.arange(size)).append(END).padded(PAD), model.device)
        return len(peer.generate(ids, attention_mask=ids != PAD, num_beams=beam, max_new_tokens=LENGTH + 1))

    sizes = len(source) // 4, len(source) // 2, len(source)
    best, size = max((rate(partial(theirs, size), rounds=1), size) for size in sizes)
    return f"{own:,.0f} sentences/s; transformers {best:,.0f} in batches of {size}; ratio {own / best:.1f}"


def relevance(data: Path, profile: bool) -> str:
    model, text = network(data, torch.float32), sentences(data, 64)
    speed = rate(lambda: len(list(maps.explain(model, AlphaBeta(), text, text, (0, 1)))), profile, rounds=1)
    return f"{speed:.1f} sentences/s"


def whole_run(data: Path, profile: bool) -> str:
    run, started = data.with_name("run"), time.perf_counter()
    nmtkit("train", data, "--method", "unsupervised", "--steps", 1400, "--overwrite", "-o", run)
    seconds = time.perf_counter() - started
    nmtkit("translate", run, data / "test.parquet", "-o", run / "test.parquet")
    rows = json.loads(nmtkit("score", run / "test.parquet", "--lowercase", "--tokenize", "moses", "--format", "json"))
    return f"{seconds:.0f} s, to BLEU " + " / ".join(f"{row['bleu']:.1f}" for row in rows)


JOBS = {
    "masked-lm": partial(training, "mlm", []),
    "supervised": partial(training, "supervised", []),
    "supervised-8000": partial(training, "supervised", ["batch.tokens=8000"]),
    "unsupervised": partial(training, "unsupervised", []),
    "greedy": partial(decoding, 1),
    "beam-5": partial(decoding, 5),
    "lrp": relevance,
    "multi30k": whole_run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("europarl", type=Path, help="a corpus folder, or a data folder made from it")
    parser.add_argument("multi30k", type=Path, help="likewise")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--profile", action="store_true", help="also list the kernels that take longest")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n\n| Job | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.jobs:
            corpus, size = (options.multi30k, 4000) if name == "multi30k" else (options.europarl, 60_000)
            data = corpus if (corpus / "manifest.json").exists() else Path(scratch, corpus.name)
            if not data.exists():
                nmtkit("preprocess", corpus, "--langs", "en,fr", "--unpair", "--vocab-size", size, "-o", data)
            print(f"| {name} | {JOBS[name](data, options.profile)} |", flush=True)
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
