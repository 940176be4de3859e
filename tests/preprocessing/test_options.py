"""Validation of the preprocessing options."""

import json

import numpy as np
import pytest

from tests.support.meter_exports import simulate_table, to_long
from wavemedoids.exceptions import OptionError
from wavemedoids.preprocessing import PreprocessingOptions
from wavemedoids.preprocessing.options import select_persistent_options
from wavemedoids.readers import read_curves

LONG = to_long(simulate_table())


@pytest.mark.parametrize(
    "options",
    [
        {"per": "month"},
        {"step": "soon"},
        {"step": 30},
        {"timezone": "Mars/Olympus"},
        {"start": "1/2/2021"},
        {"start": "2021-02-01", "end": "2021-01-01"},
        {"max_missing": 20},
        {"resample": 1},
        {"dtype": int},
    ],
)
def test_read_curves_rejects_invalid_option(options):
    with pytest.raises(OptionError, match="must") as error:
        read_curves(LONG, **options)
    assert error.value.parameter == next(iter(options))


@pytest.mark.parametrize("options", [{"per": "day"}, {"step": "1h"}, {"start": "2021-01-01"}])
def test_time_options_require_timestamps(options):
    with pytest.raises(OptionError, match="needs timestamps") as error:
        read_curves(np.ones((3, 48)), **options)
    assert error.value.parameter == next(iter(options))


def test_persistent_options_are_json_values_without_window():
    options = PreprocessingOptions(
        step="60min", start="2024-01-01", resample=np.int64(8), dtype=np.float32
    )
    expected = {"step": "1 hour", "resample": 8, "max_missing": 0.25, "dtype": "float32"}
    assert json.dumps(select_persistent_options(vars(options))) == json.dumps(expected)
