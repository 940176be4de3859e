"""Cumulative register readings."""

import numpy as np
import pytest

from tests.support.meter_exports import assert_curves_equal, simulate_table, to_dated_wide, to_long
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves


@pytest.mark.parametrize("layout", [to_long, to_dated_wide])
def test_registers_are_detected_and_differenced(layout):
    table = simulate_table([f"m{i}" for i in range(10)])
    table.iloc[0] = 0
    totals = table.cumsum(axis=1) + 500
    totals.iloc[1, 50:] -= 500
    with pytest.raises(InputError, match=r"never decrease.*registers='diff'.*registers='keep'"):
        read_curves(layout(totals))
    assert_curves_equal(read_curves(layout(totals), registers="keep"), totals)
    curves = read_curves(layout(totals), registers="diff")
    np.testing.assert_allclose(curves.values[2:], table.iloc[2:, 1:], atol=1e-9)
    assert curves.values.min() == 0 and curves.faults["register_resets"] == 1
    hourly = read_curves(layout(totals), registers="diff", step="1h").values[2]
    np.testing.assert_allclose(hourly, table.to_numpy()[2, 1:-1].reshape(-1, 2).sum(1), atol=1e-9)
