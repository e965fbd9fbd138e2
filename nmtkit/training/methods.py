"""The table of methods. Each is a list of objectives, and the defaults that are its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from nmtkit.text.languages import Direction
from nmtkit.training.data.augmentation import Augmentation, Augmented, SubwordDropout, Typos
from nmtkit.training.data.batches import Batch
from nmtkit.training.data.samplers import Alternating, BatchSampler, Mixed, RoundRobin
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.back_translation import BackTranslation
from nmtkit.training.objectives.base import Objective, Setup
from nmtkit.training.objectives.denoising import Denoising, FadingDenoising
from nmtkit.training.objectives.language_modelling import CausalLM, MaskedLM, TranslationLM
from nmtkit.training.objectives.round_trip import RoundTrip
from nmtkit.training.objectives.translation import Translation, WordTranslation
from nmtkit.training.settings.config import Config, Tree


@dataclass(frozen=True)
class Method:
    objectives: tuple[type[Objective[Any]], ...]
    learns: Literal["translation", "causal LM", "masked LM"] = "translation"
    passes: int = 10  # over its text, in a run of the default length
    settings: Tree = field(default_factory=dict)  # that make it what it is
    tuned: Callable[[Config, float, bool], Tree] = (
        lambda config, passes, fine_tunes: {}
    )  # its part of the default recipe
    rewards: bool = False  # its examples come four to a sentence, need a language model, and have no unknown word

    @property
    def translates(self) -> bool:
        return self.learns == "translation"

    @property
    def masks(self) -> bool:
        return self.learns == "masked LM"

    def reads(self, kind: str) -> bool:
        return any(objective.reads == kind for objective in self.objectives)

    def warm_start(self, config: Config) -> int:
        return max(objective.warm_start(config) for objective in self.objectives)

    def needs_lexicon(self, config: Config) -> bool:
        return any(objective.needs_lexicon(config) for objective in self.objectives)

    def uses(self, texts: Texts) -> Iterator[tuple[type[Objective[Any]], Direction, Dataset]]:
        for objective in self.objectives:
            for direction, text in sorted(objective.texts(texts).items(), key=lambda item: item[0][::-1]):
                yield objective, direction, text

    def directions(self, texts: Texts) -> tuple[Direction, ...]:
        """Those that the model is for."""
        trained = {direction for objective, direction, _ in self.uses(texts) if objective.reads != "word list"}
        return tuple(sorted(x for x in trained if self.translates and x[1] in texts.targets))

    def sampler(self, setup: Setup) -> BatchSampler[Batch]:
        config, noise = setup.config, setup.config.noise
        objectives = [objective(setup, direction, text) for objective, direction, text in self.uses(setup.texts)]
        if self.masks:
            return RoundRobin(objectives, config.masking.windows)
        augmentations: list[Augmentation] = [Typos(setup.vocabulary, noise.typos)] if noise.typos else []
        augmentations += [SubwordDropout(setup.vocabulary, noise.split)] if noise.split else []
        if config.batch.mixed:
            return Augmented(Mixed(objectives, config.batch, config.model.kind == "lstm"), augmentations)
        return Augmented(Alternating(objectives, config.batch), augmentations)


def _supervised(config: Config, passes: float, fine_tunes: bool) -> Tree:
    # With nothing to generate, preparing more updates at once would only make batches less varied.
    ahead = {} if config.model.kind == "lstm" else {"batch": {"ahead": 8}}
    return ahead | ({"model": {"dropout": 0.3}} if passes > 40 else {})  # little text seen many times


def _back_translating(config: Config, passes: float, fine_tunes: bool) -> Tree:
    if config.model.kind == "lstm" or fine_tunes:
        return {}
    warm_start = round(min(0.4, max(0.2, 600 / config.steps)), 2)
    return {
        "noise": {"split": 0.1, "drop": 0.04, "mask": 0.04},
        "back_translation": {"warm_start": warm_start, "word_share": (0.75, 0.0)},
    }


_SWAPS = {"noise": {"shuffle": 0.0, "swaps": 0.5, "drop": 0.0, "mask": 0.0}}
METHODS = {
    "supervised": Method((Translation, WordTranslation), tuned=_supervised),
    "unsupervised": Method((FadingDenoising, BackTranslation, WordTranslation), tuned=_back_translating),
    "joint": Method(
        (FadingDenoising, Translation, BackTranslation, WordTranslation), passes=15, tuned=_back_translating
    ),
    "denoise": Method((Denoising, WordTranslation), settings=_SWAPS),
    "round-trip": Method((Translation, RoundTrip, WordTranslation), passes=3, rewards=True),
    "clm": Method((CausalLM,), "causal LM"),
    "mlm": Method((MaskedLM,), "masked LM", passes=20),
    "tlm": Method((MaskedLM, TranslationLM), "masked LM", passes=20),
}
