"""Alignment of new curves to a model."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.preprocessing.alignment import align_to_model
from wavemedoids.readers import ReadOptions, open_curves

DAY = timedelta(days=1)


def open_january(step=DAY):
    curves = Curves(np.arange(31.0)[None], grid=TimeGrid(datetime(2024, 1, 1), step))
    return open_curves(curves, ReadOptions(), ExecutionContext())


@pytest.mark.parametrize(
    ("model_start", "first_point"),
    [(datetime(2024, 1, 17), 16), (datetime(2023, 12, 7), 3), (datetime(2024, 1, 30), 1)],
)
def test_align_to_model_selects_same_period_or_weekday(model_start, first_point):
    aligned = align_to_model(open_january(), 7, TimeGrid(model_start, DAY), None)
    assert aligned.read_batch([0]).values.ravel().tolist() == list(
        range(first_point, first_point + 7)
    )
    assert aligned.schema.grid.start.weekday() == model_start.weekday()


def test_align_to_model_suggests_step_for_finer_input():
    with pytest.raises(InputError, match="step='1 day'"):
        align_to_model(open_january(DAY / 2), 7, TimeGrid(datetime(2024, 1, 1), DAY), None)
