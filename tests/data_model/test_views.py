"""Rows of files, and inputs that change between passes."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, loading, open_curves


def open_source(source):
    return open_curves(source, ReadOptions(), ExecutionContext())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("shape", "dtype"), [((9, 5), ">f4"), ((9, 2, 5), "i2")])
def test_npy_rows_equal_numpy_load(tmp_path, rng, order, shape, dtype):
    values = np.asarray(rng.integers(99, size=shape), dtype, order)
    np.save(tmp_path / "a.npy", values)
    source = open_source(tmp_path / "a.npy")
    for rows in (slice(2, 7), slice(3, 3), [8, 0, 8], []):
        np.testing.assert_array_equal(source.read_batch(rows).values.ravel(), values[rows].ravel())


def replace_file(path, values):
    np.save(path.with_name("other.npy"), values)
    path.with_name("other.npy").replace(path)


@pytest.mark.parametrize("change", [np.save, replace_file, lambda path, _: os.truncate(path, 200)])
def test_changed_file_raises_input_error(tmp_path, rng, change):
    path, values = tmp_path / "a.npy", rng.random((300, 48))
    np.save(path, values)
    result, source = wm.cluster_curves(path, 2), open_source(path)
    change(path, values + 1)
    with pytest.raises(InputError, match=r"a\.npy.*input changed"):
        result.save(tmp_path / "result")
    with pytest.raises(InputError, match="input changed"):
        source.read_batch(slice(200, 300))
    assert not (tmp_path / "result").exists()


def test_truncated_memory_map_raises_input_error(tmp_path, rng):
    np.save(path := tmp_path / "a.npy", rng.random((300, 48)))
    result = wm.cluster_curves(np.load(path, "r"), 2)
    os.truncate(path, 200)
    with pytest.raises(InputError, match="input changed"):
        result.group_sums()


def test_removed_file_is_still_read(tmp_path, rng):
    np.save(path := tmp_path / "a.npy", values := rng.random((30, 48)))
    result = wm.cluster_curves(path, 2)
    path.unlink()
    np.testing.assert_allclose(result.group_sums().sum(axis=0), values.sum(axis=0))


def test_changed_array_raises_input_error(rng):
    values = rng.random((3000, 480), np.float32)
    result = wm.cluster_curves(values, 2)
    values[1234, 4] += 1
    with pytest.raises(InputError, match="input changed"):
        result.group_means()


def test_text_file_changed_while_parsed_raises_input_error(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_text("a,1,2\nb,3,4\n")
    load_files = loading.load_files

    def load_and_append(*arguments):
        curves = load_files(*arguments)
        path.write_text("a,1,2\nb,3,4\nc,5,6\n")
        return curves

    monkeypatch.setattr(loading, "load_files", load_and_append)
    with pytest.raises(InputError, match=r"a\.csv.*input changed"):
        wm.read_curves(path)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=8))
def test_overlapping_batches_count_each_imputed_point_once(bounds):
    source, rows = open_source(np.tile([1, 2, np.nan, 4, 5], (20, 1))), set()
    for start, stop in map(sorted, bounds):
        source.read_batch(slice(start, stop))
        rows.update(range(start, stop))
    assert source.get_quality_counts(Communicator())["filled"] == len(rows)
