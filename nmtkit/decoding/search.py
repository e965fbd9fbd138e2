"""Greedy, sampled and beam search over any model that can take a step."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtkit import backends
from nmtkit.models.network import Stepper
from nmtkit.models.packing import bucket
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import ByDevice, upload
from nmtkit.text.vocabulary import END, PAD

# Looking for finished sentences makes a GPU wait, so there it is done less often.
STEPS_BETWEEN_CHECKS = ByDevice(cpu=1, accelerator=8)


@dataclass(frozen=True)
class SearchResult:
    """Hypotheses without their closing `</s>`: the same number for each sentence, best first."""

    tokens: Ragged
    log_probs: np.ndarray


class Prefixed:
    """A decoder whose hypotheses must begin with their sentence's prefix, which holds no special token.

    A forced token has probability 1, so a search's log-probabilities are those of what follows the prefix.
    """

    def __init__(self, decoder: Stepper, prefixes: Ragged, device: torch.device) -> None:
        self._decoder, self._remaining = decoder, upload(prefixes.padded(PAD), device)

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoder.step(tokens)
        if not self._remaining.shape[1]:
            return logits
        forced, self._remaining = self._remaining[:, :1], self._remaining[:, 1:]
        others = torch.arange(logits.shape[1], device=logits.device) != forced
        return logits.masked_fill(others & (forced != PAD), -torch.inf)

    def select(self, hypotheses: Tensor) -> None:
        self._decoder.select(hypotheses)
        self._remaining = self._remaining[hypotheses]


def greedy(
    model: Stepper,
    limits: np.ndarray,
    device: torch.device,
    subwords: np.ndarray | None = None,
    draws: np.ndarray | None = None,
    temperature: float = 1.0,
) -> SearchResult:
    """Follow the top token, or with `draws` [sentence, step] in [0, 1) the sampled one.

    If the model's logits cover only `subwords`, those must start with the special tokens.
    """
    names = None if subwords is None else upload(subwords, device)
    uniforms = None if draws is None else upload(draws.astype(np.float32), device)
    limit, sentences = upload(limits, device), torch.arange(len(limits), device=device)
    output = torch.full((int(limits.max()) + 1, len(limits)), END, device=device)
    totals = torch.zeros(len(limits), device=device)
    tokens, live = output[0].clone(), torch.ones_like(limit, dtype=torch.bool)
    for step in range(len(output)):
        logits, lowest = model.step(tokens), END if step else END + 1  # no special token, and no empty translation
        _, best, norms = backends.of(logits).top_k(logits, 1, lowest)
        if uniforms is not None:
            cumulative = (logits[:, lowest:].float() / temperature).softmax(-1).cumsum(-1)
            drawn = torch.searchsorted(cumulative, uniforms[sentences, step, None] * cumulative[:, -1:], right=True)
            best = (drawn + lowest).clamp_(max=logits.shape[1] - 1)
        tokens = best[:, 0].masked_fill_(~live | (limit == step), END)
        totals.index_add_(0, sentences, (logits.gather(1, tokens[:, None])[:, 0].float() - norms) * live)
        tokens = tokens if names is None else names[tokens]
        output[step, sentences] = tokens
        live = tokens != END
        if (kept := _survivors(live, step)) is not None:
            if not len(kept):
                break
            model.select(kept)
            tokens, live, limit, sentences = tokens[kept], live[kept], limit[kept], sentences[kept]
    return SearchResult(_until_end(output.T), totals.cpu().numpy())


def beam(
    model: Stepper, limits: np.ndarray, device: torch.device, width: int, length_penalty: float = 1.0
) -> SearchResult:
    """Rank by log-probability over length ** `length_penalty`, the length counting the closing `</s>`.

    A sentence is done when it has `width` finished hypotheses and no live one scores better than the worst.
    """
    count, steps = len(limits), int(limits.max()) + 1
    limit, sentences = upload(limits, device), torch.arange(count, device=device)
    # Every step's choices are kept, and the finished hypotheses are traced back through them at the end.
    chosen = torch.zeros((steps, count, width), dtype=torch.long, device=device)
    parents = torch.zeros_like(chosen)
    finished = torch.full((count, width), -torch.inf, device=device)
    endings = torch.zeros((count, width), dtype=torch.long, device=device)  # step * width + parent
    tokens, totals = torch.full((count,), END, device=device), torch.zeros((count, 1), device=device)
    live = torch.ones_like(limit, dtype=torch.bool)
    for step in range(steps):
        logits, beams, at_limit = model.step(tokens), totals.shape[1], (limit == step)[:, None]
        values, candidates, norms = backends.of(logits).top_k(logits, width, END + 1)
        totals = totals - norms.view(-1, beams)
        closed = totals + (logits[:, END].float().reshape(-1, beams) if step else -torch.inf)
        totals, best = (totals[..., None] + values.view(-1, beams, width)).flatten(1).topk(width)
        tokens, parent = candidates.view(-1, beams * width).gather(1, best), best // width
        chosen[step, sentences], parents[step, sentences] = tokens, parent

        # An ending counts if it would have made the beam.
        rivals = torch.cat([totals, closed], dim=1).topk(width).values[:, -1:]
        counts = ((closed >= rivals) | at_limit) & live[:, None]
        norm = (step + 1) ** length_penalty
        pool = torch.cat([finished[sentences], (closed / norm).masked_fill_(~counts, -torch.inf)], dim=1)
        scores, order = pool.topk(width)
        fresh = torch.arange(step * width, step * width + beams, device=device).expand_as(closed)
        finished[sentences], endings[sentences] = scores, torch.cat([endings[sentences], fresh], dim=1).gather(1, order)

        live = live & ~at_limit[:, 0] & (totals[:, 0] / norm > scores[:, -1])
        parent = parent + beams * torch.arange(len(parent), device=device)[:, None]
        if (kept := _survivors(live, step)) is not None:
            if not len(kept):
                break
            tokens, totals, parent = tokens[kept], totals[kept], parent[kept]
            live, limit, sentences = live[kept], limit[kept], sentences[kept]
        tokens = tokens.flatten()
        model.select(parent.flatten())
    found = _trace(*(values.cpu().numpy() for values in (chosen, parents, endings)))
    return SearchResult(found, finished.flatten().cpu().numpy() * (found.lengths + 1) ** length_penalty)


def _survivors(live: Tensor, step: int) -> Tensor | None:
    """The sentences to go on with, or None to keep them all for now."""
    if (step + 1) % STEPS_BETWEEN_CHECKS.on(live.device):
        return None
    size = bucket(int(live.sum()), 4)  # a few finished ones stay, so that the same few shapes recur
    return live.argsort(descending=True, stable=True)[:size].sort().values if size < len(live) else None


def _until_end(output: Tensor) -> Ragged:
    tokens = output.cpu().numpy()
    return Ragged.from_padded(tokens, (tokens == END).argmax(1))


def _trace(chosen: np.ndarray, parents: np.ndarray, endings: np.ndarray) -> Ragged:
    width = endings.shape[1]
    lengths, places = np.divmod(endings.ravel(), width)
    sentences = np.arange(len(lengths)) // width
    tokens = np.zeros((len(lengths), lengths.max()), np.int64)
    for step in reversed(range(lengths.max())):
        tokens[:, step] = chosen[step, sentences, places]
        places = np.where(step < lengths, parents[step, sentences, places], places)
    return Ragged.from_padded(tokens, lengths)
