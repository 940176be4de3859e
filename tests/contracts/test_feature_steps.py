"""Properties of every entry of `RECIPES`, and of every entry of `STEPS` as a one-step recipe."""

import json
import pickle
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from wavemedoids.exceptions import NonFiniteError
from wavemedoids.features import RECIPES, STEPS, Recipe, resolve_recipe

N_CURVES, N_POINTS, POINTS_PER_DAY = 300, 200, 48

CASES = {
    **{f"recipe-{by}": resolve_recipe(by, points_per_day=POINTS_PER_DAY) for by in RECIPES},
    **{f"step-{name}": replace(RECIPES["raw"], steps=(step(),)) for name, step in STEPS.items()},
}
CASES["step-day_mix"] = CASES["recipe-day-mix"]  # The step requires points_per_day.


def encode_array(array):
    return {"values": array.tolist(), "dtype": array.dtype.name, "shape": array.shape}


def decode_array(item):
    if item.keys() != {"values", "dtype", "shape"}:
        return item
    return np.array(item["values"], item["dtype"]).reshape(item["shape"])


def serialize_state(recipe):
    return json.dumps(recipe.get_state(), default=encode_array)


def fit_recipe(recipe, values, n_threads=1):
    return recipe.fit(values, np.random.default_rng(0), n_threads)


@pytest.fixture(params=[1, 3], ids=["one-channel", "three-channels"])
def values(request, rng, dtype):
    values = rng.normal(size=(N_CURVES, request.param, N_POINTS)).cumsum(axis=2).astype(dtype)
    values.flags.writeable = False  # no step may modify its input
    return values


@pytest.fixture(params=CASES)
def unfitted_recipe(request):
    return CASES[request.param]


@pytest.fixture
def recipe(unfitted_recipe, values):
    return fit_recipe(unfitted_recipe, values)


def test_registry_keys_match_names():
    assert all(name == step.name for name, step in STEPS.items())
    for by, recipe in RECIPES.items():
        assert recipe.by == by
        assert recipe.description
        assert all(STEPS[step.name] is type(step) for step in recipe.steps)


def test_transform_returns_finite_matrix_of_input_dtype(recipe, values):
    features, is_constant = recipe.transform(values, 1)
    assert (features.ndim, len(features), features.dtype) == (2, N_CURVES, values.dtype)
    assert np.isfinite(features).all()
    np.testing.assert_array_equal(is_constant, np.zeros(N_CURVES, bool), strict=True)


def test_transform_is_independent_of_batch_and_threads(isa, recipe, values):
    expected, _ = recipe.transform(values, 1)
    np.testing.assert_array_equal(recipe.transform(values, 3)[0], expected)
    for rows in (slice(0, 0), slice(0, 1), slice(3, 10), slice(7, 42), slice(None, None, -1)):
        actual, _ = recipe.transform(values[rows], 2)
        np.testing.assert_array_equal(actual, expected[rows], strict=True)


def test_transform_is_independent_of_layout(recipe, values):
    expected, _ = recipe.transform(values, 1)
    for layout in (np.asfortranarray(values), values.astype(values.dtype.newbyteorder())):
        np.testing.assert_array_equal(recipe.transform(layout, 1)[0], expected, strict=True)


def test_fit_is_pure_and_independent_of_threads(unfitted_recipe, values):
    initial_state = serialize_state(unfitted_recipe)
    fitted_state = serialize_state(fit_recipe(unfitted_recipe, values))
    assert serialize_state(fit_recipe(unfitted_recipe, values, n_threads=3)) == fitted_state
    assert serialize_state(unfitted_recipe) == initial_state
    if unfitted_recipe.fit_sample_size == 0:
        assert fitted_state == initial_state


def test_state_and_pickle_round_trip(recipe, values):
    expected, _ = recipe.transform(values, 1)
    restored = Recipe.from_state(json.loads(serialize_state(recipe), object_hook=decode_array))
    for copy in (restored, pickle.loads(pickle.dumps(recipe))):
        assert serialize_state(copy) == serialize_state(recipe)
        assert copy.default_metric == recipe.default_metric
        np.testing.assert_array_equal(copy.transform(values, 1)[0], expected, strict=True)


@pytest.mark.parametrize("time_step", [None, timedelta(minutes=30)])
def test_feature_names_are_unique_and_match_width(recipe, values, time_step):
    names = recipe.get_feature_names(N_POINTS, time_step, n_channels=values.shape[1])
    assert len(names) == len(set(names)) == recipe.transform(values, 1)[0].shape[1]


def test_scale_invariance_matches_declaration(recipe, values):
    # Multiplying by a power of two is exact, so no value crosses a fitted threshold.
    features, scaled_features = (recipe.transform(values * factor, 1)[0] for factor in (1, 8))
    assert np.allclose(scaled_features, features, atol=1e-5) == recipe.is_scale_invariant


def test_curve_is_constant_if_all_channels_are(recipe, values):
    values = values.copy()
    values[4] = np.arange(values.shape[1])[:, None]
    values[9, 0] = 0.1
    features, is_constant = recipe.transform(values, 1)
    assert np.flatnonzero(is_constant).tolist() == ([4, 9] if values.shape[1] == 1 else [4])
    assert np.isfinite(features).all()


def test_transform_reports_first_non_finite_curve(recipe, values):
    values = values.copy()
    values[20, -1, 5], values[30, 0, 0] = np.nan, np.inf
    with pytest.raises(NonFiniteError) as caught:
        recipe.transform(values, 2)
    assert caught.value.row == 20


def test_first_step_describes_channels_separately(recipe, values):
    recipe = replace(recipe, steps=recipe.steps[:1])
    n_channels = values.shape[1]
    modified = values.copy()
    modified[:, -1] = values[::-1, -1]
    expected = recipe.transform(values, 1)[0].reshape(N_CURVES, n_channels, -1).copy()
    expected[:, -1] = expected[::-1, -1]
    actual, _ = recipe.transform(modified, 1)
    np.testing.assert_array_equal(actual, expected.reshape(N_CURVES, -1))
