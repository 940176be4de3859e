"""Assignment of a later period: other spans, margins and transitions."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_long, write_export
from wavemedoids.datasets import GRID

DAY, WEEK = 48, 7 * 48


def create_curves(weeks, first, n_points):
    """Return `n_points` points from `first` on, of meters that repeat `weeks`."""
    points = np.arange(first, first + n_points)
    return wm.Curves(weeks[:, points % WEEK], grid=GRID.shift_start(first))


@pytest.mark.parametrize("by", ["profile", "timing", "shape"])
@pytest.mark.parametrize(("period", "length"), [("day", DAY), ("week", WEEK)])
def test_assign_accepts_any_whole_periods_from_any_start(rng, by, period, length):
    weeks = np.tile(rng.random((20, length)), WEEK // length)
    result = wm.cluster_curves(create_curves(weeks, 12, 4 * length), 3, by=by, period=period)
    for first, n_points in [(0, length), (3 * DAY + 5, 2 * length), (9 * WEEK, 6 * length + 7)]:
        assignment = result.assign(create_curves(weeks, first, n_points))
        np.testing.assert_array_equal(assignment, result.labels)
        np.testing.assert_allclose(assignment.distances, result.distances, atol=1e-6)
        assert assignment.summary()["transitions"]["stayed"] == 20
    with pytest.raises(wm.InputError, match=f"at least one whole {period}"):
        result.assign(create_curves(weeks, 0, length - 1))


def test_assign_uses_all_days_unless_model_was_cropped(rng):
    curves = wm.Curves(rng.random((20, 9 * DAY)), grid=GRID)
    head = replace(curves, values=curves.values[:, : 3 * DAY])
    mean_days = curves.values.reshape(20, 9, DAY).mean(axis=1)
    model = wm.cluster_curves(head, 3, by="profile").model
    np.testing.assert_allclose(model.assign(curves).distances, model.assign(mean_days).distances)

    cropped = wm.cluster_curves(curves, 3, by="profile", end=GRID.start + timedelta(days=3))
    np.testing.assert_array_equal(cropped.assign(curves).distances, cropped.distances)
    whole = cropped.assign(curves, start=GRID.start)
    np.testing.assert_allclose(whole.distances, cropped.assign(mean_days).distances)


def test_margin_is_distance_to_second_medoid_minus_first(rng):
    model, rows = wm.cluster_curves(rng.random((30, 5)), 4, by="raw").model, rng.random((9, 5))
    distances, assignment = cdist(rows, model.centers), model.assign(rows)
    np.testing.assert_allclose(assignment.margins, np.diff(np.sort(distances))[:, 0], atol=1e-12)
    np.testing.assert_array_equal(
        assignment.to_frame()["second_cluster"], distances.argsort()[:, 1]
    )


def test_transitions_match_ids_and_mark_borderline_moves(tmp_path):
    def create_meters(levels):
        return wm.Curves(np.outer(list(levels.values()), [1, 0]), ids=np.array(list(levels)))

    before = {"a": 0, "=b": 0, "'=c": 0, "007": 0, "gone": 10, "x,\n": 10, "far": 100}
    after = {"a": 1, "new": 9, "007": 5.1, "x,\n": np.nan, "'=c": 9, "=b": 0}
    result = wm.cluster_curves(create_meters(before), 3, by="raw")
    result.save(tmp_path / "fit")
    for model in (result, wm.load(tmp_path / "fit")):
        model.assign(create_meters(after)).save(tmp_path / "next")
        labels = pd.read_csv(tmp_path / "next/labels.csv")
        np.testing.assert_array_equal(labels["previous_cluster"], [0, np.nan, 0, 1, 0, 0])
        assert np.flatnonzero(labels["moved"]).tolist() == [2, 4]
        assert np.flatnonzero(labels["borderline"]).tolist() == [2]
        assert (tmp_path / "next/transitions.csv").read_text().split() == [
            "previous_cluster,cluster,count,borderline",
            *(",1,1,0", "0,0,2,0", "0,1,2,1", "1,,1,0", "1,-1,1,0", "2,,1,0"),
        ]
        assert "Who moved" in (tmp_path / "next/report.html").read_text()


def test_command_compares_successive_months(tmp_path):
    table = simulate_table([f"m{i}" for i in range(9)], 90 * 6, "2021-01-01", "4h")
    january, february, march = (
        write_export(tmp_path, to_long(table.loc[:, table.columns.month == n]), f"{n}.csv")
        for n in (1, 2, 3)
    )
    run_command("cluster", january, "-k", 3, "--by", "profile", "-o", tmp_path / "jan")
    assert "moved" in run_command("assign", tmp_path / "jan", february, "-o", tmp_path / "feb")
    sums = pd.read_csv(tmp_path / "feb/group_sums.csv", index_col="time")
    np.testing.assert_allclose(sums.sum(axis=1), table.sum()["2021-02"])

    arguments = ["assign", tmp_path / "jan/model.json", march, "-o", tmp_path / "mar"]
    run_command(*arguments)
    assert json.loads((tmp_path / "mar/summary.json").read_text())["files"] == [
        "labels.csv",
        "summary.json",
    ]
    run_command(*arguments, "--previous", tmp_path / "feb")
    previous = pd.read_csv(tmp_path / "mar/labels.csv")["previous_cluster"]
    assert previous.tolist() == pd.read_csv(tmp_path / "feb/labels.csv")["cluster"].tolist()
    with pytest.raises(wm.OptionError, match="result of this model"):
        run_command(*arguments, "--previous", tmp_path)


@pytest.mark.parametrize("per", [None, "day"])
def test_command_sums_in_one_pass_what_function_sums_in_two(tmp_path, per):
    table = simulate_table([f"m{i}" for i in range(9)], 28 * 6, "2021-01-04", "4h")
    table.iloc[0], table.iloc[1, 7], table.iloc[2, 20:150] = 0, np.nan, np.nan
    path = write_export(tmp_path, to_long(table))
    wm.cluster_curves(path, 3, per=per).save(tmp_path / "fit")
    run_command("assign", tmp_path / "fit", path, "-o", tmp_path / "command")
    wm.load(tmp_path / "fit").assign(path).save(tmp_path / "function")
    actual, expected = (
        json.loads((tmp_path / name / "summary.json").read_text())
        for name in ("command", "function")
    )
    assert "sums" in expected.pop("stage_seconds").keys() - actual.pop("stage_seconds").keys()
    assert actual == expected
    for name in set(expected["files"]) - {"summary.json"}:
        text = (tmp_path / "command" / name).read_text()
        assert text == (tmp_path / "function" / name).read_text(), name


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_previous_labels_may_have_any_line_ends(rng, tmp_path, line_end):
    curves, path = rng.random((9, 8)), tmp_path / "labels.csv"
    wm.cluster_curves(curves, 2).save(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    assert wm.load(tmp_path).assign(curves).summary()["transitions"]["stayed"] == 9
