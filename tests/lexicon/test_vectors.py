import gzip
from pathlib import Path

import fasttext
import numpy as np
import pytest

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.vectors import Vectors, for_vocabulary
from nmtkit.runtime.errors import InputError


def test_fasttext_reads_what_is_saved_and_so_do_we():
    saved = Vectors(["été", "a\u00a0b", "7", "%s"], np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32))
    saved.save(Path("ours.vec"))
    Path("text").write_text("__label__a 7\n")
    theirs = fasttext.train_supervised("text", pretrainedVectors="ours.vec", dim=3, lr=0, thread=1, verbose=0)
    rows = [theirs.get_word_id(word) for word in saved.words]
    np.testing.assert_allclose(theirs.get_input_matrix()[rows], saved.values, atol=1e-5)
    Path("ours.vec.gz").write_bytes(gzip.compress(Path("ours.vec").read_bytes()))
    loaded = Vectors.load(Path("ours.vec.gz"))
    assert loaded.words == saved.words
    np.testing.assert_allclose(loaded.values, saved.values, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("2 2\na 1 2\nb 1\n", "line 3: expected a word and 2 numbers"),
        ("a 1 2\nb 1 nan\n", "line 2: expected only finite"),
        ("3 2\na 1 2\n", "cut off"),
        ("", "empty"),
    ],
)
def test_a_bad_file_is_refused(text, saying):
    Path("a.vec").write_text(text)
    with pytest.raises(InputError, match=rf"a\.vec.*{saying}"):
        Vectors.load(Path("a.vec"))


def test_a_piece_takes_its_own_vector_else_its_words_in_any_case(data):
    vocabulary = DataFolder(data).vocabulary
    Path("v.en.vec").write_text("4 2\r\nthe 1 1 \r\n▁the 2 2 \r\nCOOK 3 3 \r\nzebras 4 4 \r\n", encoding="utf-8-sig")
    Path("v.fr.vec").write_text("le 5 5\nLe 6 6\n")
    table = for_vocabulary(Path("v"), vocabulary)
    assert (table.shape, table.dtype) == ((2, len(vocabulary), 2), np.float32)
    en, fr = (dict(zip(vocabulary.pieces(range(len(vocabulary))), side[:, 0], strict=True)) for side in table)
    assert [en[piece] for piece in ("▁the", "▁The", "▁cook", "▁le")] == [2, 1, 3, 0]
    assert [fr[piece] for piece in ("▁le", "▁Le", "▁the")] == [5, 6, 0]
    Path("v.fr.vec").write_text("le 5 5 5\n")
    with pytest.raises(InputError, match=r"v\.fr\.vec has 3 dimensions"):
        for_vocabulary(Path("v"), vocabulary)
