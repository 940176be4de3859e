"""The file, its converted copy, the function, the estimator and `assign` give the same labels."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support import meter_exports
from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_long, write_export
from wavemedoids.exceptions import OptionError

N_METERS, POINTS_PER_DAY, N_DAYS = 14, 48, 21
LAYOUTS = ["long", "days", "columns", "dated_wide", "wide"]
RECIPES = ["energy", "rhythm", "timing", "profile", "shape", "raw"]
N_CASES = 30


def format_flags(options):
    return [
        item for name, value in options.items() for item in (f"--{name.replace('_', '-')}", value)
    ]


def read_labels(directory):
    table = pd.read_csv(directory / "labels.csv", dtype={"id": str})
    return dict(zip(table["id"], table["cluster"], strict=True))


def get_labels(result):
    return dict(zip(result.ids.tolist(), result.labels.tolist(), strict=True))


def simulate_case(directory, seed):
    """Write an export with gaps. Return its path, and the options of parsing and of shaping."""
    rng, layout = np.random.default_rng(seed), LAYOUTS[seed % len(LAYOUTS)]
    ids, n_points = [f"m{i}" for i in range(N_METERS)], N_DAYS * POINTS_PER_DAY
    table = simulate_table(ids, n_points, start="2021-03-01", seed=seed)
    parsing, shaping = {}, {}
    if layout != "wide" and rng.random() < 0.2:
        table, parsing["registers"] = table.cumsum(axis=1).round(3) + 100, "diff"
    for row in rng.choice(N_METERS, 8):
        start = rng.integers(n_points)
        table.iloc[row, start : start + rng.choice([1, 3, 10, 70])] = np.nan
    n_early = rng.choice([1, N_METERS - 2] if layout == "long" else [1])
    table.iloc[1 : 1 + n_early, -rng.integers(150, 240) :] = np.nan
    frame = getattr(meter_exports, f"to_{layout}")(table)
    if layout == "wide":
        parsing |= {"grid_start": "2021-03-01", "grid_step": "30min"}
    elif layout in ("long", "columns") and rng.random() < 0.6:
        column = "time" if layout == "long" else "timestamp"
        frame[column] = frame[column].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
        parsing["timezone"] = "America/New_York"  # Its clocks change on 14 March.
    if per := rng.choice(["", "day", "week"]):
        shaping["per"] = str(per)
    for name, value in (("step", "2h"), ("max_gap", 1), ("max_missing", 0.4)):
        if rng.random() < 0.25:
            shaping[name] = value
    if "registers" in parsing and "step" in shaping:
        parsing["step"] = shaping.pop("step")  # Registers are thinned before they are differenced.
    return write_export(directory, frame), parsing, shaping


@pytest.mark.parametrize("seed", range(N_CASES))
def test_all_routes_give_the_same_labels(tmp_path, seed):
    path, parsing, shaping = simulate_case(tmp_path, seed)
    options, search = parsing | shaping, {"by": RECIPES[seed % len(RECIPES)], "random_state": seed}
    result = wm.cluster_curves(path, 3, **search, **options)
    expected = get_labels(result)
    assert get_labels(result.assign(path)) == expected

    converted = tmp_path / "converted.npy"
    for before, after in ((parsing, shaping), (options, {}), (options, options)):
        run_command("convert", path, "-o", converted, *format_flags(before))
        copy = wm.cluster_curves(converted, 3, **search, **after)
        assert get_labels(copy) == expected
        assert copy.summary()["faults"] == result.summary()["faults"]
        copy.model.save(tmp_path / "model.json")
        for source in (path, converted):
            assert get_labels(wm.load(tmp_path / "model.json").assign(source)) == expected

    curves = wm.read_curves(path, **options)
    assert get_labels(wm.cluster_curves(curves, 3, **search).assign(path)) == expected
    estimator = wm.WaveMedoids(3, **search).fit(curves)
    np.testing.assert_array_equal(estimator.labels_, result.labels)
    np.testing.assert_array_equal(estimator.predict(curves), result.labels)


@pytest.mark.parametrize("seed", range(3))
def test_commands_give_the_labels_of_the_function(tmp_path, seed):
    path, parsing, shaping = simulate_case(tmp_path, seed)
    expected = get_labels(wm.cluster_curves(path, 3, random_state=0, **parsing, **shaping))
    converted, search = tmp_path / "converted.npy", ["-k", 3, "--seed", 0]
    run_command("cluster", path, *search, *format_flags(parsing | shaping), "-o", tmp_path / "a")
    run_command("convert", path, "-o", converted, *format_flags(parsing))
    run_command("cluster", converted, *search, *format_flags(shaping), "-o", tmp_path / "b")
    run_command("assign", tmp_path / "b", path, "-o", tmp_path / "c")
    assert [read_labels(tmp_path / name) for name in "abc"] == [expected] * 3


def test_converted_file_rejects_option_that_needs_the_original(tmp_path):
    path, converted = write_export(tmp_path, to_long(simulate_table())), tmp_path / "a.npy"
    run_command("convert", path, "-o", converted)
    with pytest.raises(OptionError, match=r"timezone.*original"):
        wm.read_curves(converted, timezone="Asia/Tokyo")


@pytest.mark.parametrize(
    ("fit_header", "first_id"), [("End Time", "007/2021-01-12"), ("time", "007/2021-01-11")]
)
def test_assign_overrides_header_only_if_fit_did(tmp_path, fit_header, first_id):
    table = to_long(simulate_table(n_points=7 * POINTS_PER_DAY))
    fitted, new = (
        write_export(tmp_path, table.rename(columns={"time": header}), f"{index}.csv")
        for index, header in enumerate((fit_header, "End Time"))
    )
    wm.cluster_curves(fitted, 2, per="day", timestamps="start").save(tmp_path / "result")
    assert wm.load(tmp_path / "result").assign(new).ids[0] == first_id


def test_assign_repeats_labels_of_fit_that_overrode_the_unit(tmp_path):
    path = write_export(tmp_path, to_long(simulate_table()))
    result = wm.cluster_curves(path, 2, unit="Wh")
    np.testing.assert_array_equal(result.assign(path).distances, result.distances)
