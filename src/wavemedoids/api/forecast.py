"""`forecast_curves` and its result."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from wavemedoids.api.clustering import Clustering
from wavemedoids.api.functions import load
from wavemedoids.api.results import Model
from wavemedoids.data.time_grid import format_time
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.output.forecast import write_forecast
from wavemedoids.parallel.communicator import Comm
from wavemedoids.parallel.context import ExecutionContext, open_context
from wavemedoids.pipeline.forecast.options import (
    DEFAULT_CLUSTER_COUNT,
    ForecastOptions,
    HolidaysLike,
)
from wavemedoids.pipeline.forecast.results import ForecastData
from wavemedoids.pipeline.forecast.run import run_forecast
from wavemedoids.readers import ReadOptions
from wavemedoids.readers.input_paths import list_input_paths
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.formatting import format_count
from wavemedoids.utils.types import Array, DataFrame, Figure, Seed
from wavemedoids.utils.validation import resolve_seed


def forecast_curves(
    source: Any,
    n_clusters: int = DEFAULT_CLUSTER_COUNT,
    *,
    model: Model | Clustering | str | os.PathLike[str] | None = None,
    horizon_days: int = 1,
    backtest_days: int | None = None,
    by: str | None = None,
    level: float = 0.9,
    holidays: HolidaysLike | None = None,
    covariates: Any = None,
    random_state: Seed = 0,
    comm: Comm = None,
    n_threads: int | None = None,
    **reading: Any,
) -> Forecast:
    """Cluster meters, forecast the summed load of each cluster, and backtest the total.

    The forecast starts after the last whole day. Gaps, and the time before a meter joins or after
    it leaves, are imputed, so the total is always of the same meters.

    Parameters
    ----------
    source : path-like, list of path-like, DataFrame, Series, Curves or array-like
        At least 14 days of timestamped readings: anything that `read_curves` takes.
    n_clusters : int, default=8
        The number of clusters, at most 200. Fewer distinct meters give fewer clusters. It is
        ignored if `model` is set.
    model : Model, Clustering or path-like, optional
        Take the clusters from this model. Only days after its fitted period are backtested.
    horizon_days : int, default=1
        The number of days to forecast, from 1 to 7.
    backtest_days : int, optional
        The number of last days that are each forecast one day ahead, from earlier days only. By
        default a quarter of the span; 0 for no backtest. The clusters come from the days before.
    by : str, optional
        The recipe that clusters the meters, as in `cluster_curves`. By default "rhythm".
    level : float, default=0.9
        The coverage of the prediction intervals: from 0.5 to 0.999, or the same as a percentage.
    holidays : str, path-like or iterable of dates, optional
        A code of the ``holidays`` package such as "CH" or "GB-ENG", a file of dates, or the dates.
    covariates : path-like, DataFrame or Series, optional
        Timestamped series such as temperature. They must cover the horizon.
    random_state : int, Generator or None, default=0
        The seed of the clusters, the random clusters and the bootstrap.
    comm : mpi4py communicator, optional
        All ranks make the same call, and each reads its own meters.
    n_threads : int, optional
        By default this rank's usable cores.
    **reading
        The options of `read_curves`, such as ``step="1h"``.

    Returns
    -------
    Forecast
        The forecast and the backtest as DataFrames, with their summary.

    Raises
    ------
    InputError
        If the input has no timestamps or fewer than 14 whole days, or a covariate ends too early.
    OptionError
        If an option is invalid.

    Notes
    -----
    The forecaster builds on the kernel wavelet functional (KWF) method of Antoniadis, Brossat,
    Cugliari and Poggi.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> hours = np.arange(28 * 24)
    >>> loads = [[2], [3]] + np.sin(2 * np.pi * hours / [[24], [12]])
    >>> result = wm.forecast_curves(loads, 2, grid_start="2024-01-01", grid_step="1h")
    >>> total = result.to_frame()["total"]
    >>> str(total.index[0]), round(float(total.iloc[0]), 2)
    ('2024-01-29 00:00:00', 5.0)
    """
    with open_context(comm, n_threads) as context:
        fitted_model = _resolve_model(model)
        options = ForecastOptions(
            read=ReadOptions.from_keywords(**reading),
            n_clusters=n_clusters,
            model=fitted_model,
            by=by,
            horizon_days=horizon_days,
            backtest_days=backtest_days,
            level=level,
            holidays=holidays,
            covariates=covariates,
            seed=resolve_seed(random_state),
        )
        data = run_forecast(source, options, context)
        input_paths = list_input_paths(source, *options.list_calendar_files())
        return Forecast(data, context, input_paths)


class Forecast:
    """The result of `forecast_curves`.

    Under MPI, `labels` and `ids` cover the rank's own meters, and all ranks call `save` together.

    Attributes
    ----------
    forecast : DataFrame
        The columns of forecast.csv: time, group, forecast, lower and upper.
    backtest : DataFrame
        The columns of backtest.csv: time, actual, forecast, lower and upper.
    labels : ndarray of shape (n_meters,)
        Each meter's cluster, or -1 if the meter is not part of the total.
    ids : ndarray of shape (n_meters,)
        Each meter's id.
    sizes : ndarray of shape (n_clusters,)
        The number of meters in each cluster.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> load = np.tile([1.0, 3.0], (1, 20))
    >>> result = wm.forecast_curves(load, grid_start="2024-01-01", grid_step="12h")
    >>> result.forecast["forecast"].tolist(), len(result.backtest)
    ([1.0, 3.0, 1.0, 3.0], 10)
    """

    def __init__(
        self, data: ForecastData, context: ExecutionContext, input_paths: Sequence[Path]
    ) -> None:
        self._data, self._context, self._input_paths = data, context, input_paths
        self.labels, self.sizes = data.labels, data.sizes

    def __reduce__(self) -> tuple[Any, ...]:
        return Forecast, (self._data, ExecutionContext(), ())

    def __repr__(self) -> str:
        span, backtest = self._data.span, self._data.backtest
        text = f"{format_count(span.n_days, 'day')} from {span.grid.start:%Y-%m-%d}"
        text += f" in {format_count(len(self.sizes), 'cluster')}"
        if backtest:
            text += f", backtest error {backtest.scores[0].mae_percent:.2f}%"
        return f"<Forecast: {text}>"

    def _repr_html_(self) -> str:
        data = self._data
        times = [format_time(time) for time in data.span.get_times().ravel().tolist()]
        columns = {"time": times, "total": data.forecast[-1].ravel().tolist()}
        return render_html_view(self, columns, data.notes)

    @cached_property
    def forecast(self) -> DataFrame:
        """The columns of forecast.csv."""
        return _create_frame(self._data.get_columns())

    @cached_property
    def backtest(self) -> DataFrame:
        """The columns of backtest.csv."""
        return _create_frame(self._data.get_backtest_columns())

    @cached_property
    def ids(self) -> Array:
        """Each meter's id."""
        return self._data.metadata.get_ids(slice(self._data.rows.start, self._data.rows.stop))

    def to_frame(self) -> DataFrame:
        """Return the point forecasts, indexed by time, in the columns "0", "1", ... and "total"."""
        frame = self.forecast.pivot(index="time", columns="group", values="forecast")
        return frame[self.forecast["group"].unique()]

    def summary(self) -> dict[str, Any]:
        """Return the entries of summary.json, with the errors of all backtested methods."""
        return self._data.to_json()

    def plot(self) -> Figure:
        """Return a matplotlib figure of the total's forecast, the backtest and its errors."""
        from wavemedoids.output.report.figure import draw_chart_rows
        from wavemedoids.output.report.forecast import LEGEND, build_figure_rows

        return draw_chart_rows(build_figure_rows(self._data), LEGEND)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result directory, completely or not at all.

        Parameters
        ----------
        path : path-like
            The directory. An earlier forecast in it is replaced.

        Raises
        ------
        OutputError
            If writing would replace an input, a model or a file that is not part of a result.
        """
        write_forecast(self._data, path, self._context, self._input_paths)


def _resolve_model(model: object) -> Model | None:
    if isinstance(model, str | os.PathLike):
        return load(model)
    if isinstance(model, Clustering):
        return model.model
    if model is None or isinstance(model, Model):
        return model
    raise OptionError(
        t"{Option('model')} must be a Model, a Clustering or a path; got {type(model).__name__}."
    )


def _create_frame(columns: dict[str, Array]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)
