"""The shape of a network, and the presets that `--arch` names."""

from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

Positive = Annotated[int, Meta(gt=0)]
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Dropout = Annotated[float, Meta(ge=0, lt=1)]
Switch = bool | Literal["auto"]

# What `embeddings` is short for: each setting's value in each family.
_FAMILIES = "shared", "xlm", "marian", "separate"
_IMPLIED = {
    "scale_embeddings": (True, False, True, True),
    "embedding_norm": (False, True, False, False),
    "sinusoidal_positions": (True, False, True, True),
    "share_embeddings": (True, False, True, False),
    "tie_output": (True, True, True, False),
    "source_bos": (False, True, False, False),
    "decoder_start": ("eos", "eos", "pad", "eos"),
}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A base for typed settings, in which a misspelt key is an error."""


class ModelConfig(Settings, frozen=True):
    kind: Literal["transformer", "lstm"] = "transformer"
    layers: Positive = 3  # in the encoder
    decoder_layers: Count = 0  # 0: as many as `layers`
    width: Positive = 128
    heads: Positive = 4
    feed_forward: Positive = 512
    activation: Literal["gelu", "relu", "silu"] = "gelu"  # as torch names them
    norm: Literal["pre", "post"] = "pre"
    norm_epsilon: Annotated[float, Meta(gt=0)] = 1e-5
    positions: Annotated[int, Meta(ge=16)] = 512
    embeddings: Literal["shared", "xlm", "marian", "separate"] = "shared"  # decides those of the next seven left "auto"
    scale_embeddings: Switch = "auto"  # by the square root of the width
    embedding_norm: Switch = "auto"  # a layer norm follows the embeddings
    sinusoidal_positions: Switch = "auto"  # position embeddings start as sinusoids, and not at random
    share_embeddings: Switch = "auto"  # the decoder uses the encoder's
    tie_output: Switch = "auto"  # the output layer is the decoder's token embeddings
    source_bos: Switch = "auto"  # `</s>` opens the source as well as closing it
    decoder_start: Literal["auto", "eos", "pad"] = "auto"  # the decoder's first input
    vectors: bool = False  # the encoder reads cross-lingual vectors
    dropout: Dropout = 0.1
    attention_dropout: Dropout = 0.0

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        if self.embeddings != "shared" and (self.embeddings == "separate") != (self.kind == "lstm"):
            raise ValueError(f"embeddings {self.embeddings} do not suit kind {self.kind}")
        if self.kind == "lstm" and self.width % 2:
            raise ValueError(f"width {self.width} is odd, and each direction of the encoder has half")
        if self.kind == "lstm" and self.decoder_layers not in (0, self.layers):
            raise ValueError("an LSTM's decoder starts from its encoder's states, so decoder_layers must equal layers")

    def filled(self) -> Self:
        """With nothing left "auto", as a network holds it.

        Saved settings stay unfilled, so that a change of `embeddings` or `layers` still carries the rest along.
        """
        family = _FAMILIES.index(self.embeddings)
        implied = {key: values[family] for key, values in _IMPLIED.items() if getattr(self, key) == "auto"}
        return msgspec.structs.replace(self, decoder_layers=self.decoder_layers or self.layers, **implied)


PRESETS = {
    "tiny": ModelConfig(),
    "small": ModelConfig(width=256, feed_forward=1024),
    "base": ModelConfig(layers=6, width=512, heads=8, feed_forward=2048),
    "xlm": ModelConfig(
        layers=6,
        width=1024,
        heads=8,
        feed_forward=4096,
        norm="post",
        norm_epsilon=1e-12,
        embeddings="xlm",
        attention_dropout=0.1,
    ),
    "lstm": ModelConfig(kind="lstm", layers=1, width=256, heads=1, dropout=0.2),
}
