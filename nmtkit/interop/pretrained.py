"""A Hugging Face model as a translator. Its own `generate` searches, so that it translates as its makers published."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Hypothesis, LineTranslator, Seeds
from nmtkit.ragged import Ragged, length_batches
from nmtkit.runtime.device import upload
from nmtkit.runtime.progress import counted, warn
from nmtkit.text.languages import Direction
from nmtkit.text.words import composed
lazy from nmtkit.interop.prompts import Prompt

LONGEST = 128  # subwords. These models learnt from single sentences, and leave out parts of a paragraph.
_ROOM = 2  # times our own length limit: T5 may spell French in over twice the subwords of its English
_LOGITS_AT_ONCE = 1 << 26


class Pretrained(LineTranslator):
    def __init__(
        self, model: Any, tokenizer: Any, prompt: Callable[[Direction], Prompt], batch_tokens: int | None
    ) -> None:
        self.model, self.tokenizer, self.prompt = model, tokenizer, prompt
        self.batch_tokens = batch_tokens or (2048 if model.device.type == "cpu" else 16_384)
        self.positions = getattr(model.config, "max_position_embeddings", 512) - 3  # less markers and a language code
        self.longest = min(LONGEST, self.positions // 2)
        self._markers = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        # Each sentence gets its own limit instead.
        model.generation_config.update(max_length=None, forced_eos_token_id=None, forced_bos_token_id=None)

    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        return self._tokens(lines, "text")

    def log_probs(self, sources: Sequence[str], targets: Sequence[str], direction: Direction) -> np.ndarray:
        source, target = self._tokens(sources, "text"), self._tokens(targets, "text_target")
        lengths = np.stack([source.lengths, target.lengths])
        fit = np.flatnonzero((lengths.min(0) > 0) & (lengths.max(0) <= self.positions))
        log_probs = np.full(len(sources), np.nan)
        log_probs[fit] = self._rescore(source.take(fit), target.take(fit), self.prompt(direction))
        return log_probs

    def generate(
        self, source: Ragged, direction: Direction, search: Search, seeds: Seeds, advance: Callable[[int], None]
    ) -> list[Hypothesis]:
        prompt, (slope, extra) = self.prompt(direction), search.limit
        limits = np.minimum(_ROOM * ((slope * source.lengths).astype(np.int64) + extra), self.positions)
        # Each sample is a row of its own, so that one sentence's may fill several batches.
        copies, each = (search.nbest, 1) if search.sample else (1, search.nbest)
        batches, found = length_batches(source.lengths.repeat(copies) + 2, self.batch_tokens // search.beam), []
        for batch in batches:
            (rows, ranks), draws = np.divmod(batch, copies), None
            if search.sample:
                keys = ([search.seed, rank, *seeds[row]] for row, rank in zip(rows, ranks, strict=True))
                draws = np.array([np.random.default_rng(key).random(limits.max() + 1, np.float32) for key in keys])
            found.append(self._search(source.take(rows), prompt, search, limits[rows].repeat(search.beam), draws))
            advance(int((ranks == copies - 1).sum()))
        order = (np.argsort(np.concatenate(batches))[:, None] * each + np.arange(each)).ravel()
        written, owners = Ragged.concatenate(found).take(order), np.arange(len(source)).repeat(search.nbest)
        texts = [self.tokenizer.decode(ids, skip_special_tokens=True) for ids in written]
        if empty := sum(not text.strip() for text in texts):
            warn(f"The model wrote nothing for {counted(empty, 'sentence')}.")
        if unknown := sum(self.tokenizer.unk_token_id in ids for ids in written):
            warn(f"The model could not spell some character, which is left out, in {counted(unknown, 'sentence')}.")
        log_probs = self._rescore(source.take(owners), written, prompt)
        return list(
            map(Hypothesis, texts, log_probs.tolist(), (written.lengths >= limits[owners]).tolist(), strict=True)
        )

    def _tokens(self, lines: Sequence[str], side: str) -> Ragged:
        if side == "text_target" and hasattr(self.tokenizer, "src_lang"):
            side = "text"  # one tokenizer serves both sides, and would want a target language first
        rows = self.tokenizer(**{side: [composed(line).strip() for line in lines]}, add_special_tokens=False)
        return Ragged.from_rows([[n for token in row for n in self._as_text(token)] for row in rows["input_ids"]])

    def _as_text(self, token: int) -> list[int]:
        """Some tokenizers find `</s>` in a user's text even when told not to. It is spelt out instead."""
        if token not in self._markers:
            return [token]
        return self.tokenizer.convert_tokens_to_ids(list(self.tokenizer.convert_ids_to_tokens(token)))

    def _search(
        self, source: Ragged, prompt: Prompt, search: Search, limits: np.ndarray, draws: np.ndarray | None
    ) -> Ragged:
        given, end, device = len(self._start(prompt)), self.tokenizer.eos_token_id, self.model.device
        limit, uniforms = upload(limits, device), None if draws is None else upload(draws, device)

        def choose(written: Tensor, scores: Tensor) -> Tensor:
            """Leave one token to a hypothesis that is sampled or at its limit, whatever else is in the batch."""
            step, tokens = written.shape[1] - given, torch.arange(scores.shape[1], device=device)
            if step < 0:
                return scores
            only, bound = torch.full_like(limit, end), limit <= step
            if uniforms is not None:
                cumulative = (scores / search.temperature).softmax(-1).cumsum(-1)
                drawn = torch.searchsorted(cumulative, uniforms[:, step, None] * cumulative[:, -1:], right=True)
                only, bound = only.where(bound, drawn[:, 0].clamp(max=len(tokens) - 1)), torch.ones_like(bound)
            return scores.masked_fill(bound[:, None] & (tokens != only[:, None]), -torch.inf) if bound.any() else scores

        written = self.model.generate(
            **self._inputs(source, prompt),
            decoder_start_token_id=self._start(prompt)[0],
            forced_bos_token_id=prompt.forced,
            max_new_tokens=int(limits.max()) + given,
            do_sample=False,
            num_beams=search.beam,
            num_return_sequences=1 if search.sample else search.nbest,
            length_penalty=search.length_penalty,
            logits_processor=[choose],
            return_dict_in_generate=False,
        )
        tokens = np.pad(written[:, given:].cpu().numpy(), ((0, 0), (0, 1)), constant_values=end)
        return Ragged.from_padded(tokens, (tokens == end).argmax(1))

    @torch.inference_mode()
    def _rescore(self, source: Ragged, target: Ragged, prompt: Prompt) -> np.ndarray:
        """Each target's log-probability, with its closing `</s>` and without a forced language code."""
        start, end, log_probs = self._start(prompt), self.tokenizer.eos_token_id, np.empty(len(source))
        budget = min(self.batch_tokens, _LOGITS_AT_ONCE // self.model.config.vocab_size)
        for batch in length_batches(np.maximum(source.lengths, target.lengths) + 2, budget):
            marked = Ragged.from_rows([[*start, *row, end] for row in target.take(batch)])
            tokens = upload(marked.padded(end), self.model.device)
            inputs = self._inputs(source.take(batch), prompt)
            logits = self.model(**inputs, decoder_input_ids=tokens[:, :-1], use_cache=False).logits.float()
            values = (logits.gather(2, tokens[:, 1:, None])[..., 0] - logits.logsumexp(2))[:, len(start) - 1 :]
            log_probs[batch] = values.cpu().double().cumsum(1).numpy()[np.arange(len(batch)), target.lengths[batch]]
        return log_probs

    def _start(self, prompt: Prompt) -> list[int]:
        start = self.model.generation_config.decoder_start_token_id if prompt.start is None else prompt.start
        return [start] if prompt.forced is None else [start, prompt.forced]

    def _inputs(self, source: Ragged, prompt: Prompt) -> dict[str, Tensor]:
        marked = Ragged.from_rows([[*prompt.opening, *row, *prompt.closing] for row in source])
        ids = marked.padded(self.tokenizer.pad_token_id)
        mask = (np.arange(ids.shape[1]) < marked.lengths[:, None]).astype(np.int64)
        return {"input_ids": upload(ids, self.model.device), "attention_mask": upload(mask, self.model.device)}
