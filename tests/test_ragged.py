import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.ragged import Ragged, length_batches

rows = st.lists(st.lists(st.integers(0, 3), max_size=5), min_size=1, max_size=6)


@given(rows, st.data())
def test_operations_match_plain_lists(lists, data):
    text = Ragged.from_rows(lists)
    chosen = data.draw(st.lists(st.integers(0, len(lists) - 1)))
    table = [[], [7], [8, 9], [1, 2, 3]]
    assert list(text.take(np.array(chosen, int))) == [lists[n] for n in chosen]
    assert list(text.prepend(9).append(8)) == [[9, *row, 8] for row in lists]
    assert list(text.keep(text.values > 1)) == [[x for x in row if x > 1] for row in lists]
    assert list(text.expand(Ragged.from_rows(table))) == [[y for x in row for y in table[x]] for row in lists]
    assert list(Ragged.from_padded(text.padded(-1), text.lengths)) == lists


@given(st.lists(st.integers(0, 50), max_size=40), st.integers(0, 100))
def test_batches_hold_every_row_once_within_the_budget(lengths, budget):
    lengths = np.array(lengths, int)
    batches = length_batches(lengths, budget)
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= budget for batch in batches)
