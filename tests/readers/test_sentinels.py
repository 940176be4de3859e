"""Numbers such as -9999 in place of missing readings."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm


@pytest.fixture
def readings(rng):
    times = pd.date_range("2024-01-01", periods=72, freq="h", name="time")
    return pd.DataFrame(rng.normal(size=(72, 6)).round(3), times, list("abcdef"))


@pytest.mark.parametrize("sentinel", [-999, -9999, -9999.9, -99999])
@pytest.mark.parametrize("layout", ["columns", "wide", "long", "frame"])
def test_sentinels_are_gaps(readings, tmp_path, layout, sentinel, dtype):
    readings.iloc[[5, 30, 31], 1] = readings.iloc[9, 4] = np.nan
    source = frame = readings.fillna(sentinel).astype(dtype)
    if layout != "frame":
        source = tmp_path / "meters.csv"
        long = frame.melt(var_name="meter", value_name="kWh", ignore_index=False)
        {"columns": frame, "wide": frame.T, "long": long}[layout].to_csv(source)
    curves = wm.read_curves(source, dtype=np.dtype(dtype).name)
    np.testing.assert_allclose(curves.values, readings.interpolate().T, atol=1e-6)
    assert [curves.faults[name] for name in ("sentinels", "dropped", "filled")] == [4, 4, 4]
    assert frame.notna().all(axis=None)


def test_net_meter_keeps_a_reading_that_equals_a_sentinel(readings):
    readings = (200 * readings).round()
    readings.iloc[5, 1] = -999
    curves = wm.read_curves(readings)
    np.testing.assert_array_equal(curves.values, readings.T)
    assert "sentinels" not in curves.faults


def test_meter_of_only_sentinels_is_excluded(readings):
    readings["c"] = -9999.0
    assert list(wm.read_curves(readings).set_aside) == [2]
