import numpy as np
import pytest

from wavemedoids._kernels import wavelets


@pytest.mark.parametrize(
    ("name", "value", "error_type"),
    [
        ("rows", np.ones((3, 8), np.int64), TypeError),
        ("rows", np.ones((3, 16))[:, ::2], ValueError),
        ("filters", np.ones((2, 2), np.float32), TypeError),
        ("filters", np.ones((2, 3)), ValueError),
        ("filters", np.ones((1, 2)), ValueError),
        ("features", np.empty((2, 3)), ValueError),
        ("features", np.empty((3, 4)), ValueError),
        ("states", np.empty(2, np.uint8), ValueError),
    ],
)
def test_compute_energies_validates_buffers(name, value, error_type):
    arrays = {
        "rows": np.ones((3, 8)),
        "filters": np.ones((2, 2)),
        "features": np.empty((3, 3)),
        "states": np.empty(3, np.uint8),
    }
    wavelets.compute_energies(is_decimated=True, kind="norm", **arrays)
    with pytest.raises(error_type):
        wavelets.compute_energies(is_decimated=True, kind="norm", **arrays | {name: value})


@pytest.mark.parametrize(
    ("starts", "period", "message"),
    [([0, 5], 8, "starts"), ([-1, 4], 8, "starts"), ([0, 4], 9, "period")],
)
def test_compute_approximations_validates_windows(starts, period, message):
    rows, weights = np.ones((3, 8)), np.ones((2, 4))
    features, states = np.empty((3, 2)), np.empty(3, np.uint8)
    with pytest.raises(ValueError, match=message):
        wavelets.compute_approximations(rows, weights, np.array(starts), period, features, states)
