"""Learn a BPE vocabulary of SIZE pieces from some FILES, and encode them."""

import os
import sys
from pathlib import Path

import sentencepiece

size, *files = sys.argv[1:]
threads = len(os.sched_getaffinity(0))
sentencepiece.SentencePieceTrainer.train(
    input=files, model_prefix="pieces", model_type="bpe", vocab_size=size, byte_fallback=True, hard_vocab_limit=False,
    num_threads=threads, minloglevel=2,
)  # fmt: skip
pieces = sentencepiece.SentencePieceProcessor("pieces.model", num_threads=threads)
for name in files:
    pieces.encode(Path(name).read_text(encoding="utf-8").split("\n"))
