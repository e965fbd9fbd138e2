"""Translate stdin with a model exported by `nmtkit convert`, at CTranslate2's fastest settings."""

import argparse
import os
import sys

sys.modules.update(torch=None, transformers=None)  # it would import them if it could, but only its converters use them
import ctranslate2  # noqa: E402
import sentencepiece  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("precision")
parser.add_argument("--beam", type=int, default=1)
parser.add_argument("--length", type=int, help="pieces to write for each sentence, and then one for its end")
parser.add_argument("--batch", type=int, default=256, help="sentences times beams")
options = parser.parse_args()

threads = len(os.sched_getaffinity(0))
pieces = sentencepiece.SentencePieceProcessor(f"{options.model}/vocabulary.model")
translator = ctranslate2.Translator(
    options.model, compute_type=options.precision, inter_threads=threads, intra_threads=1
)
sources = pieces.encode([line.strip() for line in sys.stdin], out_type=str)
results = translator.translate_batch(
    sources,
    beam_size=options.beam,
    max_batch_size=min(options.batch // options.beam, -(-len(sources) // threads)),
    max_decoding_length=options.length + 1 if options.length else 2 * max(map(len, sources)) + 10,
)
print(*pieces.decode([result.hypotheses[0] for result in results]), sep="\n")
