"""`Picks`, against the copy that it stands for."""

import pickle

import numpy as np
import pytest

from hedgerow.panel.picks import Picks


@pytest.mark.parametrize("shape", [(), (0,), (3,), (700,)])
@pytest.mark.parametrize("counts", [(500, 40), (1, 0)])
def test_every_way_out_gives_the_rows(shape, counts):
    rng = np.random.default_rng(0)
    parts = [(rng.normal(size=(600, *shape)), rng.integers(600, size=n)) for n in counts]
    expected, picks = np.concatenate([array[rows] for array, rows in parts]), Picks(*parts)
    assert (len(picks), picks.shape) == (len(expected), expected.shape)
    assert picks.nbytes == expected.nbytes
    for _ in ("before the copy", "after it"):
        np.testing.assert_array_equal(np.concatenate([*picks.pieces()]), expected, strict=True)
        np.testing.assert_array_equal(picks[::-2], expected[::-2], strict=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(Picks(*parts))), expected, strict=True)
