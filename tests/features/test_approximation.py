import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import OptionError
from wavemedoids.features import resolve_recipe
from wavemedoids.features.steps.approximation import Approximation


@pytest.mark.parametrize(("by", "max_points"), [("timing", 24), ("shape", 128)])
@given(
    n_points=st.integers(2, 300) | st.integers(300, 6000),
    n_curves=st.integers(1, 35),
    points_per_day=st.sampled_from([None, 1, 7, 24, 48, 50, 144, 2100]),
)
def test_approximation_matches_reference(
    isa, dtype, by, max_points, n_points, n_curves, points_per_day
):
    rng = np.random.default_rng(n_points)
    curves = (rng.normal(size=(n_curves, n_points)) + 1e3).astype(dtype)
    recipe = resolve_recipe(by, points_per_day=points_per_day)
    actual, is_constant = recipe.transform(curves[:, None])
    expected = reference.compute_approximations(curves, max_points, points_per_day)
    np.testing.assert_allclose(actual, expected, atol=1e-4 if dtype == np.float32 else 1e-9)
    assert actual.dtype == dtype
    assert not is_constant.any()
    assert len(set(recipe.get_feature_names(n_points))) == actual.shape[1]


@pytest.mark.parametrize("wavelet", ["db3", "sym8", "coif17"])
@pytest.mark.parametrize("n_points", [25, 200, 3000])
def test_approximation_with_longer_filter_adds_no_delay(wavelet, n_points):
    gaussian = np.exp(-(np.linspace(-2, 5, n_points) ** 2))[None, None]
    haar_features, _ = resolve_recipe("timing").transform(gaussian)
    features, _ = resolve_recipe("timing", wavelet=wavelet).transform(gaussian)
    assert 1e-4 < np.abs(haar_features - features).max() < 0.4


@pytest.mark.parametrize("by", ["timing", "shape"])
@pytest.mark.parametrize("factor", [1e-35, 1e-20, 1e25, 1e37])
def test_approximation_is_scale_invariant_at_extreme_magnitudes(rng, by, factor):
    values = rng.normal(size=(3, 1, 480)).astype(np.float32)
    recipe = resolve_recipe(by, points_per_day=48)
    actual, is_constant = recipe.transform(values * np.float32(factor))
    np.testing.assert_allclose(actual, recipe.transform(values)[0], atol=1e-5)
    assert not is_constant.any()


def test_approximation_treats_constant_mean_day_as_constant(dtype):
    values = np.repeat([[[0.1, 0.7, 0.3]]], 48, axis=2).astype(dtype)
    recipe = resolve_recipe("timing", wavelet="db3", points_per_day=48)
    features, is_constant = recipe.transform(values)
    assert is_constant.tolist() == [True]
    assert not features.any()


@pytest.mark.parametrize(
    ("parameter", "value"), [("max_points", 0), ("max_points", 129), ("points_per_day", 1.5)]
)
def test_approximation_rejects_invalid_state(parameter, value):
    with pytest.raises(OptionError) as caught:
        Approximation.from_state({parameter: value})
    assert caught.value.parameter == parameter


@pytest.mark.parametrize(("n_days", "points_per_day"), [(1, None), (1, 48), (10, 48)])
def test_timing_recipe_separates_peak_times_at_any_scale(rng, n_days, points_per_day):
    classes, hours = rng.integers(3, size=600), np.arange(48 * n_days) / 2 % 24
    curves = 0.3 + np.exp(-(((hours - np.array([7, 13, 19])[classes, None]) / 1.5) ** 2))
    curves = (curves + rng.normal(0, 0.2, curves.shape)) * 10 ** rng.random((600, 1))
    result = wm.cluster_curves(
        curves, 3, by="timing", points_per_day=points_per_day, random_state=0
    )
    assert wm.adequacy(result.labels, classes) >= 0.98
