"""The exclusion of registers and suspect meters, and quality.csv."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_long, write_export
from tests.support.regression import DATA_DIRECTORY

IDS = [f"m{index}" for index in range(12)]


@pytest.fixture(scope="module")
def table():
    """Return a week of meters: m2 is a register with a gap, and m5 is dead for four days."""
    table = simulate_table(IDS, 7 * 48, "2021-01-11")
    table.iloc[2] = 900 + table.iloc[2].cumsum()
    table.iloc[2, 50:53] = np.nan
    table.iloc[5, : 4 * 48] = 0
    return table


@pytest.fixture
def export(table, tmp_path):
    return write_export(tmp_path, to_long(table))


def get_excluded_meters(result):
    return {name.partition("/")[0] for name in result.ids[result.labels < 0]}


@pytest.mark.parametrize("per", [None, "day", "week"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, {"m2"}), ({"registers": "keep"}, set()), ({"exclude_suspect": True}, {"m2", "m5"})],
)
def test_every_route_excludes_same_meters(export, tmp_path, per, options, expected):
    result = wm.cluster_curves(export, 3, by="energy", per=per, random_state=0, **options)
    assert get_excluded_meters(result) == expected
    result.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(wm.load(tmp_path).assign(export), result.labels)
    run_command("convert", export, "-o", tmp_path / "curves.npy", *(["--per", per] if per else []))
    converted = wm.cluster_curves(
        tmp_path / "curves.npy", 3, by="energy", random_state=0, **options
    )
    np.testing.assert_array_equal(converted.labels, result.labels)


def test_register_is_omitted_from_sums(table, export):
    result = wm.cluster_curves(export, 2)
    assert result.set_aside == {2: "cumulative register"}
    np.testing.assert_allclose(result.group_sums().sum(axis=0), table.drop("m2").sum())
    counts = result.summary()["set_aside"]
    assert (counts["count"], counts["suspect"], counts["gaps"], counts["flat"]) == (1, 1, 0, 0)


def test_register_needs_timestamps_two_days_and_interval_meters(table, export):
    curves = wm.read_curves(export)
    for source, options in [
        (table.to_numpy(), {"points_per_day": 48}),
        (curves, {"end": "2021-01-11"}),
        (replace(curves, values=np.cumsum(curves.values, axis=1)), {}),
    ]:
        assert not wm.cluster_curves(source, 2, **options).set_aside


def test_format_1_model_keeps_registers(export):
    model = wm.load(DATA_DIRECTORY / "release-0.1.0/result/model.json")
    assert get_excluded_meters(model.assign(export, step="1h")) == {"m5"}  # Its zero days are flat.


def test_estimator_excludes_suspect_meters(table):
    estimator = wm.WaveMedoids(2, points_per_day=48, exclude_suspect=True).fit(table.to_numpy())
    assert np.flatnonzero(estimator.labels_ < 0).tolist() == [2, 5]
    np.testing.assert_array_equal(estimator.predict(table.to_numpy()), estimator.labels_)


@pytest.mark.parametrize("flags", [[], ["--per", "day"], ["--exclude-suspect"]])
def test_commands_write_table_of_check_curves(export, tmp_path, flags):
    expected = wm.check_curves(export)
    assert "'m5': zero days" in run_command("check", export, "-o", tmp_path / "quality.csv")
    output = run_command("cluster", export, "-k", 2, "-o", tmp_path / "result", *flags)
    assert "Suspect meters: 2 (m2, m5)" in output
    for path in (tmp_path / "quality.csv", tmp_path / "result/quality.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(path, index_col="id"), expected, check_dtype=False
        )
    section = (tmp_path / "result/report.html").read_text().partition("Suspect meters")[2]
    assert "m2" in section and "<svg" in section
