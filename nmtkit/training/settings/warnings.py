"""What can be known to spoil a run before its first update."""

from collections.abc import Iterator

from nmtkit.runtime.progress import counted
from nmtkit.text.vocabulary import UNKNOWN
from nmtkit.training.data.texts import Texts
from nmtkit.training.methods import METHODS
from nmtkit.training.settings.config import Config

_SHORTEST_WARM_START = 400  # updates
_MOST_UNKNOWN = 0.2  # of a language's tokens


def before_training(config: Config, texts: Texts, vocabulary_size: int) -> Iterator[str]:
    method = METHODS[config.method]
    if method.needs_lexicon(config) and 0 < method.warm_start(config) < _SHORTEST_WARM_START:
        enough = round(_SHORTEST_WARM_START / config.back_translation.warm_start)
        yield (
            f"the warm start has only {counted(method.warm_start(config), 'update')}, and on real text it needs "
            f"{_SHORTEST_WARM_START}. For more than a trial, use --steps {enough} or more."
        )
    if config.optimizer.warmup > config.steps:
        yield (
            f"the run ends before its {config.optimizer.warmup:,} updates of warm-up do, so it never reaches its "
            "learning rate. Raise --steps, or lower --set optimizer.warmup."
        )
    for language in texts.languages:
        counts = texts.counts(language, vocabulary_size)
        if (share := counts[UNKNOWN] / max(counts.sum(), 1)) > _MOST_UNKNOWN:
            yield (
                f"{share:.0%} of the {language} tokens are unknown to the vocabulary, so the model can neither read "
                "nor write them. Preprocess with a larger --vocab-size, or with subwords of this text's own."
            )
