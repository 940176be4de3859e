"""Units, user-supplied times, power, padding and register dropouts."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.meter_exports import simulate_table, to_long
from wavemedoids.data import Curves, TimeGrid
from wavemedoids.exceptions import InputError, OptionError, ResourceError

GRID = TimeGrid(datetime(2024, 1, 1), timedelta(minutes=30))


def test_grid_options_date_an_array(rng):
    values = rng.random((2, 144))
    curves = wm.read_curves(
        values, grid_start="2024-01-01", grid_step="30min", start="2024-01-02", per="day"
    )
    assert curves.ids[:2].tolist() == ["0/2024-01-02", "0/2024-01-03"]
    np.testing.assert_array_equal(curves.values, values[:, 48:].reshape(4, 48))
    grid = wm.read_curves(values, grid_step="1.25s").grid
    assert (grid.step, grid.has_dates) == (timedelta(milliseconds=1250), False)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        (None, {"grid_start": "2024-01-01"}, "grid_step is required"),
        (GRID, {"grid_start": "2025-01-01"}, "conflicts"),
        (GRID, {"grid_step": "1h"}, "conflicts"),
        (None, {"grid_start": "9999-12-31", "grid_step": "1d"}, "9999"),
    ],
)
def test_invalid_grid_options_are_rejected(grid, options, message):
    with pytest.raises(OptionError, match=message):
        wm.read_curves(Curves(np.ones((2, 9)), grid=grid), **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"unit": "kw"}, [3, 3]), ({"quantity": "power"}, [3, 3]), ({"unit": "kWh"}, [3, 6])],
)
def test_step_averages_power_and_sums_energy(options, expected):
    values = np.full((1, 192), 3.0)
    values[0, 1:96:2] = np.nan  # hourly, then half-hourly
    curves = wm.read_curves(Curves(values, grid=GRID), step="1h", **options)
    np.testing.assert_allclose(curves.values[0], np.repeat(expected, 48))
    with pytest.raises(OptionError, match=r"quantity='energy'.*quantity='power'"):
        wm.read_curves(Curves(values, grid=GRID), step="1h")


@pytest.mark.parametrize(("points", "value"), [(40, 0), ([40, 41], 0), (40, 900), (0, 0), (95, 0)])
def test_register_dropout_is_a_gap(points, value):
    table = simulate_table(["a"]) * 0 + 1000 + np.arange(96) / 2
    table.iloc[0, points] = value
    with pytest.raises(InputError, match="registers='diff'"):
        wm.read_curves(to_long(table))
    curves = wm.read_curves(to_long(table), registers="diff")
    assert curves.values.sum() == 47.5
    assert curves.faults["register_dropouts"] == np.size(points)


def test_padded_array_is_read_as_unequal_lengths(rng):
    curves = [rng.random(length) for length in range(20, 50)]
    padded = np.array([np.pad(c, (0, 49 - len(c)), constant_values=np.nan) for c in curves])
    with pytest.raises(InputError, match=r"unequal lengths.*resample=49"):
        wm.cluster_curves(padded, 3)
    assert wm.read_curves(padded, unequal_lengths=True).lengths.tolist() == list(range(20, 50))
    expected = [np.interp(np.linspace(0, len(c) - 1, 16), np.arange(len(c)), c) for c in curves]
    for source in (padded, curves):
        np.testing.assert_allclose(wm.read_curves(source, resample=16).values, expected)


def test_excluding_over_half_of_curves_is_an_error(rng):
    values = rng.random((30, 48))
    values[10:, 5:30] = np.nan
    with pytest.raises(InputError, match=r"20 of 30 curves.*lacks more than 25%.*max_missing"):
        wm.cluster_curves(values, 2)
    with pytest.raises(InputError, match="20 of 30 curves"):
        wm.cluster_curves(values[:10], 2).assign(values)
    assert len(wm.cluster_curves(values, 2, max_missing=0.1).set_aside) == 20


@pytest.mark.parametrize(
    "run", [wm.read_curves, lambda X, **options: wm.cluster_curves(X, 2, **options)]
)
def test_resample_checks_space_first(run):
    with pytest.raises(ResourceError, match="resampled to 50,000,000 points"):
        run(np.ones((2_000_000, 2), np.float32), resample=50_000_000)


@pytest.mark.parametrize(
    ("shape", "channel_axis", "expected"),
    [((5, 48, 2), None, 1), ((5, 48, 2), 1, 0), ((5, 48, 2), -1, 0), ((5, 2, 48), None, 0)],
)
def test_more_channels_than_points_give_a_notice(shape, channel_axis, expected):
    curves = wm.read_curves(np.ones(shape), channel_axis=channel_axis)
    assert sum("48 channels of 2 points" in each.text for each in curves.decisions) == expected


@pytest.mark.parametrize("channels", [None, ("a", "b")])
def test_channel_is_rejected_for_an_array(channels):
    with pytest.raises(wm.OptionError, match=r"array\[:, 0\]"):
        wm.read_curves(wm.Curves(np.ones((5, 2, 48)), channels=channels), channel="a")
