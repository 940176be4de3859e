"""Options that act in several stages, combined with each other and with converted files."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.pipeline.test_forecast import convert_to_long, simulate_meters


@pytest.fixture
def meters():
    """Four weeks with a column per meter, of which the last is a cumulative register."""
    table = simulate_meters(28)
    return table.assign(m11=table["m11"].cumsum())


@pytest.mark.parametrize("options", [{}, {"days": "weekdays"}])
@pytest.mark.parametrize("reshape", [convert_to_long, np.transpose])
def test_model_of_cropped_curves_repeats_distances_on_original(meters, reshape, options):
    table = reshape(meters)
    curves = wm.read_curves(table, end="2024-01-14", **options)
    assert curves.faults["dropped"] == 0
    result = wm.cluster_curves(curves, 2, by="profile", random_state=0)
    np.testing.assert_array_equal(result.assign(table).distances, result.distances)


def test_partial_first_and_last_weeks_do_not_stop_a_run():
    meters = simulate_meters(16)["2024-01-03":]
    result = wm.cluster_curves(meters, 2, per="week", random_state=0)
    assert (result.labels.reshape(-1, 3) >= 0).all(axis=0).tolist() == [False, True, False]
    meters.loc["2024-01-08":"2024-01-12", "m2":] = np.nan
    with pytest.raises(wm.InputError, match="Over half"):
        wm.cluster_curves(meters, 2, per="week")


def test_keeping_registers_does_not_move_grid(meters):
    table = convert_to_long(meters.shift(freq="h"))
    assert wm.read_curves(table, registers="keep").grid.start == meters.index[0]


def test_register_gets_no_class(meters):
    classes = {name: "ab"[i % 2] for i, name in enumerate(meters)}
    for test in None, meters:
        frame = wm.classify_curves(meters, test, classes=classes).to_frame()
        kept = wm.classify_curves(meters, test, classes=classes, registers="keep").to_frame()
        assert frame["distance"].isna().tolist() == [False] * 11 + [True]
        assert kept["distance"].notna().all()


@pytest.mark.parametrize("has_text_labels", [False, True])
def test_estimator_uses_timestamps_of_columns(meters, has_text_labels):
    meters.iloc[100:140, 0] = np.nan
    table = meters.T.rename(columns=str) if has_text_labels else meters.T
    expected = wm.cluster_curves(table, 3, by="profile", random_state=0).labels
    estimator = wm.WaveMedoids(3, by="profile", random_state=0).fit(table)
    np.testing.assert_array_equal(estimator.labels_, expected)
    np.testing.assert_array_equal(
        estimator.predict(pd.concat([table, table])), np.tile(expected, 2)
    )


def test_day_mix_rejects_daily_readings():
    with pytest.raises(wm.OptionError, match="at least 4 points a day"):
        wm.cluster_curves(simulate_meters(28), 2, by="day-mix", step="1d")


def test_assignment_has_frames_of_sums_and_profiles():
    meters = simulate_meters(28)
    result = wm.cluster_curves(meters[:"2024-01-14"], 2, by="profile", random_state=0)
    offices = meters.loc["2024-01-15":].iloc[:, ::2]
    assignment = result.assign(offices)
    label = assignment.labels[0]
    np.testing.assert_allclose(assignment.group_sums(as_frame=True)[label], offices.sum(axis=1))
    np.testing.assert_allclose(assignment.group_means()[label], offices.mean(axis=1))
    assert np.isnan(assignment.group_means()[1 - label]).all()
    assert assignment.group_table()["meters"][label] == 6
    assert len(assignment.group_profiles()) == len(assignment.typical_profiles()) == 24
    with pytest.raises(wm.OptionError, match="previous"):
        result.model.assign(offices).group_table()


def test_assign_rejects_utc_for_model_of_local_times(tmp_path):
    local = simulate_meters(14).tz_localize("Europe/Zurich")
    utc = local.tz_convert("UTC")
    result = wm.cluster_curves(local, 2, by="profile", random_state=0)
    result.model.save(tmp_path / "model.json")
    model = wm.load(tmp_path / "model.json")
    with pytest.raises(wm.InputError, match="timezone='Europe/Zurich'"):
        model.assign(utc)
    for assignment in (
        model.assign(utc, timezone="Europe/Zurich"),
        model.assign(local.tz_localize(None)),
        model.assign(local.tz_localize(None).tz_localize("America/New_York")),
    ):
        np.testing.assert_array_equal(assignment.distances, result.distances)
    with pytest.raises(wm.InputError, match="timezone='UTC'"):
        wm.cluster_curves(utc, 2, by="profile").assign(local)


def test_covariates_may_have_integer_names():
    covariates = simulate_meters(22, 2, seed=1).set_axis([10, 20], axis=1)
    result = wm.forecast_curves(simulate_meters(21), 1, covariates=covariates)
    assert result.summary()["options"]["covariates"] == "10, 20"
