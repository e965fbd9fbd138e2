"""One direction of a Transformer, as a model folder for CTranslate2."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
lazy from ctranslate2 import specs

from nmtkit.models.transformer import Embeddings, Stack, Transformer
from nmtkit.runtime.errors import InputError
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import END, MASK, PAD, UNKNOWN, Vocabulary

FILES = "model.bin", "config.json", "shared_vocabulary.json"
_ACTIVATIONS = {"gelu": "GELU", "relu": "RELU", "silu": "SWISH"}
_NEVER = -1e4  # a bias that no logit makes up for, and that float16 can hold


def export(model: Transformer, vocabulary: Vocabulary, direction: Direction, folder: Path) -> None:
    try:
        new_spec = specs.TransformerSpec.from_config
    except ImportError as error:
        raise InputError("This needs CTranslate2. Install it with: pip install 'nmtkit[ctranslate2]'") from error
    config = model.config
    spec = new_spec(
        (config.layers, config.decoder_layers),
        config.heads,
        pre_norm=config.norm == "pre",
        activation=getattr(specs.Activation, _ACTIVATIONS[config.activation]),
        layernorm_embedding=config.embedding_norm,
    )
    source, target = map(vocabulary.languages.index, direction)
    _embeddings(spec.encoder, spec.encoder.embeddings[0], model.embeddings, source)
    if model.vectors is not None:
        spec.encoder.embeddings[0].weight = _array(model.vectors.split(model.vocab_size)[source])
    _embeddings(spec.decoder, spec.decoder.embeddings, model.target_embeddings, target)
    _stack(spec.encoder, model.encoder)
    _stack(spec.decoder, model.decoder)
    spec.decoder.projection.weight = _array(model.output_table)
    spec.decoder.projection.bias = _array(model.output_bias).copy()
    spec.decoder.projection.bias[[PAD, UNKNOWN, MASK]] = _NEVER  # its search, unlike ours, would write them

    subwords = vocabulary.pieces(range(len(vocabulary)))
    spec.register_source_vocabulary(subwords)
    spec.register_target_vocabulary(subwords)
    spec.config.unk_token = subwords[UNKNOWN]
    spec.config.bos_token = spec.config.eos_token = subwords[END]
    spec.config.decoder_start_token = subwords[PAD if config.decoder_start == "pad" else END]
    spec.config.add_source_bos, spec.config.add_source_eos = config.source_bos, True
    spec.config.layer_norm_epsilon = config.norm_epsilon
    spec.validate()
    spec.optimize()  # stores a tied table once
    spec.save(str(folder))
    vocabulary.save(folder)


def _embeddings(side: Any, table: Any, ours: Embeddings, language: int) -> None:
    """CTranslate2 has no language vectors, so this side's is added to every position."""
    table.weight, side.scale_embeddings = _array(ours.tokens), ours.scale != 1
    side.position_encodings.encodings = _array(ours.positions + ours.languages[language])
    if isinstance(ours.norm, nn.LayerNorm):
        _norm(side.layernorm_embedding, ours.norm)


def _stack(side: Any, stack: Stack) -> None:
    ours: Any
    for layer, ours in zip(side.layer, stack.layers, strict=True):
        _sublayer(layer.self_attention, layer.self_attention.linear, ours.attention)
        if "cross_attention" in ours:
            _sublayer(layer.attention, layer.attention.linear, ours.cross_attention)
        _sublayer(layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], ours.feed_forward)
    if isinstance(stack.norm, nn.LayerNorm):
        _norm(side.layer_norm, stack.norm)


def _sublayer(spec: Any, linears: list[Any], ours: Any) -> None:
    """Both stack their projections alike: [QKV, out], [Q, KV, out] and [up, out]."""
    _norm(spec.layer_norm, ours.norm)
    own = [getattr(ours, name) for name in ("qkv", "q", "kv", "up", "out") if hasattr(ours, name)]
    for linear, layer in zip(linears, own, strict=True):
        linear.weight, linear.bias = _array(layer.weight), _array(layer.bias)


def _norm(spec: Any, ours: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = _array(ours.weight), _array(ours.bias)


def _array(weight: Tensor) -> np.ndarray:
    return weight.detach().numpy()
