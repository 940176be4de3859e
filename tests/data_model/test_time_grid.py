"""Time grids and durations."""

from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.data import TimeGrid
from wavemedoids.data.time_grid import format_duration, parse_duration

GRID = TimeGrid(datetime(2024, 1, 1, 6), timedelta(minutes=30))


def test_time_grid_converts_between_times_and_indices():
    assert GRID.get_time(3) == GRID.shift_start(3).start == datetime(2024, 1, 1, 7, 30)
    assert GRID.get_point_index(datetime(2024, 1, 1, 7, 1)) == 3
    assert GRID.get_point_index(datetime(2024, 1, 1, 5)) == -2


def test_time_grid_round_trips_through_json():
    assert GRID.to_json() == {"start": "2024-01-01T06:00:00", "step_seconds": 1800, "dated": True}
    assert TimeGrid.from_json(GRID.to_json()) == GRID


@given(st.integers(1, 99_999))
def test_parse_duration_inverts_format_duration(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))).total_seconds() == seconds
