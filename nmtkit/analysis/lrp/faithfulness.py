"""Whether the source subwords that a map ranks highest are those that the prediction depends on."""

import numpy as np
import torch

from nmtkit.analysis.lrp.maps import Map
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import upload
from nmtkit.text.vocabulary import END, MASK

MASKED_SHARE = 0.2
_TOKENS_AT_ONCE = 4096


@torch.inference_mode()
def falls(
    model: EncoderDecoder, found: Map, target: np.ndarray, languages: tuple[int, int], seed: int
) -> tuple[float, float]:
    """How far each step's predicted subword falls in log-probability, on average, when a fifth of the source is masked.

    The first figure masks the subwords most relevant to that step, and the second random ones.
    """
    words = found.source_ids != END
    source, relevance = found.source_ids[words], found.source[:, words]
    steps, count = np.arange(len(relevance)), max(1, round(MASKED_SHARE * len(source)))

    def log_probs(sources: np.ndarray) -> np.ndarray:
        """Of step t's prediction, given source t."""
        values = []
        for some in np.array_split(
            steps, min(len(steps), -(-len(steps) * (len(source) + len(steps)) // _TOKENS_AT_ONCE))
        ):
            memory = model.encode_sentences(Ragged.from_rows(sources[some].tolist()), languages[0])
            tokens, states = model.decode_sentences(
                memory, Ragged.from_rows([target[:t].tolist() for t in some]), languages[1]
            )
            last, labels = (upload(x, model.device) for x in (tokens.text.offsets[1:] - 1, found.predicted[some]))
            values.append(model.label_log_probs(states[last], labels, languages[1]))
        return torch.cat(values).cpu().numpy()

    def fall(ranking: np.ndarray) -> float:
        masked = np.tile(source, (len(steps), 1))
        masked[steps[:, None], np.argsort(-ranking, axis=1, kind="stable")[:, :count]] = MASK
        return float((intact - log_probs(masked)).mean())

    memory = model.encode_sentences(Ragged.from_rows([source.tolist()]), languages[0])
    _, states = model.decode_sentences(memory, Ragged.from_rows([target.tolist()]), languages[1])
    intact = (
        model.label_log_probs(states[: len(steps)], upload(found.predicted, model.device), languages[1]).cpu().numpy()
    )
    return fall(relevance), fall(np.random.default_rng(seed).random(relevance.shape))
