from datetime import datetime, timedelta

import numpy as np
import pandas as pd

import wavemedoids as wm
from wavemedoids.data import TimeGrid
from wavemedoids.output.report import charts


def test_profile_charts_show_quantiles_of_mean_days_and_weeks(rng, get_report_data):
    grid = TimeGrid(datetime(2024, 1, 3, 7), timedelta(hours=1))  # a Wednesday
    values = rng.lognormal(size=(40, 400))
    result = wm.cluster_curves(wm.Curves(values, grid=grid), 2, random_state=0)
    times = pd.date_range(grid.start, periods=400, freq="h")
    members = pd.DataFrame(values[result.labels == 0].T)
    day, week, *_ = charts.build_profile_charts(get_report_data(result), 0)
    for chart, hours in ((day, times.hour), (week, times.day_of_week * 24 + times.hour)):
        means = members.groupby(np.asarray(hours)).mean()
        outer_band, _, median, medoid = chart.marks
        np.testing.assert_allclose(outer_band.y[: len(means)], means.quantile(0.1, axis=1))
        np.testing.assert_allclose(median.y, means.median(axis=1))
        expected = pd.Series(values[result.medoids[0]]).groupby(np.asarray(hours)).mean()
        np.testing.assert_allclose(medoid.y, expected)
    assert day.x_ticks[1] == (6, "06:00") and week.x_ticks[2] == (48, "Wed")
