"""Light curves and other readings at irregular times."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.exceptions import InputError
from wavemedoids.readers.periods import read_periods

PERIODS = {"a": 0.537, "b": 3.21}


def simulate_observations(rng, column="mag"):
    """Return cosines that are faintest at phase 0, with a random epoch."""
    times = 59000 + np.sort(rng.uniform(0, 300, (2, 3000)))
    phases = times / np.array([*PERIODS.values()])[:, None] + rng.random((2, 1))
    values = 15 + np.cos(2 * np.pi * phases) * (1 if column == "mag" else -1)
    stars = np.repeat([*PERIODS], times.shape[1])
    return pd.DataFrame({"star": stars, "mjd": times.ravel(), column: values.ravel()})


@pytest.mark.parametrize(("column", "sign"), [("mag", 1), ("flux", -1)])
def test_folded_curves_start_at_brightness_minimum(rng, column, sign):
    table = simulate_observations(rng, column).sample(frac=1, random_state=0)
    curves = wm.read_curves(table, periods=PERIODS, resample=32)
    expected = 15 + sign * np.cos(2 * np.pi * np.arange(32) / 32)
    np.testing.assert_allclose(curves.values, [expected] * 2, atol=0.12)
    assert (sign * curves.values).argmax(axis=1).tolist() == [0, 0]


def test_files_equal_one_long_table(tmp_path, rng):
    table = simulate_observations(rng)
    (tmp_path / "stars").mkdir()
    for star, rows in table.groupby("star"):
        columns = np.c_[rows["mjd"], rows["mag"], np.full(len(rows), 0.02)]
        np.savetxt(tmp_path / f"stars/{star}.txt", columns, "%.12f", header="MJD Mag Err")
    (tmp_path / "periods.txt").write_text("a.txt 0.537\nb.txt 3.21\n")
    curves = wm.read_curves(tmp_path / "stars", periods=tmp_path / "periods.txt")
    assert curves.values.shape == (2, 64) and curves.ids.tolist() == ["a", "b"]
    np.testing.assert_allclose(curves.values, wm.read_curves(table, periods=PERIODS).values)
    with pytest.raises(InputError, match=r"no period > 0 for 'b'"):
        wm.read_curves(table, periods={"a": 1})


@pytest.mark.parametrize("width", ["10d", 10])
def test_bin_equals_grouped_mean(rng, width):
    table = simulate_observations(rng)
    bins = (table["mjd"] - table["mjd"].min()) // 10
    expected = table.groupby(["star", bins])["mag"].mean().unstack()
    np.testing.assert_allclose(wm.read_curves(table, bin=width).values, expected)


def test_register_logged_on_change_is_interpolated(rng):
    seconds = np.unique([0, *rng.integers(86_400, size=200), 86_400])
    times = pd.Timestamp("2024-02-12") + pd.to_timedelta(seconds, "s")
    table = pd.DataFrame({"meter": "a", "time": times, "kWh": 500 + seconds / 3600})
    table.loc[90, "kWh"] = 0
    curves = wm.read_curves(table, registers="diff", step="1h")
    np.testing.assert_allclose(curves.values, np.ones((1, 24)))
    assert curves.grid.start == datetime(2024, 2, 12)


@pytest.mark.parametrize(
    "text",
    [
        "a,0.5\nb,2\n",
        "A catalog\n,period,star\n,d,\n,0.5,a\n,,\n,2,b\n,NaN,c\n",
        "# a catalog\n# ID  Mag  P(d)\na  15  0.5\n\nb  16  2\n",
        "\ufeffStern;Dauer\na;0,5\nb;2\n",
        'id,period,period_error\n"a",0.5,9\nb,2,9\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_read_periods(tmp_path, text, encoding):
    (tmp_path / "periods.txt").write_text(text, encoding)
    assert read_periods(tmp_path / "periods.txt") == {"a": 0.5, "b": 2}


def test_demo_recovers_classes_of_simulated_stars(tmp_path):
    run_command("demo", "--stars", "--export", data := tmp_path / "data")
    options = {"periods": data / "periods.csv", "classes": data / "kinds.csv"}
    result = wm.cluster_curves(data / "stars.csv", 3, by="shape", random_state=0, **options)
    assert result.summary()["known_classes"]["adjusted_rand_index"] > 0.9
    run_command("demo", "--stars", "-o", tmp_path / "result")
    assert len(pd.read_csv(tmp_path / "result/labels.csv")) == 300


@pytest.mark.parametrize("time_name", ["t", "time", "obs"])
@pytest.mark.parametrize("is_file", [False, True])
def test_the_index_of_concatenated_frames_is_not_the_time(tmp_path, time_name, is_file):
    rng = np.random.default_rng(0)
    source = pd.concat(
        pd.DataFrame({"id": name, time_name: np.sort(rng.random(60)) * 90, "flux": rng.random(60)})
        for name in "abc"
    )
    expected = wm.read_curves(source.reset_index(drop=True), bin=10)
    if is_file:
        source.to_csv(tmp_path / "stars.csv")
        source = tmp_path / "stars.csv"
    assert expected.values.shape == (3, 9)
    np.testing.assert_allclose(wm.read_curves(source, bin=10).values, expected.values)


@pytest.mark.parametrize("sentinel", [99.999, -99, 9999])
def test_folding_drops_non_detections(rng, sentinel):
    table = simulate_observations(rng)
    is_detected = table.index % 50 > 0
    expected = wm.read_curves(table[is_detected], periods=PERIODS)
    table["mag"] = table["mag"].where(is_detected, sentinel)
    curves = wm.read_curves(table, periods=PERIODS)
    np.testing.assert_allclose(curves.values, expected.values)
    assert curves.faults["non_detections"] == curves.faults["dropped"] == (~is_detected).sum()
    fluxes = wm.read_curves(table.rename(columns={"mag": "flux"}), periods=PERIODS)
    assert fluxes.faults["dropped"] == 0


def test_magnitudes_have_no_load_figures(rng):
    result = wm.cluster_curves(simulate_observations(rng), 2, by="shape", periods=PERIODS)
    assert result.group_table()[["load_factor", "share_of_total"]].isna().all(axis=None)
    assert result.summary()["notes"] == []
