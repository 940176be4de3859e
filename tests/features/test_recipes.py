import json
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pytest
import pywt

import wavemedoids as wm
from wavemedoids.distances import RowLayout
from wavemedoids.exceptions import InputError, NonFiniteError, OptionError
from wavemedoids.features import (
    RECIPES,
    STEPS,
    FeatureOverflowError,
    FeatureStep,
    Recipe,
    get_scale_names,
    resolve_recipe,
)
from wavemedoids.features.shapes import adapt_recipe
from wavemedoids.features.wavelet_filters import WAVELET_NAMES

RECIPE_NAMES = ["energy", "rhythm", "timing", "shape", "raw"]


@dataclass(frozen=True, eq=False)
class Centering(FeatureStep):
    """A minimal fitted step."""

    name = "centering"
    fit_sample_size = 50

    means: np.ndarray | None = None

    def fit(self, sample, context):
        return replace(self, means=sample.mean(axis=0))

    def transform(self, values, n_threads):
        return values - self.means


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        (resolve_recipe("energy"), {}),
        (resolve_recipe("rhythm"), {"wavelet": "haar", "transform": "modwt", "kind": "relative"}),
        (resolve_recipe("energy", wavelet="sym4", kind="log"), {"wavelet": "sym4", "kind": "log"}),
    ],
)
def test_energy_recipes_match_wavelet_features(rng, recipe, options):
    curves = rng.random((4, 100))
    expected = wm.wavelet_features(curves, **options)
    np.testing.assert_array_equal(recipe.transform(curves[:, None])[0], expected)


@pytest.mark.parametrize("by", RECIPE_NAMES)
@pytest.mark.parametrize("n_points", [48, 500, 2500])
@pytest.mark.parametrize("points_per_day", [None, 48])
def test_transform_detects_constant_and_non_finite_curves(dtype, rng, by, n_points, points_per_day):
    recipe = resolve_recipe(by, points_per_day=points_per_day)
    values = rng.random((40, 1, n_points)).astype(dtype)
    values[[3, 17, 18], 0] = [[0], [0.1], [0]]
    values[18, 0, 7] = 1e-30
    features, is_constant = recipe.transform(values)
    assert np.flatnonzero(is_constant).tolist() == [3, 17]
    assert np.isfinite(features).all()
    for rows in (slice(0, 0), slice(18, 19), slice(5, 30)):
        np.testing.assert_array_equal(recipe.transform(values[rows], 3)[0], features[rows])
    for point, value in [(0, np.inf), (n_points - 1, np.nan), (9, -np.inf)]:
        invalid_values = values.copy()
        invalid_values[[20, 30], 0, point] = value
        with pytest.raises(NonFiniteError) as caught:
            recipe.transform(invalid_values)
        assert caught.value.row == 20


def test_transform_reports_overflow_by_curve_index(rng):
    values = rng.random((5, 3, 48), np.float32)
    values[2, 1] *= 1e25
    with pytest.raises(FeatureOverflowError) as caught:
        resolve_recipe("energy", kind="energy").transform(values)
    assert caught.value.row == 2


def test_raw_recipe_does_not_copy(rng):
    values = rng.random((5, 2, 48))
    assert np.shares_memory(resolve_recipe("raw").transform(values)[0], values)


def test_fit_chains_steps_and_state_restores_them(rng, monkeypatch):
    monkeypatch.setitem(STEPS, Centering.name, Centering)
    energy = RECIPES["energy"]
    recipe = replace(energy, steps=(*energy.steps, Centering()))
    assert (energy.fit_sample_size, recipe.fit_sample_size) == (0, 50)

    values = rng.random((60, 2, 32))
    fitted = Recipe.from_state(recipe.fit(values[:50], rng, 1).get_state())
    energies, _ = energy.transform(values)
    np.testing.assert_allclose(fitted.transform(values)[0], energies - energies[:50].mean(axis=0))
    assert fitted.get_feature_names(32, n_channels=2) == energy.get_feature_names(32, n_channels=2)
    assert recipe.steps[1].means is None


