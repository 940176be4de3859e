"""The result directory of a forecast."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np

from wavemedoids.data.time_grid import format_time
from wavemedoids.output.artifacts import Content, Table
from wavemedoids.output.directory import write_directory
from wavemedoids.output.report.forecast import render_forecast_report
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.forecast.results import ForecastData
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array

FORECAST_FILES = ("forecast.csv", "backtest.csv", "labels.csv", "report.html")


def write_forecast(
    data: ForecastData,
    path: str | os.PathLike[str],
    context: ExecutionContext,
    inputs: Collection[Path],
) -> None:
    """Write `FORECAST_FILES` and summary.json. Collective."""
    label_batches = (
        [data.metadata.get_output_ids(np.asarray(data.rows[rows])), data.labels[rows]]
        for rows in iter_slices(0, len(data.rows), ROW_BATCH_SIZE)
    )
    contents: list[Content] = [
        _build_table(data.get_columns()),
        _build_table(data.get_backtest_columns()),
        Table(["id", "cluster"], label_batches, is_distributed=True),
        partial(render_forecast_report, data),
    ]
    files = dict(zip(FORECAST_FILES, contents, strict=True))
    write_directory(
        path, files, data.to_json(), context.communicator, inputs, context.n_threads, context.timer
    )


def _build_table(columns: dict[str, Array]) -> Table:
    times = [format_time(time) for time in columns["time"].tolist()]
    return Table(list(columns), [list((columns | {"time": np.array(times, object)}).values())])
