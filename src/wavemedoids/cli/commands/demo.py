"""`wavemedoids demo`."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from wavemedoids.cli import options
from wavemedoids.cli.commands.cluster import cluster_to_directory
from wavemedoids.cli.console import print_line
from wavemedoids.data import Curves
from wavemedoids.datasets import (
    GRID,
    HOUSEHOLD_CLASSES,
    POINTS_PER_DAY,
    STAR_CLASSES,
    simulate_households,
    simulate_variable_stars,
)
from wavemedoids.output.csv_writer import Column, write_csv
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.options import ClusteringOptions
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.preprocessing import PreprocessingOptions
from wavemedoids.preprocessing.irregular import grid_irregular_readings
from wavemedoids.utils.atomic import stage_files

N_CLUSTERED_METERS, N_EXPORTED_METERS = 1000, 120
N_CLUSTERED_STARS, N_EXPORTED_STARS = 300, 60
CLASSES_FILE = "kinds.csv"
FEBRUARY = range(28 * POINTS_PER_DAY)
MARCH = range(FEBRUARY.stop, FEBRUARY.stop + 31 * POINTS_PER_DAY)
MONTHS = {"february.csv": FEBRUARY, "march.csv": MARCH}

type Tables = dict[str, dict[str, Column]]  # columns by name, by file name


@click.command()
@options.add_output_directory_option(default="wavemedoids-demo", show_default=True)
@click.option(
    "--export",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Instead, write the simulated readings to a new directory, to try the commands on.",
)
@click.option("--stars", is_flag=True, help="Simulate light curves of variable stars instead.")
@options.add_execution_context
def demo(output: str, export: Path | None, stars: bool, context: ExecutionContext) -> None:
    """Cluster simulated households by when they use electricity, or stars. It needs no input."""
    if export:
        *names, last_name = context.communicator.run_on_root(lambda: write_export(export, stars))
        print_line(f"Wrote simulated data to {export}: {', '.join(names)} and {last_name}.")
        return
    if stars:
        curves = _fold_simulated_stars()
        n_clusters = len(STAR_CLASSES)
        by = "shape"
    else:
        curves = simulate_households(N_CLUSTERED_METERS, len(FEBRUARY))
        n_clusters, by = len(HOUSEHOLD_CLASSES), "profile"
    demo_options = ClusteringOptions.from_keywords(n_clusters, random_state=0, by=by)
    cluster_to_directory(curves, output, demo_options, context)


def _fold_simulated_stars() -> Curves:
    survey = simulate_variable_stars(N_CLUSTERED_STARS)
    ids, rows = np.unique(survey.stars, return_inverse=True)
    folding = PreprocessingOptions(periods=survey.periods, unit="mag")
    curves = grid_irregular_readings(ids, rows, survey.times, survey.magnitudes, folding, False)
    labels = np.array([survey.classes[name] for name in ids])
    return replace(curves, labels=labels, unit="mag", description="simulated variable stars")


def _build_household_tables() -> Tables:
    """Return a long table per month, and the classes."""
    households = simulate_households(N_EXPORTED_METERS, MARCH.stop)
    assert households.ids is not None and households.labels is not None
    times = Timeline(MARCH.stop, GRID).get_point_names()
    tables = dict[str, dict[str, Column]]()
    for name, month in MONTHS.items():
        values = households.values[:, month]
        rows, points = np.nonzero(~np.isnan(values))
        tables[name] = {
            "meter": households.ids[rows],
            "time": times[month][points],
            "kWh": values[rows, points],
        }
    return tables | {CLASSES_FILE: {"meter": households.ids, "kind": households.labels}}


def _build_star_tables() -> Tables:
    """Return a long table of observations, the periods and the classes."""
    survey = simulate_variable_stars(N_EXPORTED_STARS)
    names = list(survey.periods)
    periods = np.array(list(survey.periods.values()))
    return {
        "stars.csv": {"star": survey.stars, "mjd": survey.times, "mag": survey.magnitudes},
        "periods.csv": {"star": names, "period": periods},
        CLASSES_FILE: {"star": names, "kind": list(survey.classes.values())},
    }


def write_export(directory: Path, stars: bool = False) -> list[str]:
    """Create `directory` with CSV files of households or `stars`, and return their names."""
    tables = _build_star_tables() if stars else _build_household_tables()

    def select_names() -> list[str]:
        if os.path.lexists(directory):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(directory))
        return list(tables)

    with stage_files(directory, select_names) as staging:
        for name, columns in tables.items():
            with staging.open(name) as file:
                write_csv(file, list(columns), [list(columns.values())])
    return list(tables)
