from datetime import datetime, timedelta

import pytest

from wavemedoids.data import TimeGrid
from wavemedoids.output.report.axes import compute_time_ticks, compute_value_ticks
from wavemedoids.pipeline.timeline import Timeline


@pytest.mark.parametrize(
    ("n_days", "expected"),
    [(1, (5, "12:00")), (30, (17 + 4 * 24, "08 Jan")), (365, (17 + 88 * 24, "Apr 2024"))],
)
def test_time_ticks_follow_grid(n_days, expected):
    timeline = Timeline(24 * n_days, TimeGrid(datetime(2024, 1, 3, 7), timedelta(hours=1)))
    assert compute_time_ticks(timeline, timeline.get_full_view())[0] == expected


@pytest.mark.parametrize(
    ("high", "expected"), [(2000, "0 500 1000 1500 2000"), (20_000, "0 5k 10k 15k 20k")]
)
def test_value_ticks_use_prefix_for_large_values(high, expected):
    assert [label for _, label in compute_value_ticks(0, high)] == expected.split()