def test_recipes_declare_invariance_and_metric():
    recipes = [*map(resolve_recipe, RECIPE_NAMES), resolve_recipe("energy", kind="log")]
    assert [r.is_scale_invariant for r in recipes] == [False, True, True, True, False, False]
    assert [r.excludes_constant_curves for r in recipes] == [False, True, True, True, False, True]
    non_euclidean = [r for r in recipes if r.default_metric.name != "euclidean"]
    assert [(r.by, r.default_metric.name, r.default_metric.window) for r in non_euclidean] == [
        ("shape", "dtw", 0.1)
    ]


def test_recipe_options_and_state_round_trip_through_json():
    recipe = resolve_recipe("rhythm", wavelet=pywt.Wavelet("db2"), points_per_day=np.int64(48))
    options = json.loads(json.dumps(recipe.get_options()))
    assert list(options.items()) == [
        ("by", "rhythm"),
        ("wavelet", "db2"),
        ("transform", "modwt"),
        ("kind", "relative"),
        ("period", None),
        ("points_per_day", 48),
    ]
    assert resolve_recipe(**options) == recipe
    assert Recipe.from_state(json.loads(json.dumps(recipe.get_state()))) == recipe


@pytest.mark.parametrize(
    ("steps", "error_type"),
    [
        ([], InputError),
        ([{"name": "unknown", "state": {}}], InputError),
        ([{"name": "wavelet_energy", "state": {"kind": "power"}}], OptionError),
        ([{"name": "wavelet_energy", "state": {"wavelet": "dmey"}}], OptionError),
    ],
)
def test_from_state_rejects_invalid_steps(steps, error_type):
    with pytest.raises(error_type):
        Recipe.from_state(RECIPES["energy"].get_state() | {"steps": steps})


def test_wavelet_names_match_pywavelets():
    families = ("haar", "db", "sym", "coif")
    assert {name for family in families for name in pywt.wavelist(family)} == WAVELET_NAMES


def test_feature_names_give_time_scales_and_spans():
    assert get_scale_names(5) == ["8-16 points", "4-8 points", "2-4 points"]
    assert resolve_recipe("energy", points_per_day=96).get_feature_names(200) == [
        "2.67-5.33 days",
        "1.33-2.67 days",
        "16-32 hours",
        "8-16 hours",
        "4-8 hours",
        "2-4 hours",
        "1-2 hours",
        "30-60 minutes",
    ]
    timing = resolve_recipe("timing", points_per_day=48)
    names = timing.get_feature_names(480, timedelta(minutes=30))
    assert (names[0], names[-1]) == ("at 0-1 hours", "at 23-24 hours")
    assert resolve_recipe("timing").get_feature_names(25)[-1] == "at 24-25 points"
    assert resolve_recipe("raw").get_feature_names(2) == ["point 0", "point 1"]
    assert resolve_recipe("raw").get_feature_names(2, n_channels=2)[2] == "channel 1: point 0"


@pytest.mark.parametrize(
    ("by", "parameter", "value", "message"),
    [
        ("size", "by", "size", "by must be one of energy, rhythm, profile, timing"),
        ("timing", "kind", "log", "only valid with the recipes energy, rhythm; got by='timing'"),
        ("raw", "wavelet", "haar", "only valid with .* got by='raw'"),
        ("energy", "transform", "fft", "transform must be"),
        ("energy", "wavelet", "bior2.2", "biorthogonal"),
        ("timing", "points_per_day", 0, "points_per_day must be"),
        ("energy", "wavelet", pywt.Wavelet("db3", pywt.Wavelet("db2")), "by name"),
    ],
)
def test_resolve_recipe_rejects_invalid_options(by, parameter, value, message):
    with pytest.raises(OptionError, match=message) as caught:
        resolve_recipe(**{"by": by, parameter: value})
    assert caught.value.parameter == parameter


def test_transform_locates_overflow_beyond_first_block():
    recipe = adapt_recipe(resolve_recipe("energy", kind="energy"), RowLayout(2), 512, True)
    values = np.ones((1100, 2, 512), np.float32)
    values[1090, 1, 0] = 1e30
    with pytest.raises(FeatureOverflowError, match="row 1090 "):
        recipe.transform(values)
