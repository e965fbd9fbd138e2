"""Each method as a list of objectives with schedules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nmtkit.decoding.batched import Search
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.text.vocabulary import SPECIALS, Vocabulary
from nmtkit.training.data.augmentation import Respelling, Respelt, SubwordDropout, Typos
from nmtkit.training.data.noise import WordNoise
from nmtkit.training.data.samplers import Alternating, BatchSampler, Masking, Mixed, Schedule
from nmtkit.training.data.texts import Texts
from nmtkit.training.loop.run import Progress
from nmtkit.training.objectives.base import BackTranslation, CausalLM, Denoising, Objective, Translation
from nmtkit.training.objectives.generation import Generator
from nmtkit.training.objectives.masked_lm import Maskable, TranslationLM, Windows
from nmtkit.training.objectives.round_trip import RoundTrip
from nmtkit.training.optim.schedule import along
from nmtkit.training.settings.config import Config


@dataclass
class Method:
    config: Config
    texts: Texts
    model: Network
    vocabulary: Vocabulary
    progress: Progress
    lexicon: Lexicon | None = None
    language_model: EncoderDecoder | None = None
    workers: Workers = ALONE

    def feed(self) -> BatchSampler:
        config, texts, pieces = self.config, self.texts, len(self.vocabulary)
        if config.method in ("mlm", "tlm"):
            masked: list[Maskable] = [Windows(x.text, n, pieces, config.masking) for n, x in enumerate(texts.mono)]
            masked += [TranslationLM(texts.pairs, pieces, config.masking)] if texts.pairs else []
            return Masking(masked, config.masking.windows)
        schedules = _shares(config) if config.batch.mixed else _weights(config)
        scheduled = [(objective, schedules[type(objective)]) for objective in self._objectives()]
        feed: Mixed | Alternating = Alternating(scheduled, config.batch.sentences, config.batch.tokens)
        if config.batch.mixed:
            feed = Mixed(scheduled, config.batch.sentences, config.batch.tokens, config.model.kind == "lstm")
        respellings: list[Respelling] = [Typos(self.vocabulary, config.noise.typos)] if config.noise.typos else []
        respellings += [SubwordDropout(self.vocabulary, config.noise.split)] if config.noise.split else []
        return Respelt(feed, respellings)

    def _objectives(self) -> Iterator[Objective]:
        config, mono, pairs = self.config, list(enumerate(self.texts.mono)), self.texts.pairs
        words, back = [self._words(n) for n, _ in mono], config.back_translation
        if config.method == "clm":
            yield from (CausalLM(text, n) for n, text in mono)
        if config.denoises:
            yield from (Denoising(text, n, config.noise, words[n], config.denoising.replace) for n, text in mono)
        for n, text in enumerate(pairs):
            if config.to in ("", self.vocabulary.languages[n]):
                yield Translation(text, n, pairs[1 - n])
        for n, text in mono if config.back_translates else ():
            own = np.union1d(np.arange(SPECIALS), self.texts.pieces_seen(1 - n)) if back.own_pieces else None
            noise = config.noise if back.noise else None
            yield BackTranslation(text, n, self._generator(1, own), words[n], partial(_word_share, config), noise)
        for n, text in mono if config.method == "round-trip" else ():
            assert self.language_model
            generator = self._generator(config.round_trip.candidates, None)
            yield RoundTrip(text, n, generator, self.language_model, config.round_trip, self.progress)

    def _generator(self, candidates: int, pieces: np.ndarray | None) -> Generator:
        assert isinstance(self.model, EncoderDecoder)
        search = Search(candidates, candidates, limit=self.config.back_translation.limit)
        return Generator(self.model, search, self.workers, pieces)

    def _words(self, language: int) -> WordNoise | None:
        if not self.lexicon:
            return None
        return WordNoise.of(self.lexicon, self.vocabulary, self.texts.mono, language, self.config)


def _word_share(config: Config, step: int) -> float:
    """Some sources stay word by word after the warm start, or the model would drift from what the lexicon has right."""
    start, (first, last) = config.warm_start_steps, config.back_translation.word_share
    return 0.0 if not start else 1.0 if step < start else along(((start, first), (config.steps, last)), step)


def _shares(config: Config) -> dict[type[Objective], Schedule]:
    """Of each batch, over steps."""
    if config.method == "round-trip":
        return {
            Translation: lambda step: 1.0 if step < config.warm_start_steps else config.pair_share,
            RoundTrip: lambda step: 0.0 if step < config.warm_start_steps else 1 - config.pair_share,
        }
    if not config.back_translates:
        return dict.fromkeys((Translation, Denoising, CausalLM), lambda _: 1.0)
    pairs = config.pair_share if config.method == "joint" else 0.0

    def denoising(step: int) -> float:
        return min(along(config.denoising.share, step / config.steps), 1 - pairs)

    return {
        Translation: lambda _: pairs,
        Denoising: denoising,
        BackTranslation: lambda step: 1 - pairs - denoising(step),
    }


def _weights(config: Config) -> dict[type[Objective], Schedule]:
    """Of each turn, over iterations."""
    weights: dict[type[Objective], Schedule] = {
        # In the warm start an iteration is the two turns of translation.
        RoundTrip: lambda iteration: float(2 * iteration >= config.warm_start_steps),
        Denoising: lambda iteration: along(config.denoising.weight, iteration) if config.back_translates else 1.0,
    }
    return weights | dict.fromkeys((Translation, BackTranslation, CausalLM), lambda _: 1.0)
