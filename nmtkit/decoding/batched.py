"""Searching and scoring many token sequences: sorted into batches of like length, and put back in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.decoding import search
from nmtkit.decoding.search import SearchResult
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged, length_batches
from nmtkit.runtime.device import ByDevice
from nmtkit.runtime.errors import UsageError
from nmtkit.runtime.memory import Splitter

# Source tokens in a batch, times beams, times the model's layers and width: this bounds the decoder's memory.
_BATCH_CELLS = ByDevice(cpu=16_000_000, accelerator=1_000_000_000)
_WITHIN_MEMORY = Splitter("Use a smaller --beam or a smaller network.")
MOST_BEAMS, MOST_SAMPLES = 100, 1000


@dataclass(frozen=True)
class Search:
    beam: int = 5
    nbest: int = 1
    sample: bool = False
    temperature: float = 1.0
    length_penalty: float = 1.0
    seed: int = 1
    limit: tuple[float, int] = (2.0, 10)  # a translation has at most a * source + b subwords

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= MOST_BEAMS:
            raise UsageError(f"--beam must be between 1 and {MOST_BEAMS}.")
        if self.nbest < 1 or (not self.sample and self.nbest > self.beam):
            raise UsageError(f"--nbest {self.nbest} needs --beam {self.nbest} or more, or --sample.")
        if self.nbest > MOST_SAMPLES:
            raise UsageError(f"--nbest is at most {MOST_SAMPLES:,}. For more samples, run again with another --seed.")
        if self.temperature <= 0:
            raise UsageError("--temperature must be above 0. For the likeliest words, use --beam 1.")

    def limits(self, model: EncoderDecoder, source: Ragged) -> np.ndarray:
        slope, extra = self.limit
        return np.clip((slope * source.lengths).astype(np.int64) + extra, 1, model.config.positions - 1)


@torch.inference_mode()
def generate(
    model: EncoderDecoder,
    source: Ragged,
    languages: tuple[int, int],
    settings: Search,
    *,
    subwords: np.ndarray | None = None,
    prefixes: Ragged | None = None,
    seeds: Sequence[Sequence[int]] = (),
    batch_tokens: int | None = None,
    advance: Callable[[int], None] = lambda sentences: None,
) -> SearchResult:
    """`nbest` hypotheses for each sentence. Greedy search may be limited to `subwords`; sampling needs `seeds`.

    With `prefixes`, each sentence's hypotheses begin with its own, which `log_probs` and the limit leave out.
    """
    limits, each = settings.limits(model, source), settings.nbest if settings.sample else settings.beam
    if prefixes is not None:
        if subwords is not None or prefixes.lengths.max() >= model.config.positions - 1:
            raise ValueError("A prefix needs the whole vocabulary, and must leave the model a position after it.")
        limits = np.minimum(limits + prefixes.lengths, model.config.positions - 1)

    def find(rows: np.ndarray) -> SearchResult:
        decoder = model.init_decoder(model.encode_sentences(source.take(rows), languages[0]), languages[1], subwords)
        if prefixes is not None:
            decoder = search.Prefixed(decoder, prefixes.take(rows), model.device)
        if settings.sample:
            decoder.select(torch.arange(len(rows), device=model.device).repeat_interleave(each))
            rngs = (np.random.default_rng([settings.seed, n, *seeds[row]]) for row in rows for n in range(each))
            draws = np.array([rng.random(limits[rows].max() + 1, np.float32) for rng in rngs])
            return search.greedy(
                decoder, limits[rows].repeat(each), model.device, subwords, draws, settings.temperature
            )
        if settings.beam == 1:
            return search.greedy(decoder, limits[rows], model.device, subwords)
        return search.beam(decoder, limits[rows], model.device, settings.beam, settings.length_penalty)

    batches, results = length_batches(source.lengths + 2, (batch_tokens or _batch_tokens(model)) // each), []
    for batch in batches:
        results += _WITHIN_MEMORY.map(find, batch)
        advance(len(batch))
    wanted = (np.argsort(np.concatenate(batches))[:, None] * each + np.arange(settings.nbest)).ravel()
    tokens, log_probs = Ragged.concatenate(f.tokens for f in results), np.concatenate([f.log_probs for f in results])
    return SearchResult(tokens.take(wanted), log_probs[wanted])


@torch.inference_mode()
def rescore(model: EncoderDecoder, source: Ragged, target: Ragged, languages: tuple[int, int]) -> np.ndarray:
    def score(rows: np.ndarray) -> np.ndarray:
        return model.log_probs(model.encode_sentences(source.take(rows), languages[0]), target.take(rows), languages[1])

    log_probs = np.empty(len(source))
    for batch in length_batches(np.maximum(source.lengths, target.lengths) + 2, _batch_tokens(model) // 8):
        log_probs[batch] = np.concatenate(_WITHIN_MEMORY.map(score, batch))
    return log_probs


def _batch_tokens(model: EncoderDecoder) -> int:
    wide = model.device.type == "cpu" and next(model.parameters()).element_size() > 2  # a CPU is memory-bound
    layers = max(model.config.layers, model.config.decoder_layers)
    return _BATCH_CELLS.on(model.device) // (1 + wide) // (layers * max(model.config.width, 256))
