"""Supervised training beside Eole, and a whole unsupervised run."""

import json
import random
import statistics
from collections.abc import Iterator
from dataclasses import replace

from materials import Materials
from timing import Command, Row

from nmtkit.models.config import PRESETS

SENTENCES = 128  # in a batch
UPDATES = {"tiny": 96, "small": 48}
UNSUPERVISED_UPDATES = 1400


def against_eole(materials: Materials) -> Iterator[Row]:
    """Both train one network for both directions, with as little validation as they allow."""
    for arch, usual in UPDATES.items():
        steps = materials.count(usual)
        train = (
            f"nmtkit train {materials.data()} --method supervised --arch {arch} -o run "
            f"--overwrite --set batch.sentences={SENTENCES} --set validation.sentences=1 --steps"
        )
        ours, peer = Command("nmtkit", f"{train} {steps}", f"{train} 1"), None
        if materials.eole:
            whole, least = (f"{materials.eole} train -config {_eole_config(materials, arch, n)}" for n in (steps, 1))
            peer = Command("Eole", f"rm -rf eole-run; {whole}", f"rm -rf eole-run; {least}")
        row = materials.runner.race(f"`train`, `{arch}`, {materials.precision}, {steps} updates", ours, peer)
        tokens = json.loads("".join(materials.read("run/result.json")))["target_tokens"]
        yield row._replace(note=f"{tokens / statistics.median(row.ours.working):,.0f} target tokens/s")


def unsupervised(materials: Materials) -> Iterator[Row]:
    """One round, since it takes minutes. BLEU is lower-cased and tokenised by Moses, as in the papers."""
    options = f"--method unsupervised --steps {materials.count(UNSUPERVISED_UPDATES)}"
    train = Command("nmtkit", f"nmtkit train {materials.data()} {options} -o run --overwrite")
    row, notes = replace(materials.runner, rounds=1).race(f"`train {options}`", train), []
    for split in ("valid", "test"):
        score = "nmtkit score --lowercase --tokenize moses --format json"
        materials.runner.run(f"nmtkit translate run data/{split}.parquet | {score} > scores")
        scores = json.loads("".join(materials.read("scores")))
        notes.append(f"{split} " + " / ".join(f"{direction['bleu']:.1f}" for direction in scores))
    yield row._replace(note=f"BLEU: {', '.join(notes)}")


def _eole_config(materials: Materials, arch: str, steps: int) -> str:
    """The same pieces, ready split, for exactly one pass, with the same dropout rates."""
    pieces, shape, name = materials.pieces(materials.data()), PRESETS[arch], f"eole-{arch}-{steps}"
    pairs = materials.pairs("train")
    drawn = random.Random(0).choices(pairs + [pair[::-1] for pair in pairs], k=steps * SENTENCES)
    source, target = (
        materials.write(f"{name}.{side}", [" ".join(line) for line in pieces.encode(list(lines), out_type=str)])
        for side, lines in enumerate(zip(*drawn, strict=True))
    )
    vocabulary = [f"{pieces.id_to_piece(n)}\t1" for n in range(4, len(pieces))]  # Eole adds its own four specials
    config = {
        "data": {"corpus": {"path_src": source, "path_tgt": target}},
        "src_vocab": materials.write("eole.vocabulary", vocabulary),
        "share_vocab": True,
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "layers": shape.layers,
            "hidden_size": shape.width,
            "heads": shape.heads,
            "transformer_ff": shape.feed_forward,
            "mlp_activation_fn": "gelu",
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": shape.width, "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            "model_path": "eole-run",
            "train_steps": steps,
            "batch_type": "sents",
            "batch_size": SENTENCES,
            "bucket_size": steps * SENTENCES,
            "num_workers": 0,
            "compute_dtype": "bf16" if materials.can("bfloat16") else "fp32",
            "use_amp": False,
            "optim": "adamw",
            "learning_rate": 1e-3,
            "max_grad_norm": 1,
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "dropout": [shape.dropout],
            "attention_dropout": [shape.attention_dropout],
        },
    }
    return materials.write(f"{name}.yaml", [json.dumps(config)])
