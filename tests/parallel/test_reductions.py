import numpy as np
import pytest

from wavemedoids._kernels.file_reads import read_runs
from wavemedoids._kernels.reductions import count_negative_rows, sum_by_label


@pytest.mark.parametrize("n_columns", [1, 7, 48])
def test_sum_by_label_matches_numpy(rng, dtype, n_columns):
    values = rng.normal(2, size=(500, n_columns)).astype(dtype)
    labels = rng.integers(-1, 4, 500, np.int32)
    sums, counts = sum_by_label(values, labels, 5)
    expected = [values[labels == label].sum(axis=0, dtype=float) for label in range(5)]
    np.testing.assert_allclose(sums, expected, 1e-12)
    assert counts.tolist() == [np.count_nonzero(labels == label) for label in range(5)]
    assert count_negative_rows(values) == (values < 0).any(axis=1).sum()
    reversed_sums, _ = sum_by_label(values[::-1].copy(), labels[::-1].copy(), 5, 1e4)
    np.testing.assert_array_equal(reversed_sums, sum_by_label(values, labels, 5, 1e4)[0])


def test_read_runs_reports_the_end_of_the_file(tmp_path):
    (tmp_path / "bytes").write_bytes(bytes(range(10)))
    runs = np.empty((2, 3), np.uint8)
    with (tmp_path / "bytes").open("rb") as file:
        assert read_runs(file.fileno(), np.array([7, 1]), runs)
        assert runs.tolist() == [[7, 8, 9], [1, 2, 3]]
        assert not read_runs(file.fileno(), np.array([0, 8]), runs)
    with pytest.raises(OSError, match="descriptor"):
        read_runs(-1, np.array([0, 1]), runs)
