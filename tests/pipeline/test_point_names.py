from datetime import datetime, timedelta

from wavemedoids.data.calendar_filter import WEEKDAY_SETS, CalendarFilter
from wavemedoids.data.time_grid import DAY, TimeGrid
from wavemedoids.pipeline.timeline import Timeline

FRIDAY = datetime(2024, 1, 5)


def test_point_names_skip_filtered_days():
    grid = TimeGrid(FRIDAY, DAY / 2, calendar=CalendarFilter(WEEKDAY_SETS["weekdays"]))
    expected = ["2024-01-05 00:00:00", "2024-01-05 12:00:00", "2024-01-08 00:00:00"]
    assert Timeline(3, grid).get_point_names().tolist() == expected


def test_point_names_keep_milliseconds():
    grid = TimeGrid(FRIDAY, timedelta(milliseconds=500))
    expected = ["2024-01-05 00:00:00.000", "2024-01-05 00:00:00.500"]
    assert Timeline(2, grid).get_point_names().tolist() == expected


def test_point_names_of_undated_weeks_have_weekday():
    grid = TimeGrid(FRIDAY, DAY, has_dates=False)
    expected = ["Fri 00:00:00", "Sat 00:00:00"]
    assert Timeline(2, grid, per="week").get_point_names().tolist() == expected
