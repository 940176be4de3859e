from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.utils.batching import iter_slices


@given(st.integers(0, 50), st.integers(0, 50), st.integers(1, 20))
def test_iter_slices_covers_range(start, stop, size):
    parts = [range(100)[rows] for rows in iter_slices(start, stop, size)]
    assert [index for part in parts for index in part] == list(range(start, stop))
    assert all(0 < len(part) <= size for part in parts)
