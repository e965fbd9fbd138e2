import pytest

from nmtkit.text import learning, moses
from nmtkit.text.vocabulary import SPECIALS, UNKNOWN, TextSettings, Vocabulary

TEXT = {
    "es": ["Vi la casa de Irene.", "¿La casa es de Irene?", "Irene no vino. La vi."],
    "tr": ["Bu iyi bir ışık.", "İyi bir gün. Işık yok.", "Dün İzmir'de iyi ışık vardı.", "İzmir'de ışık yok."],
}


@pytest.mark.parametrize("kind", ["bpe", "word"])
def test_first_words_take_their_usual_case_and_get_their_capital_back(kind, tmp_path):
    samples = {x: [[moses.tokenize(line, x) for line in lines]] for x, lines in TEXT.items()}
    learning.learn(samples, TextSettings(("es", "tr"), moses=True, truecase=True), None, kind).save(tmp_path)
    vocabulary = Vocabulary.load(tmp_path)
    inside = {x: vocabulary.decode_prepared(vocabulary.encode(lines, x)) for x, lines in TEXT.items()}
    assert inside["es"][1:] == ["¿ la casa es de Irene ?", "Irene no vino . la vi ."]
    assert inside["tr"][1::2] == ["iyi bir gün . ışık yok .", "İzmir'de ışık yok ."]
    assert {x: vocabulary.decode(vocabulary.encode(lines, x), x) for x, lines in TEXT.items()} == TEXT


def test_a_word_vocabulary_keeps_the_commonest_words_of_each_language():
    samples = {"es": [["a a a b b c"]], "tr": [["x a x a y"]]}
    vocabulary = learning.learn(samples, TextSettings(("es", "tr"), moses=True), 2, "word")
    assert vocabulary.pieces(range(SPECIALS, len(vocabulary))) == ["▁a", "▁b", "▁x"]
    assert list(vocabulary.encode(["b c y, x"], "es")) == [[5, UNKNOWN, UNKNOWN, UNKNOWN, 6]]
