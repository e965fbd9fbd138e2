"""Each method as a list of objectives with schedules."""

from itertools import permutations

import numpy as np

from nmtkit.decoding.batched import Search
from nmtkit.lexicon.lexicon import Lexicon, WordByWord
from nmtkit.models.transformer import LanguageModel, Transformer
from nmtkit.text.vocabulary import SPECIALS, Vocabulary
from nmtkit.training.config import Config
from nmtkit.training.feeds import Feed, Mixed, Schedule, Turns, Windows
from nmtkit.training.noise import WordNoise
from nmtkit.training.objectives import BackTranslation, Denoising, MaskedLanguage, Objective, Translation
from nmtkit.training.schedule import along
from nmtkit.training.texts import Texts


def feed(config: Config, texts: Texts, model: LanguageModel, vocabulary: Vocabulary, lexicon: Lexicon | None) -> Feed:
    if not isinstance(model, Transformer):
        return Windows([MaskedLanguage(text, n, len(vocabulary), config.masking) for n, text in enumerate(texts.mono)])
    back = config.back_translation
    words = [
        WordNoise(vocabulary, WordByWord(lexicon, (a, b), back.temperature), config.noise) if lexicon else None
        for a, b in permutations(vocabulary.languages)
    ]
    search = Search(beam=1, limit=back.limit)

    def allowed(language: int) -> np.ndarray | None:
        return np.union1d(np.arange(SPECIALS), texts.pieces_seen(language)) if back.own_pieces else None

    mono = list(enumerate(texts.mono))
    objectives: list[Objective] = [
        *(Denoising(text, n, config.noise, words[n], config.denoising.replace) for n, text in mono),
        *(Translation(text, n, texts.pairs[1 - n]) for n, text in enumerate(texts.pairs)),
        *(
            BackTranslation(text, n, model, search, allowed(1 - n), words[n], config.warm_start_steps)
            for n, text in mono
        ),
    ]
    schedules = _shares(config) if config.batch.mixed else _weights(config)
    scheduled = [(objective, schedules[type(objective)]) for objective in objectives]
    return Mixed(scheduled, config.batch.sentences) if config.batch.mixed else Turns(scheduled, config.batch.tokens)


def _shares(config: Config) -> dict[type[Objective], Schedule]:
    pairs = {"supervised": 1.0, "joint": config.pair_share}.get(config.method, 0.0)

    def denoising(step: int) -> float:
        return min(along(config.denoising.share, step / config.steps), 1 - pairs)

    return {
        Translation: lambda _: pairs,
        Denoising: denoising,
        BackTranslation: lambda step: 1 - pairs - denoising(step),
    }


def _weights(config: Config) -> dict[type[Objective], Schedule]:
    return {
        Translation: lambda _: 1.0,
        Denoising: lambda iteration: along(config.denoising.weight, iteration),
        BackTranslation: lambda _: 1.0,
    }
