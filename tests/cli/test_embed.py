import re
import signal
import subprocess
import sys
import threading
import time
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np
import pytest

from nmtkit.corpus import toy
from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.vectors import Vectors, for_vocabulary
from nmtkit.text.words import words

WORD2VEC = "--method", "word2vec", "--width", 24


@pytest.fixture(scope="module")
def dictionary(tmp_path_factory):
    """The translations that the toy grammar gives."""
    pairs = {
        (words(en.lower(), "en")[int(link.split("-")[0])], words(fr.lower(), "fr")[int(link.split("-")[1])])
        for en, fr, links in islice(toy.sentences(5), 3000)
        for link in links.split()
    }
    path = tmp_path_factory.mktemp("dictionary") / "en-fr.txt"
    path.write_text("".join(f"{en} {fr}\n" for en, fr in sorted(pairs)))
    return path


def precisions(outcome):
    return [float(share) for share in re.findall(r"Precision at 1, \S+: ([\d.]+)%", outcome.err)]


def test_word2vec_finds_the_toy_dictionary_and_its_vectors_can_be_mapped_again(nmtkit, data, dictionary):
    outcome = nmtkit("embed", data, *WORD2VEC, "--vectors", "v", "--dictionary", dictionary, "-o", "a.tsv")
    assert min(precisions(outcome)) > 25  # over all words, rare ones too; chance is under 1
    french = Vectors.load(Path("v.fr.vec"))
    Vectors([word.title() for word in french.words], french.values[:, ::-1]).save(Path("turned.vec"))
    given = "--pretrained", "en=v.en.vec", "--pretrained", "fr=turned.vec"
    assert min(precisions(nmtkit("embed", data, *WORD2VEC, *given, "--dictionary", dictionary, "-o", "b.tsv"))) > 25


def test_vectors_of_pieces_cover_the_text_and_a_seed_fixes_them(nmtkit, shell, data):
    command = "embed", data, *WORD2VEC, "--units", "pieces", "--start", "identical", "-o", "l.tsv"
    nmtkit(*command, "--seed", 2, "--vectors", "other")
    said = nmtkit(*command, "--vectors", "a").err
    apart = shell(f"nmtkit {' '.join(map(str, command))} --vectors b")
    assert (apart.stdout, apart.stderr.decode()) == (b"", said)  # only a real process shows what C++ prints
    assert Path("a.fr.vec").read_bytes() == Path("b.fr.vec").read_bytes() != Path("other.fr.vec").read_bytes()
    folder = DataFolder(data)
    for table, text in zip(
        for_vocabulary(Path("a"), folder.vocabulary),
        [folder.tokens(f"mono.{x}", x) for x in folder.languages],
        strict=True,
    ):
        np.testing.assert_allclose(np.linalg.norm(table[text.values], axis=1), 1, atol=1e-3)
    assert "cook" in Lexicon.load(Path("l.tsv")).best(("en", "fr"))


def test_both_languages_train_at_once_with_the_threads_asked_for(nmtkit, data, monkeypatch):
    both, threads, train = threading.Barrier(2, timeout=60), [], fasttext.train_unsupervised

    def meeting(path, **options):
        both.wait()
        threads.append(options["thread"])
        return train(path, **options | {"epoch": 1})

    monkeypatch.setattr(fasttext, "train_unsupervised", meeting)
    nmtkit("embed", data, *WORD2VEC, "--threads", 2, "-o", "a.tsv")
    assert threads == [2, 2]


