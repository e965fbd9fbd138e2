import math
from collections import defaultdict
from itertools import combinations, islice, pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.alignment import fast_align, grid, hmm, links, order
from nmtkit.alignment.fast_align import FastAlign
from nmtkit.alignment.grid import Grid
from nmtkit.alignment.hmm import HMM
from nmtkit.alignment.statistical import Tables
from nmtkit.corpus import toy
from nmtkit.ragged import Ragged
from nmtkit.text.words import words

CPU, PAIR = torch.device("cpu"), ("en", "fr")


def toy_text(count):
    en, fr, truth = zip(*islice(toy.sentences(3), count), strict=True)
    first, second = [words(line.lower(), "en") for line in en], [words(line.lower(), "fr") for line in fr]
    return first, second, links.from_pharaoh(truth)


def textbook_fast_align(given, emitted):
    """t(emitted word | given word or None), with plain loops."""

    def digamma(x):
        return torch.tensor(x, dtype=torch.float64).digamma().item()

    t = defaultdict(lambda: 1.0)
    for _ in range(4):
        counts = defaultdict(float)
        for source, target in zip(given, emitted, strict=True):
            for j, f in enumerate(target, 1):
                prior = [math.exp(-4 * abs(i / len(source) - j / len(target))) for i in range(1, len(source) + 1)]
                choices = [(None, 0.08 * t[None, f])] + [
                    (e, 0.92 * p / sum(prior) * t[e, f]) for e, p in zip(source, prior, strict=True)
                ]
                for e, weight in choices:
                    counts[e, f] += weight / sum(weight for _, weight in choices)
        totals = defaultdict(float)
        for (e, _), count in counts.items():
            totals[e] += count + 0.01
        t = {(e, f): math.exp(digamma(count + 0.01) - digamma(totals[e])) for (e, f), count in counts.items()}
    return t


def test_fast_align_learns_what_the_textbook_version_does():
    en, fr, _ = toy_text(40)
    aligner = FastAlign.fit(en, fr, PAIR, CPU)
    pairs = [
        (aligner.words[0][a], aligner.words[1][b])
        for a, b in (divmod(k, len(aligner.words[1])) for k in aligner.weights["keys"].tolist())
    ]
    for side, t in enumerate((textbook_fast_align(fr, en), textbook_fast_align(en, fr))):
        expected = [t[pair if side else pair[::-1]] for pair in pairs] + [t[None, word] for word in aligner.words[side]]
        found = torch.cat([aligner.weights[f"pairs{side}"], aligner.weights[f"nulls{side}"]])
        assert found.tolist() == pytest.approx(expected, rel=5e-3, abs=1e-9)


def test_grow_diag_final_and_by_hand():
    to_second, to_first = np.array([[0, 0, -1, 4, 0, -1]]), np.array([[0, 1, -1, -1, 5, -1]])
    linked = fast_align._grow_diagonally(to_second, to_first)[0]
    # 1-0 and 1-1 touch the agreed 0-0; 5-4 is taken last, before its rival 3-4; 4-0 has an aligned word.
    assert np.argwhere(linked).tolist() == [[0, 0], [1, 0], [1, 1], [5, 4]]


@pytest.mark.parametrize("side", [0, 1])
def test_hmm_posteriors_and_jump_counts_equal_enumeration(side, monkeypatch):
    monkeypatch.setattr(hmm, "_FAR", 2)
    monkeypatch.setattr(grid, "_like_shapes", lambda *_: [np.arange(2)])  # so that there is padding
    sides = Ragged.from_rows([[0, 1, 2, 1], [2, 0]]), Ragged.from_rows([[0, 1, 2], [1, 0, 0, 2]])
    (batch,) = Grid(sides, (3, 3), CPU).batches
    torch.manual_seed(0)
    tables, jumps, counts = Tables.of(torch.rand(2, 9), torch.rand(2, 3)), torch.rand(5), torch.zeros(2, 5)
    posteriors = hmm._under_jumps(batch, tables, side, jumps, counts)
    taken = np.zeros(5)
    for row in range(2):
        emitted, other = sides[side][row], sides[1 - side][row]
        expected, sizes, total = np.zeros((len(emitted), len(other) + 1)), np.zeros(5), 0.0
        for path in product(range(len(other) + 1), repeat=len(emitted)):  # 0 is null
            weight, last, used = 1.0, 0, []
            for word, place in zip(emitted, path, strict=True):
                if not place:
                    weight *= 0.2 * tables.nulls[side][word].item()
                    continue
                moves = jumps[np.clip(np.arange(1, len(other) + 1) - last, -2, 2) + 2]
                a, b = (other[place - 1], word) if side else (word, other[place - 1])
                weight *= 0.8 * (moves[place - 1] / moves.sum() * tables.pairs[side][3 * a + b]).item()
                used.append(np.clip(place - last, -2, 2) + 2)
                last = place
            total += weight
            expected[np.arange(len(emitted)), path] += weight
            np.add.at(sizes, used, weight)
        found = (posteriors[row].T if side else posteriors[row]).numpy()
        assert found[: len(emitted), : len(other)] == pytest.approx(expected[:, 1:] / total, abs=1e-5)
        assert found.sum() == pytest.approx(expected[:, 1:].sum() / total, abs=1e-5)
        taken += sizes / total
    assert counts[0].tolist() == pytest.approx(taken, abs=1e-5)
    assert (counts[1] @ jumps).item() == pytest.approx(taken.sum(), abs=1e-4)


