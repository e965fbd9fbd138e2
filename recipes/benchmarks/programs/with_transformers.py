"""Translate stdin, whose lines have one length in pieces, with transformers' `generate`."""

import argparse
import sys

import sentencepiece
import torch
import transformers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("precision")
parser.add_argument("--beam", type=int, default=1)
parser.add_argument("--length", type=int, required=True, help="pieces to write, and then one for the end")
options = parser.parse_args()

pieces = sentencepiece.SentencePieceProcessor(f"{options.model}/vocabulary.model")
model = transformers.MarianMTModel.from_pretrained(options.model, dtype=getattr(torch, options.precision))
sources = torch.tensor(pieces.encode([line.strip() for line in sys.stdin], add_eos=True))
for batch in sources.split(1024 if options.beam == 1 else 128):  # the fastest of the sizes tried
    written = model.generate(batch, num_beams=options.beam, max_new_tokens=options.length + 1)
    print(*pieces.decode(written.tolist()), sep="\n")