def test_ctrl_c_does_not_wait_for_training_and_leaves_no_file(data):
    endless = (
        "import fasttext, signal; from nmtkit.cli.main import main; train = fasttext.train_unsupervised;"
        "fasttext.train_unsupervised = lambda path, **options: ("
        "print(path, flush=True), train(path, **options | {'epoch': 10**6}));"
        "signal.signal(signal.SIGINT, signal.default_int_handler); main()"  # a background job ignores it
    )
    command = sys.executable, "-c", endless, "embed", data, *WORD2VEC, "-o", "a.tsv"
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            text = Path(process.stdout.readline().strip())
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read().strip()) == (130, "")
        finally:
            process.kill()
    assert not text.parent.exists()


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--vectors", "v"], "needs --method word2vec"),
        ([*WORD2VEC, "--pairs", 9], "needs --method counts"),
        (["--pairs", 10**6], "is more than"),
        (["--dictionary", "nowhere"], "nowhere: No such file"),
        ([*WORD2VEC, "--pretrained", "a.vec"], "LANG=FILE"),
        ([*WORD2VEC, "--pretrained", "de=a.vec"], "en, fr"),
        ([*WORD2VEC, "--pretrained", "en=a.vec"], "2 dimensions"),
        ([*WORD2VEC, "--pretrained", "en=v.en.vec", "--vectors", "v"], "both an input and the output"),
    ],
)
def test_impossible_options_are_refused(nmtkit, data, options, saying):
    for name in "a.vec", "v.en.vec":
        Path(name).write_text("the 1 2\n")
    nmtkit.refuses("embed", data, *options, "-o", "a.tsv", saying=saying)


def test_real_pairs_raise_precision(nmtkit, data, dictionary):
    alone, helped = (
        precisions(nmtkit("embed", data, *options, "--dictionary", dictionary, "-o", "a.tsv"))
        for options in ([], ["--pairs", 300])
    )
    assert min(np.subtract(helped, alone)) > 4  # in each direction


def test_a_word_list_has_the_last_word_and_the_rest_is_induced(nmtkit, data, micro):
    Path("list.csv").write_text("Gâteau;Cook\npomme de terre;potato-chip\n")
    nmtkit("embed", data, "--word-list", "list.csv", "-o", "a.tsv")
    best = Lexicon.load(Path("a.tsv")).best(("en", "fr"))
    assert [best[word] for word in ("cook", "potato-chip", "and")] == ["gâteau", "pomme de terre", "et"]
    options = "--method", "unsupervised", "--steps", 2, *micro
    assert "Lexicon agreement" in nmtkit("train", data, *options, "--lexicon", "list.csv", "-o", "run").err
    assert Path("run/lexicon.tsv").read_bytes() == Path("a.tsv").read_bytes()


def test_an_encoder_changes_the_scores_and_a_useless_one_does_little_harm(nmtkit, data, dictionary, bert):
    alone = precisions(nmtkit("embed", data, "--dictionary", dictionary, "-o", "a.tsv"))
    asked = precisions(nmtkit("embed", data, "--encoder", bert, "--dictionary", dictionary, "-o", "b.tsv"))
    assert Path("a.tsv").read_bytes() != Path("b.tsv").read_bytes()
    assert min(asked) > min(alone) - 10


def test_only_texts_with_nothing_in_common_get_a_warning(nmtkit, corpus, data):
    assert "warning" not in nmtkit("embed", data, "-o", "a.tsv").err
    rng, french = np.random.default_rng(0), (corpus / "mono.fr").read_text().split()
    Path("salad.fr").write_text("".join(" ".join(line) + "\n" for line in rng.choice(french, (3000, 8))))
    nmtkit("preprocess", "--langs", "en,fr", "--mono", f"en={corpus}/mono.en", "--mono", "fr=salad.fr", "-o", "salad")
    assert "a word list" in nmtkit("embed", "salad", "-o", "a.tsv").err


def test_train_warns_at_once_of_a_useless_lexicon_and_not_of_a_good_one(nmtkit, data, micro):
    options = "--method", "unsupervised", "--steps", 2, *micro
    assert "a word list" not in nmtkit("train", data, *options, "-o", "good").err
    entries = Lexicon.load(Path("good/lexicon.tsv")).entries
    shuffled = []
    for language in "en", "fr":
        own = [entry for entry in entries if entry[0] == language]
        others = np.random.default_rng(0).permutation([entry[3] for entry in own]).tolist()
        shuffled += [(*entry[:3], other, entry[4]) for entry, other in zip(own, others, strict=True)]
    Lexicon(shuffled).save(Path("bad.tsv"))
    said = nmtkit("train", data, *options, "--lexicon", "bad.tsv", "-o", "bad").err
    assert said.index("a word list") < said.index("loss")
