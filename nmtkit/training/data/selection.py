"""Choosing, from a data folder, the text that a method reads and the languages that it links."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from nmtkit.corpus.folder import DataFolder
from nmtkit.ragged import Ragged
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables.parallel import Pair
from nmtkit.text.vocabulary import UNKNOWN
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.methods import METHODS, Method
from nmtkit.training.settings.config import Config

_FEW_LANGUAGES = 4  # up to this many, one without pairs is linked with all others


def select(data: DataFolder, config: Config) -> Texts:
    method, targets = METHODS[config.method], tuple(config.to.split(",")) if config.to else data.languages
    if config.pairs and not method.reads("pairs"):
        raise UsageError(f"--pairs has no meaning for {config.method} training. Use --method joint, or leave it out.")
    pairs = [pair for pair in data.pairs if set(pair) & set(targets)] if method.reads("pairs") else []
    _require_text(data, config, method, pairs)
    parallel = {}
    for a, b in pairs:
        name = data.name("train", (a, b))
        sides = [data.tokens(name, x, min(config.pairs, data.size(name))) for x in (a, b)]
        both = _short(sides[0], config) & _short(sides[1], config)
        parallel[b, a], parallel[a, b] = (Dataset.of(side, both) for side in sides)
    mono = {}
    for language in data.monolingual if method.translates else data.languages:
        if method.reads("mono"):
            name = data.main_text(language)
            text = data.tokens(
                name, language, 0 if language in data.monolingual else min(config.pairs, data.size(name))
            )
            # A round trip could never bring an unknown word back.
            known = _known(text) if method.rewards and data.vocabulary.settings.segmenter == "words" else True
            mono[language] = Dataset.of(text, None if method.masks else _short(text, config) & known)
    texts = Texts(data.languages, targets, mono, parallel)
    if not all(map(len, texts.datasets)):
        unknown = " or an unknown word" if method.rewards else ""
        raise InputError(
            f"Every sentence of some text has more than {config.batch.longest} subwords{unknown}. "
            "Raise the limit with --set batch.longest=N."
        )
    return _with_links(texts, data) if mono and method.translates else texts


def _require_text(data: DataFolder, config: Config, method: Method, pairs: list[Pair]) -> None:
    if method.reads("pairs") and not pairs and not (config.to and method.reads("mono")):
        where = f" in {config.to}" if config.to else ""
        raise InputError(
            f"{data.path} has no parallel text{where}. Use --method unsupervised, or preprocess with --train."
        )
    data.require_pairs(config.pairs, pairs)
    if method.translates and method.reads("mono") and len(data.monolingual) < (1 if pairs else 2):
        data.require_monolingual(data.languages, f"--method {config.method}")


def _short(text: Ragged, config: Config) -> np.ndarray:
    return np.diff(text.offsets) <= config.batch.longest


def _known(text: Ragged) -> np.ndarray:
    known = np.ones(len(text), bool)
    known[np.searchsorted(text.offsets, np.flatnonzero(text.values == UNKNOWN), side="right") - 1] = False
    return known


def _with_links(texts: Texts, data: DataFolder) -> Texts:
    """Monolingual text serves each direction into its language that has pairs.

    A language without pairs is linked to others both ways, since each way makes the sources of the other. There a side
    of some pairs may stand in for monolingual text.
    """
    unaligned = {(a, b): texts.mono[b] for a, b in texts.parallel if b in texts.mono and b in texts.targets}
    for language in texts.mono.keys() - {target for _, target in texts.parallel}:
        for other in _partners(language, texts, data):
            if {language, other} & set(texts.targets):
                unaligned |= {(a, b): texts.in_language(b)[0] for a, b in permutations((language, other))}
    used = {target for _, target in unaligned}
    return replace(texts, mono={x: text for x, text in texts.mono.items() if x in used}, unaligned=unaligned)


def _partners(language: str, texts: Texts, data: DataFolder) -> list[str]:
    """Among many languages: those that it is validated against, and the one whose subwords are most like its own."""
    others = [other for other in texts.languages if other != language and texts.in_language(other)]
    if len(others) < _FEW_LANGUAGES:
        return others
    counts = {x: texts.counts(x, len(data.vocabulary)) for x in (language, *others)}
    nearest = max(others, key=lambda x: np.sqrt(counts[x] / counts[x].sum() * counts[language]).sum())
    return [x for x in others if x == nearest or tuple(sorted((x, language))) in data.valid_pairs]
