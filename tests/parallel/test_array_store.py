import tempfile

import numpy as np
import pytest

from wavemedoids.exceptions import ResourceError
from wavemedoids.parallel.storage import ArrayStore, SpillingArrayStore


def test_file_store_allocates_disjoint_and_empty_arrays():
    with tempfile.TemporaryFile() as file:
        store = ArrayStore(file)
        arrays = [store.allocate_array((n, 3), np.float32, n) for n in (0, 5, 0, 7)]
        assert [array.sum() for array in arrays] == [0, 75, 0, 147]


def test_spilling_store_maps_only_large_arrays():
    small, large = (SpillingArrayStore().allocate_array((n,), np.int32, -1) for n in (9, 3_000_000))
    assert small.base is None and isinstance(large.base, np.memmap) and (large == -1).all()


def test_spilling_store_refuses_more_than_the_free_space():
    with pytest.raises(ResourceError, match="TMPDIR"):
        SpillingArrayStore().allocate_array((10**16,), np.int32)
