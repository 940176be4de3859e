import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import curve_metrics


def compute_path_cost(path, x, y, metric):
    total = 0
    for (i, j), step in zip(path, np.diff(path, axis=0, prepend=-1).tolist(), strict=True):
        assert step in ([1, 1], [1, 0], [0, 1])
        if metric != "msm":
            total += np.sum((x[..., i] - y[..., j]) ** 2) + (metric == "adtw" and step != [1, 1])
        elif step == [1, 1]:
            total += abs(x[i] - y[j])
        else:
            points = (x[i], x[i - 1], y[j]) if step[0] else (y[j], y[j - 1], x[i])
            total += curve_metrics.compute_split_cost(*points, c=1)
    return total if metric == "msm" else np.sqrt(total)


@pytest.mark.parametrize(("metric", "channels"), [("dtw", ()), ("adtw", (3,)), ("msm", ())])
@given(n=st.integers(2, 15), m=st.integers(2, 15), radius=st.integers(0, 6), seed=st.integers(0, 9))
def test_warping_path_is_optimal_within_band(metric, channels, n, m, radius, seed):
    rng = np.random.default_rng(seed)
    x, y = 3 * rng.normal(size=(*channels, n)), 3 * rng.normal(size=(*channels, m))
    path = wm.compute_warping_path(x, y, metric=metric, metric_params={"radius": radius})
    assert path[-1].tolist() == [n - 1, m - 1]
    assert set(map(tuple, path.tolist())) <= set(curve_metrics.get_band(n, m, radius=radius))
    expected = curve_metrics.FUNCTIONS[metric](x, y, radius=radius)
    assert compute_path_cost(path, x, y, metric) == pytest.approx(expected, 1e-12)


def test_warping_path_prefers_diagonal_and_takes_one_point():
    assert wm.compute_warping_path([1] * 3, [1] * 3).tolist() == [[0, 0], [1, 1], [2, 2]]
    assert wm.compute_warping_path([1], [1, 2]).tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (np.ones((2, 4)), {"metric": "sbd"}, "one of dtw, adtw, msm"),
        (np.ones((2, 4)), {"metric": "msm"}, "one path per channel"),
        (np.ones(4), {}, "n_channels=1, but b has n_channels=2"),
        ([], {}, "a must be a curve"),
        ([[0, np.nan], [0, 1]], {}, "a contains NaN"),
    ],
)
def test_warping_path_rejects_invalid_arguments(a, options, message):
    with pytest.raises(wm.WavemedoidsError, match=message):
        wm.compute_warping_path(a, np.ones((2, 4)), **options)