@pytest.mark.parametrize(("kind", "worst"), [(FastAlign, 0.15), (HMM, 0.05)])
def test_the_toy_alignments_are_recovered_on_new_sentences_in_either_direction(kind, worst):
    en, fr, truth = toy_text(2300)
    aligner = kind.fit(en[300:], fr[300:], PAIR, CPU)
    found = aligner.align(en[:300], fr[:300], PAIR)
    right = sum(len(set(a) & set(b)) for a, b in zip(found, truth, strict=False))
    assert 1 - 2 * right / (len(found.values) + truth.offsets[300]) < worst
    assert list(aligner.align(fr[:300], en[:300], PAIR[::-1])) == list(links.flipped(found))
    assert list(aligner.align(en[7:8], fr[7:8], PAIR)) == [found[7].tolist()]


@pytest.mark.parametrize("kind", [FastAlign, HMM])
def test_work_in_bounded_blocks_gives_the_same_weights_and_links(kind, monkeypatch):
    en, fr, _ = toy_text(400)
    sizes, number = [], grid.ranked
    monkeypatch.setattr(grid, "ranked", lambda keys: sizes.append(len(keys)) or number(keys))
    monkeypatch.setattr(grid._CELLS, "cpu", 1000)
    whole = kind.fit(en[100:], fr[100:], PAIR, CPU)
    expected = list(whole.align(en, fr, PAIR))
    assert min(sizes) > 20_000
    sizes.clear()
    monkeypatch.setattr(grid, "_BLOCK_CELLS", 3000)
    blocked = kind.fit(en[100:], fr[100:], PAIR, CPU)
    torch.testing.assert_close(blocked.weights, whole.weights, rtol=0, atol=0)
    assert list(blocked.align(en, fr, PAIR)) == expected
    assert max(sizes) <= 4000


def test_a_grid_is_made_on_any_device(monkeypatch):
    monkeypatch.setattr(grid, "upload", lambda array, device: torch.tensor(array, device=device))
    (batch,) = Grid((Ragged.from_rows([[0, 1]]), Ragged.from_rows([[0]])), (2, 1), torch.device("meta")).batches
    assert (batch.pairs.device.type, batch.pairs.shape) == ("meta", (1, 2, 1))


def test_the_hmm_links_unseen_words_that_are_spelt_alike():
    aligner = HMM.fit(*toy_text(300)[:2], PAIR, CPU)
    assert links.to_pharaoh(aligner.align([["Zoe", "Quux"]], [["Quux", "Zoé"]], PAIR)) == ["0-1 1-0"]


def test_the_published_example():
    ranks = order.ranks(links.from_pharaoh(["0-5 1-7 2-0 4-2 4-3", "0-0", ""]))
    assert list(ranks) == [[2, 3, 0, 1], [0], []]
    assert order.fuzzy_reordering(ranks) == pytest.approx([2 / 3, np.nan, np.nan], nan_ok=True)
    assert order.kendall(ranks) == pytest.approx([1 / 3, np.nan, np.nan], nan_ok=True)
    assert order.ter_statistics(ranks).tolist() == [[1, 4], [0, 1], [0, 0]]


@given(st.lists(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))), min_size=1, max_size=4))
def test_order_measures_equal_their_definitions(sentences):
    ranks = order.ranks(links.from_pharaoh([" ".join(f"{i}-{j}" for i, j in found) for found in sentences]))
    for row, found in enumerate(sentences):
        partners = [[j for i, j in found if i == word] for word in range(7)]
        spans = [(min(js), max(js)) for js in partners if js]
        expected = [sorted(set(spans)).index(span) for span in spans]
        assert ranks[row].tolist() == expected
        if len(expected) > 1:
            assert order.fuzzy_reordering(ranks)[row] == pytest.approx(
                np.mean([b - a in (0, 1) for a, b in pairwise(expected)])
            )
            assert order.kendall(ranks)[row] == pytest.approx(np.mean([a <= b for a, b in combinations(expected, 2)]))
