"""`preprocess` beside SentencePiece, and `score` beside sacreBLEU."""

from collections.abc import Iterator

from materials import Materials
from timing import PROGRAMS, PYTHON, Command, Row


def preprocess(materials: Materials) -> Iterator[Row]:
    """SentencePiece only learns as many pieces and encodes: it does not clean the text or write tables."""
    for corpus in filter(None, (materials.corpus, materials.large)):
        languages = materials.source, materials.target
        files = [materials.write(f"plain.{x}", materials.text("train", x, corpus)) for x in languages]
        ours = f"nmtkit preprocess --train plain --langs {','.join(languages)} -o prepared"
        materials.runner.run(ours)
        peer = f"{PYTHON} {PROGRAMS}/with_sentencepiece.py {len(materials.pieces('prepared'))} {' '.join(files)}"
        job = f"`preprocess`, {len(materials.read(files[0])):,} pairs"
        yield materials.runner.race(job, Command("nmtkit", ours), Command("SentencePiece", peer))


def score(materials: Materials) -> Iterator[Row]:
    """BLEU, chrF and TER with intervals, for the trained model's translations."""
    for split, usual in ("test", 1000), ("train", 10_000):
        sources, references = zip(*materials.pairs(split)[: materials.count(usual)], strict=True)
        source, reference = materials.write("source", sources), materials.write("reference", references)
        materials.runner.run(f"nmtkit translate {materials.model()} {source} --to {materials.target} --beam 1 > ours")
        one = materials.write("one-line", references[:1])
        ours, peer = "nmtkit score --hypothesis {} --reference {}", "sacrebleu {1} -i {0} -m bleu chrf ter --confidence"
        yield materials.runner.race(
            f"`score`, {len(sources):,} lines",
            Command("nmtkit", ours.format("ours", reference), ours.format(one, one)),
            Command("sacreBLEU", peer.format("ours", reference), peer.format(one, one)),
        )
