"""Time nmtkit and its peers in turn, on the same real text, network size, precision and threads.

Training: nmtkit's update against `torch.nn.Transformer` under autocast, on the same length-sorted batches.
Decoding: nmtkit's search against transformers' `generate`, with random weights and output lengths forced equal.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from nmtkit import device
from nmtkit.corpus import prepare, sources
from nmtkit.corpus.folder import DataFolder
from nmtkit.decoding import batched
from nmtkit.device import Compute
from nmtkit.models.config import PRESETS, ModelConfig
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.text.languages import parse_pair
from nmtkit.text.vocabulary import END, PAD
from nmtkit.training.batches import Examples
from nmtkit.training.config import OptimizerConfig
from nmtkit.training.feeds import Mixed, Streams
from nmtkit.training.objectives import Translation
from nmtkit.training.optimizer import Optimizer

Job = Callable[[], int]  # does one round of work and returns its target tokens
OUTPUT_LENGTH = 20
BEAMS = {"greedy": 1, "beam-5": 5}


class StockTransformer(nn.Module):
    def __init__(self, config: ModelConfig, pieces: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(pieces, config.width), nn.Embedding(config.positions, config.width)
        nn.init.normal_(self.tokens.weight, std=config.width**-0.5)
        shape = config.width, config.heads, config.layers, config.layers, config.feed_forward
        self.body = nn.Transformer(*shape, dropout=config.dropout, activation="gelu", batch_first=True, norm_first=True)
        for layer in (*self.body.encoder.layers, *self.body.decoder.layers):
            layer.dropout.p = 0.0  # nmtkit has no dropout inside a sublayer, so the peer is spared it too
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        x, y = (self.tokens(ids) + self.positions.weight[: ids.shape[1]] for ids in (source, target))
        future, padding = nn.Transformer.generate_square_subsequent_mask(y.shape[1], y.device), source == PAD
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        return F.linear(self.body(x, y, tgt_mask=future, tgt_is_causal=True, **masks), self.tokens.weight)


def training_jobs(data: DataFolder, config: ModelConfig, compute: Compute) -> tuple[Job, dict[str, Job]]:
    pairs, pieces = data.pairs(), len(data.vocabulary)
    feed = Mixed([(Translation(pairs[n], n, pairs[1 - n]), lambda step: 1.0) for n in (0, 1)], sentences=128)
    optimizer = Optimizer(Transformer(config, pieces, 2), OptimizerConfig(), compute)
    stock = StockTransformer(config, pieces).to(compute.device)
    adam = torch.optim.AdamW(stock.parameters(), 1e-4, fused=True)

    def stock_update(backend: SDPBackend, batch: Examples) -> None:
        texts = batch.source.append(END), batch.target.prepend(END), batch.target.append(END)
        source, target, labels = (device.upload(text.padded(PAD), compute.device) for text in texts)
        with sdpa_kernel(backend), torch.autocast(compute.device.type, torch.bfloat16, compute.dtype == torch.bfloat16):
            logits = stock(source, target).flatten(0, 1)
            loss = F.cross_entropy(logits, labels.flatten(), ignore_index=PAD, label_smoothing=0.1)
        adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(stock.parameters(), 1.0)
        adam.step()

    def job(update: Callable[..., None]) -> Job:
        streams, rng = Streams(1, {}), np.random.default_rng(0)

        def work() -> int:
            batches = feed.batches(streams, 0, 8, rng)
            for batch in batches:
                update(batch)
            return sum(batch.tokens for batch in batches)

        return work

    fused = SDPBackend.FLASH_ATTENTION if compute.device.type == "cpu" else SDPBackend.EFFICIENT_ATTENTION
    backends = {"nn.Transformer, fused attention": fused, "nn.Transformer, plain attention": SDPBackend.MATH}
    peers = {name: job(partial(stock_update, backend)) for name, backend in backends.items()}
    return job(partial(optimizer.update, rate=1e-4)), peers


def decoding_jobs(
    source: Ragged, pieces: int, config: ModelConfig, beam: int, compute: Compute
) -> tuple[Job, dict[str, Job]]:
    model = Transformer(config, pieces, 2).requires_grad_(False).eval().to(compute.device, compute.dtype)
    model.output_bias[END] = -1e4  # never end early
    stack = {"layers": config.layers, "attention_heads": config.heads, "ffn_dim": config.feed_forward}
    marian = transformers.MarianConfig(
        vocab_size=pieces, d_model=config.width, pad_token_id=PAD, eos_token_id=END, decoder_start_token_id=END,
        forced_eos_token_id=END, **{f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack},
    )  # fmt: skip
    peer = transformers.MarianMTModel(marian).eval().to(compute.device, compute.dtype)
    peer.final_logits_bias[0, END] = -1e4

    def ours() -> int:
        found = batched.generate(model, source, (0, 1), batched.Search(beam, limit=(0, OUTPUT_LENGTH)))
        return len(found.tokens.values) + len(source)

    def theirs(size: int) -> Job:
        def work() -> int:
            tokens = 0
            for rows in np.array_split(np.argsort(source.lengths), -(-len(source) // size)):
                ids = device.upload(source.take(rows).append(END).padded(PAD), compute.device)
                written = peer.generate(
                    ids, attention_mask=ids != PAD, num_beams=beam, max_new_tokens=OUTPUT_LENGTH + 1
                )
                tokens += written[:, 1:].numel()
            return tokens

        return work

    return ours, {f"transformers, batch {size}": theirs(size) for size in (128, 512)}


def race(name: str, ours: Job, peers: dict[str, Job], rounds: int, warm_ups: int = 1) -> None:
    """Print the median speeds and the median ratio, against the peer's fastest setting."""

    def speed(job: Job) -> float:
        started, tokens = time.perf_counter(), job()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return tokens / (time.perf_counter() - started)

    for job in (ours, *peers.values()):
        for _ in range(warm_ups):  # oneDNN compiles a kernel for each new shape
            job()
    peer = max(peers, key=lambda key: speed(peers[key]))
    results = [(speed(ours), speed(peers[peer])) for _ in range(rounds)]
    own, other = map(statistics.median, zip(*results, strict=True))
    ratio = statistics.median(a / b for a, b in results)
    print(f"| {name} | {own:,.0f} | {other:,.0f} ({peer}) | {ratio:.1f} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train and test files")
    parser.add_argument("--langs", default="en,fr")
    parser.add_argument("--arch", nargs="+", choices=PRESETS, default=["tiny", "small"])
    parser.add_argument("--jobs", nargs="+", choices=["training", *BEAMS], default=["training", *BEAMS])
    parser.add_argument("--sentences", type=int, default=512, help="to decode in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device")
    parser.add_argument("--precision", choices=device.PRECISIONS)
    options = parser.parse_args(arguments)
    compute, pair = device.choose(options.device, options.precision), parse_pair(options.langs)
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    transformers.logging.set_verbosity_error()
    print(
        f"{compute}, {torch.get_num_threads()} threads\n\n| Job | nmtkit, tokens/s | Peer | Ratio |\n|---|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        prepare.prepare(sources.find(options.corpus, pair), pair, Path(scratch, "data"), prepare.Options())
        data = DataFolder(Path(scratch, "data"))
        source = data.vocabulary.encode(data.text("test", pair[0], options.sentences), pair[0])
        for arch in options.arch:
            for name in options.jobs:
                if name in BEAMS:
                    jobs = decoding_jobs(source, len(data.vocabulary), PRESETS[arch], BEAMS[name], compute)
                else:
                    jobs = training_jobs(data, PRESETS[arch], compute)
                race(f"{name}, `{arch}`", *jobs, options.rounds, warm_ups=1 if name in BEAMS else 3)


if __name__ == "__main__":
    main()
