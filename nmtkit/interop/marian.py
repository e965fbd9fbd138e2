"""Reading a Marian (OPUS-MT) model in its Hugging Face form."""

from pathlib import Path
from typing import Any

import msgspec
import torch

from nmtkit.interop import importing, prompts
from nmtkit.interop.importing import Donor, Loaded, Weights
from nmtkit.interop.pretrained import LONGEST
from nmtkit.models import hub
from nmtkit.models.checkpoint import Metadata
from nmtkit.models.config import ModelConfig
from nmtkit.text.marian import Stored
from nmtkit.text.vocabulary import TextSettings, Vocabulary

_ACTIVATIONS: dict[str, Any] = {"gelu": "gelu", "relu": "relu", "silu": "silu", "swish": "silu"}
_NEVER = -100.0  # the logit of `<mask>`, which Marian lacks


def read(path: Path, config: Any, source_lang: str | None, target_lang: str | None) -> Loaded:
    tokenizer = hub.tokenizer(path)
    shape = _shape(path, config, tokenizer)
    steering = prompts.marian(tokenizer, str(path))
    source, target = steering.direction(source_lang, target_lang)
    opening = steering.require((source, target)).opening
    added = (number for subword, number in tokenizer.get_added_vocab().items() if subword not in tokenizer.encoder)
    if any(number < config.vocab_size for number in added):
        raise importing.unsupported(path, "tokens added to its SentencePiece vocabulary")
    if max(tokenizer.encoder.values()) >= config.vocab_size:
        raise importing.misfit(path)
    named = {number: subword for subword, number in tokenizer.encoder.items()}
    known = [*(named.get(number, f"<unused{number}>") for number in range(config.vocab_size)), "<mask>"]
    specials = tokenizer.pad_token_id, tokenizer.unk_token_id, len(known) - 1, tokenizer.eos_token_id
    order = importing.renumbering(len(known), specials)
    stored = Stored(
        [known[number] for number in order],
        {source: tokenizer.spm_source.serialized_model_proto(), target: tokenizer.spm_target.serialized_model_proto()},
        {source: [order.index(number) for number in opening]},
    )
    settings = TextSettings(tuple(sorted((source, target))), segmenter="marian")
    vocabulary = Vocabulary(msgspec.msgpack.encode(stored), settings)
    model = hub.model("MarianMTModel", path, torch.float32)
    if model.generation_config.decoder_start_token_id != tokenizer.pad_token_id:
        raise importing.unsupported(path, "a decoder that does not start from <pad>")
    weights = _weights(Donor(model.state_dict(), path), shape, order)
    metadata = Metadata(path.resolve().name, 0, shape, ((source, target),), LONGEST, vocabulary.fingerprint)
    return importing.assembled(metadata, weights, vocabulary, path)


def _shape(path: Path, config: Any, tokenizer: Any) -> ModelConfig:
    encoder, decoder = (
        [getattr(config, f"{side}_{size}") for size in ("attention_heads", "ffn_dim")]
        for side in ("encoder", "decoder")
    )
    for problem, found in {
        "layers of different sizes in its two stacks": encoder != decoder,
        "embeddings for each side": not config.share_encoder_decoder_embeddings,
        "a vocabulary for each side": tokenizer.separate_vocabs and tokenizer.target_encoder != tokenizer.encoder,
        f"the activation {config.activation_function}": config.activation_function not in _ACTIVATIONS,
    }.items():
        if found:
            raise importing.unsupported(path, problem)
    return ModelConfig(
        layers=config.encoder_layers,
        decoder_layers=0 if config.decoder_layers == config.encoder_layers else config.decoder_layers,
        width=config.d_model,
        heads=config.encoder_attention_heads,
        feed_forward=config.encoder_ffn_dim,
        activation=_ACTIVATIONS[config.activation_function],
        norm="post",
        positions=config.max_position_embeddings,
        embeddings="marian",
        scale_embeddings="auto" if config.scale_embedding else False,
        dropout=config.dropout,
        attention_dropout=config.attention_dropout,
    )


def _weights(donor: Donor, shape: ModelConfig, order: list[int]) -> Weights:
    table, positions = donor.take("model.shared.weight"), donor.take("model.encoder.embed_positions.weight")
    for name in ("model.encoder.embed_tokens", "model.decoder.embed_tokens", "lm_head"):
        donor.require_tied(f"{name}.weight", table)
    donor.require_tied("model.decoder.embed_positions.weight", positions)
    weights = {
        "embeddings.tokens": torch.cat([table, torch.zeros(1, shape.width)])[order],
        "embeddings.positions": positions,
        "embeddings.languages": torch.zeros(2, shape.width),
        "output_bias": torch.cat([donor.take("final_logits_bias")[0], torch.tensor([_NEVER])])[order],
    }
    for stack, depth in ("encoder", shape.layers), ("decoder", shape.filled().decoder_layers):
        names = {
            "attention.qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
            "attention.out": ["self_attn.out_proj"],
            "attention.norm": ["self_attn_layer_norm"],
            "feed_forward.up": ["fc1"],
            "feed_forward.out": ["fc2"],
            "feed_forward.norm": ["final_layer_norm"],
        }
        if stack == "decoder":
            names |= {
                "cross_attention.q": ["encoder_attn.q_proj"],
                "cross_attention.kv": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
                "cross_attention.out": ["encoder_attn.out_proj"],
                "cross_attention.norm": ["encoder_attn_layer_norm"],
            }
        for layer in (f"{stack}.layers.{number}" for number in range(depth)):
            weights |= donor.layers({f"{layer}.{x}": [f"model.{layer}.{y}" for y in ys] for x, ys in names.items()})
    donor.require_nothing_left()
    return weights
