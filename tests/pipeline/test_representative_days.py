"""`select_representative_days` and its command."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_long, write_export


@pytest.mark.parametrize("n_days", [1, 2, 5, 30])
@pytest.mark.parametrize("seed", range(3))
def test_weights_reproduce_energy_and_keep_peak(n_days, seed):
    rng = np.random.default_rng(seed)
    values = (rng.gamma(2, size=(4, 30, 24)) * rng.lognormal(size=(30, 1))).reshape(4, -1)
    days = values.sum(axis=0).reshape(30, 24)
    result = wm.select_representative_days(values, n_days, points_per_day=24)
    np.testing.assert_allclose(result.curves, days[result.indices])
    assert result.weights @ result.curves.sum(axis=1) == pytest.approx(days.sum(), rel=1e-13)
    assert result.curves[result.is_peak].max() == pytest.approx(days.max())
    assert len(result) == n_days and (result.weights > 0).all()
    assert n_days < 5 or result.weights.sum() == pytest.approx(30)
    assert result.rmse == pytest.approx(
        np.sqrt(np.mean((result.curves[result.labels] - days) ** 2))
    )


def test_days_are_optimal_medoids_given_peak_day(rng):
    days = rng.random((10, 6))
    distances, peak = cdist(days, days), days.max(axis=1).argmax()
    candidates = (subset for subset in combinations(range(10), 3) if peak in subset)
    expected = min(distances[:, subset].min(axis=1).sum() for subset in candidates)
    result = wm.select_representative_days(days.reshape(1, -1), 3, points_per_day=6)
    assert distances[:, result.indices].min(axis=1).sum() == pytest.approx(expected)


def test_identical_days_have_positive_weights():
    result = wm.select_representative_days(np.ones((1, 20)), 3, points_per_day=4)
    assert result.weights.min() >= 1 and result.weights.sum() == 5


def test_command_writes_whole_days_by_date(tmp_path):
    table = simulate_table(n_points=10 * 48, start="2021-01-12 06:00")
    export = write_export(tmp_path, to_long(table))
    run_command("representative-days", export, "-n", 4, "-o", tmp_path / "days.csv")
    written = pd.read_csv(tmp_path / "days.csv", index_col="date")
    total = table.sum()["2021-01-13":"2021-01-21"]
    assert written["weight"] @ written.iloc[:, 2:].sum(axis=1) == pytest.approx(total.sum())
    for date, row in written.iterrows():
        np.testing.assert_allclose(row.iloc[2:].astype(float), total[date])
    frame = wm.select_representative_days(export, 4).to_frame()
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), written.reset_index(drop=True))


@pytest.mark.parametrize(
    ("n_days", "options", "message"),
    [(2, {}, "need timestamps"), (6, {"points_per_day": 4}, r"whole days \(5\)"), (0, {}, ">= 1")],
)
def test_invalid_options_are_rejected(n_days, options, message):
    with pytest.raises(wm.OptionError, match=message):
        wm.select_representative_days(np.ones((2, 20)), n_days, **options)
