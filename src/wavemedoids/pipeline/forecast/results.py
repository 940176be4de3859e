"""A forecast and its backtest, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from wavemedoids.data import CurveMetadata
from wavemedoids.data.time_grid import format_time
from wavemedoids.data.units import format_point_unit
from wavemedoids.forecasting.scores import MethodScore
from wavemedoids.pipeline.forecast.history import DaySpan
from wavemedoids.pipeline.results import PROGRAM_NAME
from wavemedoids.utils.json_values import to_json_value
from wavemedoids.utils.types import Array
from wavemedoids.utils.version import VERSION

TOTAL_NAME = "total"
# The methods of a backtest, by their keys in summary.json.
METHOD_NAMES = {
    "clustered": "this forecast",
    "ungrouped": "the same model on the total",
    "random_groups": "the same model on random clusters",
    "naive_day": "seasonal naive: yesterday",
    "naive_week": "seasonal naive: last week",
}


@dataclass(frozen=True)
class Backtest:
    """Day-ahead forecasts of the total on `span`. `actual` is NaN where it was not observed."""

    span: DaySpan
    actual: Array
    forecast: Array
    lower: Array
    upper: Array
    scores: list[MethodScore]
    cluster_errors: Array  # mean absolute errors
    cluster_loads: Array  # mean absolute loads
    hour_errors: Array
    weekday_errors: Array

    @property
    def coverage(self) -> float:
        """The fraction of the observed points that lie within the interval."""
        is_inside = (self.lower <= self.actual) & (self.actual <= self.upper)
        return float(is_inside[np.isfinite(self.actual)].mean())

    def to_json(self) -> dict[str, Any]:
        """Return the entry `backtest` of summary.json."""
        methods = {score.method: _convert_score_to_json(score) for score in self.scores}
        return {
            "start": format_time(self.span.grid.start),
            "n_days": self.span.n_days,
            "mae": to_json_value(self.scores[0].mae),
            "mae_percent": to_json_value(self.scores[0].mae_percent),
            "coverage": self.coverage,
            "methods": methods,
            "mae_by_hour": self.hour_errors.tolist(),
            "mae_by_weekday": self.weekday_errors.tolist(),
        }


@dataclass(frozen=True)
class ForecastData:
    """The forecasts on `span`. The arrays have a row per cluster, and a last one for the total."""

    span: DaySpan
    forecast: Array
    lower: Array
    upper: Array
    recent_total: Array  # the days before `span`
    backtest: Backtest | None
    sizes: Array
    labels: Array  # of the meters in `rows`
    rows: range
    metadata: CurveMetadata
    input_description: str
    unit: str | None
    is_energy: bool
    options: dict[str, Any]
    notes: list[str]

    @property
    def value_unit(self) -> str:
        """The unit of a point, such as "kWh per 30 minutes", or "" if it is unknown."""
        return format_point_unit(self.unit, self.is_energy, self.span.grid.step)

    def get_columns(self) -> dict[str, Array]:
        """Return the columns of forecast.csv: the clusters in turn, then the total."""
        names = [*map(str, range(len(self.sizes))), TOTAL_NAME]
        times = self.span.get_times().ravel()
        columns = {name: getattr(self, name).ravel() for name in ("forecast", "lower", "upper")}
        return {
            "time": np.tile(times, len(names)),
            "group": np.repeat(names, len(times)),
            **columns,
        }

    def get_backtest_columns(self) -> dict[str, Array]:
        """Return the columns of backtest.csv, which are empty without a backtest."""
        backtest, names = self.backtest, ("actual", "forecast", "lower", "upper")
        span = backtest.span if backtest else self.span.select_days(0, 0)
        columns = {name: np.ravel(getattr(backtest, name) if backtest else []) for name in names}
        return {"time": span.get_times().ravel(), **columns}

    def to_json(self) -> dict[str, Any]:
        """Return the content of summary.json."""
        clusters = [{"cluster": i, "size": size} for i, size in enumerate(self.sizes.tolist())]
        if self.backtest:
            for cluster, error in zip(clusters, self.backtest.cluster_errors.tolist(), strict=True):
                cluster["mae"] = error
        return {
            "program": PROGRAM_NAME,
            "version": VERSION,
            "input": self.input_description,
            "unit": self.unit,
            "n_meters": int(self.sizes.sum()),
            "n_clusters": len(self.sizes),
            "start": format_time(self.span.grid.start),
            "horizon_days": self.span.n_days,
            "groups": clusters,
            "backtest": self.backtest and self.backtest.to_json(),
            "notes": self.notes,
            "options": self.options,
        }


def _convert_score_to_json(score: MethodScore) -> dict[str, Any]:
    entries = {name: to_json_value(value) for name, value in asdict(score).items()}
    entries["ratio_interval"] = list(map(to_json_value, score.ratio_interval))
    del entries["method"]
    return entries
