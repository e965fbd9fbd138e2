"""Pretrained encoders, from transformers or from `pretrain-lm`, run only as far as the layer that is wanted."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from nmtkit.models import checkpoint, hub, linear
from nmtkit.ragged import Ragged, length_batches
from nmtkit.runtime.device import ByDevice, Compute, upload
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text import languages, vocabulary
from nmtkit.text.words import composed

DEFAULT = "google-bert/bert-base-multilingual-cased"
_BATCH_TOKENS = ByDevice(cpu=1024, accelerator=32_768)
# mBERT has none of these signs, and would read most French sentences as holding an unknown word.
_TO_ASCII = str.maketrans(dict(zip("‘’‚“”„–—…", [*"'''\"\"\"--", "..."], strict=True)))


class Encoder(Protocol):
    signature: str
    reads_language: bool  # whether the same tokens get other vectors in another language
    width: int
    window: int  # the most tokens that it reads at once
    device: torch.device

    def tokenize(self, lines: Sequence[str], language: str) -> Ragged: ...

    def states(self, windows: Ragged, language: str) -> Tensor:
        """A vector for each token, in order, without those of special tokens and padding."""


def load(name: str, layer: int | None, compute: Compute) -> Encoder:
    path = Path(name)
    if (path / checkpoint.CHECKPOINTS).is_dir() or (path / vocabulary.MODEL_FILE).exists():
        return _Own(path, layer, compute)
    return _Pretrained(name, layer, compute)


@torch.inference_mode()
def token_vectors(encoder: Encoder, text: Ragged, language: str) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of places in `text.values` with their vectors. A row over the encoder's limit is read in even windows."""
    size = -(-text.lengths // np.maximum(1, -(-text.lengths // encoder.window)))
    starts = np.flatnonzero(text.positions % size[text.rows] == 0)
    windows = Ragged(np.arange(len(text.values)), np.append(starts, len(text.values)))
    for batch in length_batches(windows.lengths + 2, _BATCH_TOKENS.on(encoder.device)):
        places = windows.take(batch)
        states = encoder.states(places.with_values(text.values[places.values]), language)
        yield upload(places.values, encoder.device), states.float()


def plain(lines: Sequence[str]) -> list[str]:
    return [composed(line).translate(_TO_ASCII).strip() for line in lines]


def _chosen_layer(layer: int | None, layers: int, name: object) -> int:
    """By default two thirds of the way up, where languages are most alike: layer 8 of mBERT's 12."""
    if layer is not None and not 0 <= layer <= layers:
        raise UsageError(f"{name} has {layers} layers, so --layer must be between 0 and {layers}.")
    return round(2 * layers / 3) if layer is None else layer


class _Own:
    reads_language = True

    def __init__(self, path: Path, layer: int | None, compute: Compute) -> None:
        (found,) = checkpoint.find(path)
        self._path, self._vocabulary, self._model = path, found.vocabulary(), found.model(compute)
        config = found.metadata.model
        if found.metadata.is_causal:
            raise InputError(f"{path} is a left-to-right model and has no encoder. Use one from --objective mlm.")
        layer = _chosen_layer(layer, config.layers, path)
        self._model.keep_encoder_layers(layer)
        self.signature = f"encoder:{found.metadata.run}@{found.metadata.weights[:12]}|layer:{layer}"
        self.width, self.window, self.device = config.width, max(1, found.metadata.longest), compute.device

    def tokenize(self, lines: Sequence[str], language: str) -> Ragged:
        if language == languages.UNKNOWN:
            raise UsageError(f"{self._path} needs to know each text's language. Name them with --from and --to.")
        return self._vocabulary.encode(
            plain(lines), languages.require(language, self._vocabulary.languages, str(self._path))
        )

    def states(self, windows: Ragged, language: str) -> Tensor:
        encoded = self._model.encode_sentences(
            windows, self._vocabulary.languages.index(self._vocabulary.own_code(language))
        )
        return encoded.states[upload(np.flatnonzero(encoded.source.text.values != vocabulary.END), self.device)]


class _Reached(Exception):
    """Carries a layer's input out of the network, so that the rest never runs."""


class _Pretrained:
    reads_language = False

    def __init__(self, name: str, layer: int | None, compute: Compute) -> None:
        try:
            model, self._tokenizer = hub.model("AutoModel", Path(name), compute.dtype), hub.tokenizer(Path(name))
        except InputError as error:
            raise InputError(
                f"{error} --encoder FOLDER takes a transformers model, or a run of `nmtkit pretrain-lm`."
            ) from error
        config = model.config
        self._model = model.get_encoder() if config.is_encoder_decoder else model
        layer = _chosen_layer(layer, config.num_hidden_layers, name)
        if layer < config.num_hidden_layers:
            stacks = (module for module in self._model.modules() if isinstance(module, nn.ModuleList))
            next(s for s in stacks if len(s) == config.num_hidden_layers)[layer].register_forward_pre_hook(
                _stop, with_kwargs=True
            )
        self._model.to(compute.device)
        linear.adopt(self._model)
        marked = self._tokenizer("a", return_special_tokens_mask=True)
        first, last = marked["special_tokens_mask"].index(0), marked["special_tokens_mask"][::-1].index(0)
        self._opening, self._closing = (
            marked["input_ids"][:first],
            marked["input_ids"][len(marked["input_ids"]) - last :],
        )
        # Some models keep two positions for padding.
        positions = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 514) - 2, 512)
        self.signature = f"encoder:{name}|layer:{layer}"
        self.width, self.window, self.device = config.hidden_size, positions - first - last, compute.device

    def tokenize(self, lines: Sequence[str], language: str) -> Ragged:
        return Ragged.from_rows(self._tokenizer(plain(lines), add_special_tokens=False)["input_ids"] if lines else [])

    def states(self, windows: Ragged, language: str) -> Tensor:
        marked = Ragged.from_rows([[*self._opening, *row, *self._closing] for row in windows])
        ids = upload(marked.padded(self._tokenizer.pad_token_id or 0), self.device)
        visible = upload(np.arange(ids.shape[1]) < marked.lengths[:, None], self.device)
        try:
            states = self._model(input_ids=ids, attention_mask=visible.long()).last_hidden_state
        except _Reached as reached:
            (states,) = reached.args
        return states[upload(windows.rows, self.device), upload(windows.positions + len(self._opening), self.device)]


def _stop(layer: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
    raise _Reached(arguments[0] if arguments else named["hidden_states"])
