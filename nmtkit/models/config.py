"""The shape of a network, and the presets that `--arch` names."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Positive = Annotated[int, Meta(gt=0)]
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Dropout = Annotated[float, Meta(ge=0, lt=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A base for typed settings, in which a misspelt key is an error."""


class ModelConfig(Settings, frozen=True):
    kind: Literal["transformer", "lstm"] = "transformer"
    layers: Positive = 3  # in each stack
    width: Positive = 128
    heads: Positive = 4
    feed_forward: Positive = 512
    activation: Literal["gelu", "relu", "silu"] = "gelu"  # as torch names them
    norm: Literal["pre", "post"] = "pre"
    norm_epsilon: Annotated[float, Meta(gt=0)] = 1e-5
    positions: Annotated[int, Meta(ge=16)] = 512
    # "xlm": unscaled embeddings under a layer norm, a set for each stack, and `</s>` before the source too
    # "marian": as "shared", but the decoder starts from `<pad>`
    # "separate": for an LSTM, a table for the encoder and two for each decoder
    embeddings: Literal["shared", "xlm", "marian", "separate"] = "shared"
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
