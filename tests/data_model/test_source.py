"""Batched access to curves."""

from contextlib import ExitStack

import numpy as np
import pytest

from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, open_curves, read_curves
from wavemedoids.utils import batching


@pytest.mark.parametrize(
    "form", ["array", "fortran", "big-endian", "list", "npy", "hdf5", "masked"]
)
def test_curve_source_reads_batches_from_each_array_type(tmp_path, monkeypatch, form):
    monkeypatch.setattr(batching, "BATCH_VALUES", 30)
    expected = np.arange(200.0).reshape(20, 10)
    incomplete = expected.copy()
    incomplete[4, 3:5] = incomplete[9] = np.nan
    np.save(tmp_path / "a.npy", incomplete)
    with ExitStack() as stack:
        dataset = None
        if form == "hdf5":
            h5py = pytest.importorskip("h5py", reason="h5py has no build for this Python")
            file = stack.enter_context(h5py.File(tmp_path / "a.h5", "w"))
            dataset = file.create_dataset("curves", data=incomplete)
        source = {
            "array": incomplete,
            "fortran": np.asfortranarray(incomplete),
            "big-endian": incomplete.astype(">f8"),
            "list": incomplete.tolist(),
            "npy": tmp_path / "a.npy",
            "hdf5": dataset,
            "masked": np.ma.array(expected.astype(int), mask=np.isnan(incomplete)),
        }[form]
        expected[9] = 0
        opened = open_curves(source, ReadOptions(), ExecutionContext())
        for start, stop in [(0, 20), (2, 11), (5, 5)]:
            batch = opened.read_batch(slice(start, stop))
            assert batch.values.shape == (stop - start, 1, 10)
            assert batch.values[:, 0].tolist() == expected[start:stop].tolist()
        assert [
            row for b in opened.iter_batches() for row in b.values[:, 0].tolist()
        ] == expected.tolist()
        imputed = map(opened.impute_missing, opened.iter_batches(check_finite=False))
        assert [(b.start, b.exclusions) for b in imputed if b.exclusions] == [
            (9, {0: "no readings"})
        ]
        assert opened.get_quality_counts(Communicator())["filled"] == 2
        np.testing.assert_array_equal(opened.read_batch([17, 4]).values[:, 0], expected[[17, 4]])
        selected = opened.select_points(1, 8)
        np.testing.assert_array_equal(selected.read_batch([4]).values[:, 0], expected[[4], 1:9])
        assert opened.metadata.get_ids([17, 4]).tolist() == ["17", "4"]
        assert opened.metadata.get_ids(slice(9, 11)).tolist() == ["9", "10"]
        np.testing.assert_array_equal(read_curves(source).values[:9], expected[:9])
    assert np.isnan(incomplete[4, 3]) and np.isnan(np.load(tmp_path / "a.npy")[4, 3])


def test_curve_source_rejects_infinity_with_row():
    values = np.ones((5, 4))
    values[3, 2] = np.inf
    with pytest.raises(InputError, match="Row 3 is infinite"):
        read_curves(values)
