import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.distances import KDLeaves


@given(n=st.sampled_from([1, 31, 32, 33, 65, 1025, 5000]), n_features=st.integers(1, 18))
def test_kd_leaves_bound_their_rows_for_any_thread_count(isa, dtype, n, n_features):
    rows = np.random.default_rng(n).integers(9, size=(n, n_features)).astype(dtype)
    leaves, starts = KDLeaves(rows), np.arange(0, n, 32)
    assert np.array_equal(np.sort(leaves.order), np.arange(n))
    assert np.array_equal(leaves.order, KDLeaves(rows, 3).order)
    assert np.array_equal(leaves.rows, rows[leaves.order])
    assert np.array_equal(np.vstack(leaves.panels.transpose(0, 2, 1))[:n], leaves.rows)
    assert np.array_equal(leaves.low, np.minimum.reduceat(leaves.rows, starts))
    assert np.array_equal(leaves.high, np.maximum.reduceat(leaves.rows, starts))
