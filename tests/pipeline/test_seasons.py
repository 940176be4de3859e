"""Seasons follow the hemisphere: that of the option, or else of the time zone."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.data.hemispheres import find_hemisphere


def simulate_january(zone=None):
    times = pd.date_range("2024-01-01", periods=14 * 24, freq="h", tz=zone, name="time")
    return pd.DataFrame(np.random.default_rng(0).random((len(times), 3)), times, list("abc"))


def get_seasons(result):
    return set(result.typical_profiles().columns.get_level_values("season"))


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        *((zone, "south") for zone in ("Australia/Sydney", "Australia/NSW", "America/Sao_Paulo")),
        *((zone, "north") for zone in ("Europe/London", "US/Eastern", "Asia/Vladivostok")),
        *((zone, None) for zone in ("UTC", "Etc/GMT-10", "+10:00", None)),
    ],
)
def test_find_hemisphere(zone, expected):
    assert find_hemisphere(zone) == expected


@pytest.mark.parametrize("per", [None, "day"])
@pytest.mark.parametrize(
    ("zone", "options", "expected"),
    [
        (None, {}, "winter"),
        (None, {"hemisphere": "south"}, "summer"),
        (None, {"input_timezone": "Pacific/Auckland"}, "summer"),
        ("UTC", {"timezone": "Africa/Johannesburg"}, "summer"),
        ("Australia/Sydney", {}, "summer"),
        ("Australia/Sydney", {"hemisphere": "north"}, "winter"),
        ("Europe/Paris", {}, "winter"),
    ],
)
def test_season_follows_option_or_zone(zone, options, expected, per):
    result = wm.cluster_curves(simulate_january(zone), 2, per=per, **options)
    assert get_seasons(result) == {expected}


def test_converted_file_and_model_store_hemisphere(tmp_path):
    path, converted = tmp_path / "meters.csv", tmp_path / "curves.npy"
    simulate_january().to_csv(path)
    run_command("convert", path, "--input-timezone", "Australia/Perth", "-o", converted)
    run_command("cluster", converted, "-k", 2, "-o", tmp_path / "out")
    assert "Winter is June to August" in (tmp_path / "out/report.html").read_text()
    model = wm.load(tmp_path / "out")
    assert get_seasons(model.assign(converted)) == {"summer"}
    assert get_seasons(model.assign(simulate_january("Europe/Paris"))) == {"winter"}


def test_nem12_is_southern(tmp_path):
    days = [f"300,202401{day:02},{','.join(['1', '2', '4'] * 16)},A,,,," for day in range(1, 4)]
    lines = ["100,NEM12,202402010000,A,B", "200,NMI0000001,E1,1,E1,N1,1,kWh,30,", *days, "900"]
    (tmp_path / "meter.csv").write_text("\n".join(lines))
    assert get_seasons(wm.cluster_curves(tmp_path / "meter.csv", 1)) == {"summer"}


@pytest.mark.parametrize(("hemisphere", "season"), [(None, "summer"), ("south", "winter")])
def test_note_states_assumed_hemisphere(hemisphere, season):
    times = pd.date_range("2023-01-01", "2023-12-31 18:00", freq="6h")
    load = pd.Series(1.0 + times.month.isin([6, 7, 8]), times)
    summary = wm.cluster_curves(load, 1, hemisphere=hemisphere).summary()
    assert f"{season} peak" in summary["groups"][0]["description"]
    assert any("--hemisphere" in note for note in summary["notes"]) == (hemisphere is None)
