"""For a DATA folder and an ARCH, write OUT/nmtkit and OUT/transformers, with random weights that never end a line."""

import sys
from pathlib import Path

import torch
import transformers

from nmtkit.corpus.folder import DataFolder
from nmtkit.models import checkpoint
from nmtkit.models.config import PRESETS
from nmtkit.text.vocabulary import END, PAD

NEVER = -1e4
data, arch, out = sys.argv[1:]
vocabulary, shape = DataFolder(Path(data)).vocabulary, PRESETS[arch]
torch.manual_seed(0)

metadata = checkpoint.Metadata(
    "untrained", 0, shape, (vocabulary.languages, vocabulary.languages[::-1]), 254, vocabulary.fingerprint
)
weights = checkpoint.network(metadata, vocabulary).state_dict()
weights["output_bias"][END] = NEVER
Path(out).mkdir()
checkpoint.save(Path(out, "nmtkit"), metadata, weights, vocabulary)

stack = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
config = transformers.MarianConfig(
    vocab_size=len(vocabulary), d_model=shape.width, pad_token_id=PAD, eos_token_id=END, decoder_start_token_id=END,
    forced_eos_token_id=END, **{f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack},
)  # fmt: skip
peer = transformers.MarianMTModel(config)
peer.final_logits_bias[0, END] = NEVER
peer.save_pretrained(Path(out, "transformers"))
vocabulary.save(Path(out, "transformers"))
