import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.io.times import BEFORE, NEVER
from hedgerow.panel.keys import encode, encode_pairs, look_up, ranks
from hedgerow.panel.ordering import Order, gathered

TIMES = st.sampled_from([BEFORE, -86_400_000_000, 0, 1, 172_800_000_000, NEVER])

NO_PAIRS = np.empty((0, 2), np.int64)


@given(st.lists(st.tuples(st.integers(0, 3), TIMES, st.integers(-2, 2), TIMES), max_size=40))
def test_order_is_a_stable_sort_within_groups(rows):
    columns = np.array(rows, np.int64).reshape(-1, 4).T.copy()
    order = Order(*columns)
    groups = np.split(order.rows, order.starts[1:])
    found = [row for group in sorted(groups, key=lambda g: list(columns[0][g])) for row in group]
    assert found == sorted(range(len(rows)), key=rows.__getitem__)
    assert order.undo(order.apply(columns[1])).tolist() == columns[1].tolist()


def test_rows_that_are_grouped_and_ordered_are_not_sorted():
    assert not len(Order(np.array([2, 2, 0, 0, 1]), np.array([5, 6, 1, 1, 0])).moves)
    assert len(Order(np.array([2, 0, 2]), np.array([1, 2, 3])).moves)


def test_keys_keep_their_slots():
    known, slots = encode(None, pl.DataFrame({"id": ["m", "m", "m", "m", "c", "c"]}))
    assert slots.tolist() == [1, 1, 1, 1, 0, 0]
    known, slots = encode(known, pl.DataFrame({"id": ["z", "m", "a"]}, {"id": pl.Categorical}))
    assert slots.tolist() == [3, 1, 2]
    assert ranks(known).tolist() == [1, 2, 0, 3]
    assert look_up(known, pl.DataFrame({"id": ["q", "a"]})).tolist() == [-1, 2]


def test_integer_keys_match_their_text():
    known, _ = encode(None, pl.DataFrame({"id": [1, 2]}))
    assert look_up(known, pl.DataFrame({"id": ["2", "1"]})).tolist() == [1, 0]
    known, slots = encode(known, pl.DataFrame({"id": ["2", "01"]}))
    assert slots.tolist() == [1, 2]
    assert look_up(known, pl.DataFrame({"id": [1, 3]})).tolist() == [0, -1]


@given(
    st.lists(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 10**6])] * 2), max_size=20), max_size=3)
)
def test_pairs_keep_their_slots(batches):
    known = NO_PAIRS
    for batch in batches:
        pairs, before = np.array(batch, np.int64).reshape(-1, 2), known
        known, slots = encode_pairs(known, pairs[:, 0], pairs[:, 1])
        assert np.array_equal(known[slots], pairs)
        assert np.array_equal(known[: len(before)], before)
        assert len(np.unique(known, axis=0)) == len(known)


@pytest.mark.parametrize("size", [5, 1 << 16])
def test_columns_are_put_in_order_and_back(size):
    rng = np.random.default_rng(0)
    keys, first = rng.permutation(size), rng.normal(size=(3, size))
    order, columns = Order(keys * 0, keys), first.copy()
    order.apply_to(columns)
    np.testing.assert_array_equal(columns, first[:, keys.argsort()])
    order.undo_in(columns)
    np.testing.assert_array_equal(columns, first)


def test_gathering_many_rows_is_indexing():
    rows = np.random.default_rng(0).permutation(1 << 17)
    for values in (rows, rows / 3, rows % 2 == 0, np.column_stack([rows, rows])):
        for some in (rows, rows - 5, rows[::2], rows.astype(np.int32)):
            np.testing.assert_array_equal(gathered(values, some), values[some], strict=True)
    with pytest.raises(IndexError):
        gathered(rows, rows + 1)
