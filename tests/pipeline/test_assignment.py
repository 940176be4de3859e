from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from wavemedoids.data import Curves
from wavemedoids.datasets import GRID, simulate_households
from wavemedoids.exceptions import InputError

WEEK = 7 * 48


def select_points(curves, first, n_points):
    values = curves.values[:, first : first + n_points]
    return replace(curves, values=values, grid=curves.grid.shift_start(first))


@pytest.fixture(scope="module")
def weeks():
    curves = simulate_households(40, 8 * WEEK)
    return replace(curves, values=np.nan_to_num(curves.values, nan=0.1))


@pytest.fixture(scope="module")
def two_week_result(weeks):
    """Return a clustering of two weeks from a Wednesday at 06:00."""
    return wm.cluster_curves(select_points(weeks, 2 * WEEK + 108, 2 * WEEK), 4, random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "rhythm"},
        {"by": "timing"},
        {"by": "shape", "window": 0.05},
        {"by": "raw", "metric": "correlation"},
        {"wavelet": "sym4", "kind": "log", "metric": "minkowski", "p": 1.5},
        {"method": "subsample", "subsample_size": 30},
    ],
)
def test_saved_model_reproduces_training_labels(households, tmp_path, dtype, options):
    curves = replace(households, values=households.values.astype(dtype))
    result = wm.cluster_curves(curves, 5, random_state=0, **options)
    result.model.save(tmp_path / "model.json")
    assignment = wm.load(tmp_path).assign(curves)
    np.testing.assert_array_equal(assignment, result.labels)
    np.testing.assert_array_equal(assignment.distances, result.distances)
    assert assignment.distortion == pytest.approx(result.distortion, rel=1e-6)
    assert (
        assignment.set_aside == result.set_aside and assignment.ids.tolist() == curves.ids.tolist()
    )


def test_assign_breaks_ties_by_medoid_row():
    curves = np.repeat([[0, 0.0], [4, 0]], [2, 5], axis=0)
    result = wm.cluster_curves(curves, 2, by="raw")
    assert result.labels.tolist() == [1, 1, 0, 0, 0, 0, 0]
    assert result.assign([[2.0, 0]]).labels.tolist() == [1]


def test_model_stores_read_options(households, tmp_path):
    result = wm.cluster_curves(households, 3, per="day", step=timedelta(hours=1), random_state=0)
    result.save(tmp_path)
    model = wm.load(tmp_path)
    np.testing.assert_array_equal(model.assign(households), result.labels)
    assert model.assign(result.medoid_curves()).labels.tolist() == [0, 1, 2]


def test_model_fitted_on_segmented_curves_segments_new_input(households):
    result = wm.cluster_curves(wm.read_curves(households, per="week"), 3, random_state=0)
    np.testing.assert_array_equal(result.assign(households), result.labels)


def test_assign_aligns_later_input_by_weekday_and_time(weeks, two_week_result):
    later = two_week_result.assign(select_points(weeks, 4 * WEEK + 200, 3 * WEEK))
    expected = two_week_result.assign(weeks.values[:, 5 * WEEK + 108 : 7 * WEEK + 108])
    np.testing.assert_array_equal(later.distances, expected.distances)
    assert "2021-03-10 06:00 to 2021-03-24 05:30" in later.summary()["input"]


def test_assign_selects_fitted_period_if_covered(weeks, two_week_result):
    np.testing.assert_array_equal(
        two_week_result.assign(weeks).distances, two_week_result.distances
    )


def test_assign_rejects_unalignable_input(weeks, two_week_result):
    def replace_grid(**changes):
        return replace(weeks, grid=replace(GRID, **changes))

    for curves, message in [
        (
            select_points(weeks, 5 * WEEK, 2 * WEEK),
            "needs 2 weeks of readings from a Wednesday at 06:00",
        ),
        (weeks.values, "needs curves of 672 points, but the input's have 2,688"),
        (replace_grid(step=timedelta(minutes=15)), "step='30 minutes'"),
        (replace_grid(step=timedelta(hours=1)), "every 30 minutes, but .* every 1 hour.$"),
        (replace_grid(start=GRID.start + timedelta(minutes=10)), "in phase with"),
    ]:
        with pytest.raises(InputError, match=message):
            two_week_result.assign(curves)


def test_assign_requires_same_start_time_for_undated_curves(rng):
    grid, values = replace(GRID, has_dates=False), rng.random((12, 48))
    result = wm.cluster_curves(Curves(values, grid=grid), 3, by="timing")
    with pytest.raises(InputError, match="start at 00:00"):
        result.assign(Curves(values, grid=grid.shift_start(12)))


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("london/2013", {"start": "2013-03-06", "end": "2013-04-02", "by": "rhythm"}),
        ("sgsc/households.csv.gz", {"step": "2h", "dtype": "float32"}),
        ("sgsc/households.csv.gz", {"per": "week"}),
    ],
)
def test_assign_reproduces_labels_of_real_exports(data_directory, tmp_path, path, options):
    wm.cluster_curves(data_directory / "meters" / path, 3, **options).save(tmp_path / "fit")
    wm.load(tmp_path / "fit").assign(data_directory / "meters" / path).save(tmp_path / "assigned")
    expected, assigned = (
        pd.read_csv(tmp_path / name / "labels.csv") for name in ("fit", "assigned")
    )
    pd.testing.assert_frame_equal(assigned[expected.columns], expected, check_exact=True)
    assert not assigned["moved"].any()
