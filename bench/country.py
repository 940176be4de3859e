"""Time the command on many millions of simulated curves: `python -m bench.country --help`."""

import os
import statistics
import tempfile
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

from bench import datasets
from bench.harness import markdown
from bench.harness.command import run_cluster_command
from wavemedoids.medoids import defaults
from wavemedoids.output.csv_writer import write_csv
from wavemedoids.readers.formats.npy import write_npy_header

N_POINTS = 48
SIMULATION_BATCH_SIZE = 100_000
READ_BATCH_BYTES = 2**22
CSV_DECIMALS = 3
PREDICTED_CURVES, PREDICTED_RANK_COUNTS = 10**9, (64, 1000)
SMALL_RUN_FRACTION = 0.1
GROWING_STAGES = ("labels", "sums", "write")  # The others work on samples of a bounded size.
MAX_RANKS_BY_STAGE = {"search": defaults.N_SUBSAMPLES}  # A subsample is searched by one rank.
SCALING_CONFIGURATIONS = {"one thread": (1, 1), "two threads": (1, 2), "two ranks": (2, 1)}

curves_option = click.option("--curves", "n_curves", default=20_000_000, show_default=True)
recipe_option = click.option("--by", default="energy", show_default=True)
k_option = click.option("-k", default=10, show_default=True)
repeats_option = click.option("--repeats", default=3, show_default=True)


@click.group()
def main():
    """Time `wavemedoids cluster` on simulated daily curves. The file is written to TMPDIR."""


@main.command("stages")
@curves_option
@recipe_option
@k_option
@click.option("--ranks", "n_ranks", default=1, show_default=True)
@click.option("--threads", "n_threads", default=2, show_default=True)
def measure_stages(n_curves, by, k, n_ranks, n_threads):
    """Print the time of each stage from summary.json, and the peak private memory."""
    with create_input(n_curves) as path:
        fill_page_cache(path)
        run = run_cluster_command(path, ["-k", k, "--by", by], n_ranks, n_threads)
    rows = [[stage, markdown.format_duration(time)] for stage, time in run.stage_seconds.items()]
    rows.append(["total", markdown.format_duration(run.seconds)])
    rows.append(["peak private memory", f"{run.peak_private_bytes / 1e6:,.0f} MB"])
    print(f"{n_curves:,} curves, by {by}, k = {k}, {n_ranks} x {n_threads} threads\n")
    print(markdown.format_table(["stage", "measured"], rows))


@main.command("scaling")
@curves_option
@recipe_option
@k_option
@repeats_option
@click.option("--csv", "is_csv", is_flag=True, help="Read a long CSV file. Use fewer --curves.")
def measure_scaling(n_curves, by, k, repeats, is_csv):
    """Compare two threads, and two ranks, with one thread."""
    with create_input(n_curves, is_csv) as path:
        runs = [(path, *counts) for counts in SCALING_CONFIGURATIONS.values()]
        totals = [sum(stages.values()) for stages in measure_medians(runs, by, k, repeats)]
    rows = [
        [name, markdown.format_duration(seconds), f"{totals[0] / seconds:.2f}x"]
        for name, seconds in zip(SCALING_CONFIGURATIONS, totals, strict=True)
    ]
    print(f"{n_curves:,} curves from {path.name}, by {by}, k = {k}\n")
    print(markdown.format_table(["run", "time", "speedup"], rows))


@main.command("predict")
@curves_option
@recipe_option
@k_option
@repeats_option
def predict_efficiency(n_curves, by, k, repeats):
    """Estimate each stage's serial time, and predict a billion curves on many ranks.

    A stage that takes t1 on one rank and t2 on two has the serial time 2 t2 - t1, and at most t2.
    That is measured on a tenth of the curves, where it is less noisy. The rest is extrapolated from
    both sizes.
    """
    n_small = int(n_curves * SMALL_RUN_FRACTION)
    with create_input(n_small) as small_path, create_input(n_curves) as path:
        runs = [(small_path, 1, 1), (small_path, 2, 1), (path, 1, 1)]
        one_rank, two_ranks, large = measure_medians(runs, by, k, repeats)
    rows, predictions = [], dict.fromkeys((1, *PREDICTED_RANK_COUNTS), 0.0)
    for stage, seconds in large.items():
        serial = min(max(0, 2 * two_ranks[stage] - one_rank[stage]), two_ranks[stage])
        per_curve = max(0, seconds - one_rank[stage]) / (n_curves - n_small)
        if stage not in GROWING_STAGES:
            per_curve = 0
        total = seconds + per_curve * (PREDICTED_CURVES - n_curves)
        for n_ranks in predictions:
            n_busy = min(n_ranks, MAX_RANKS_BY_STAGE.get(stage, n_ranks))
            predictions[n_ranks] += serial + max(0, total - serial) / n_busy
        durations = map(markdown.format_duration, (seconds, serial))
        rows.append([stage, *durations, f"{min(1, serial / seconds):.0%}"])
    print(f"Measured: {n_curves:,} curves, by {by}, k = {k}, one thread per rank\n")
    print(markdown.format_table(["stage", "one rank", "serial", "serial fraction"], rows))
    print(f"\nA prediction, not a measurement: {PREDICTED_CURVES:,} curves\n")
    rows = [
        [f"{count:,}", markdown.format_duration(time), f"{predictions[1] / time / count:.0%}"]
        for count, time in predictions.items()
    ]
    print(markdown.format_table(["ranks", "time", "efficiency"], rows))


def measure_medians(runs, by, k, repeats):
    """Interleave the `(path, n_ranks, n_threads)` runs. Return each one's median stage times."""

    def measure_run(path, n_ranks, n_threads):
        fill_page_cache(path)
        return run_cluster_command(path, ["-k", k, "--by", by], n_ranks, n_threads)

    rounds = [[measure_run(*run) for run in runs] for _ in range(repeats)]
    return [
        {
            stage: statistics.median(run.stage_seconds[stage] for run in samples)
            for stage in samples[0].stage_seconds
        }
        for samples in zip(*rounds, strict=True)
    ]


@contextmanager
def create_input(n_curves, is_csv=False):
    """Yield a temporary file of simulated days: a .npy array, or a CSV file of readings."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "readings.csv" if is_csv else "days.npy")
        with path.open("wb") as file:
            if is_csv:
                write_csv(file, ["meter", "time", "kWh"], iter_reading_batches(n_curves))
            else:
                write_npy_header(file, (n_curves, N_POINTS), np.dtype(np.float32))
                file.writelines(curves for _, curves in iter_curve_batches(n_curves))
            file.flush()
            os.fsync(file.fileno())  # Otherwise the write-back would run during the timing.
        yield path


def fill_page_cache(path):
    with path.open("rb") as file:
        while file.read(READ_BATCH_BYTES):
            pass


def iter_curve_batches(n_curves):
    for start in range(0, n_curves, SIMULATION_BATCH_SIZE):
        batch_size = min(SIMULATION_BATCH_SIZE, n_curves - start)
        yield start, datasets.simulate_loads(batch_size, N_POINTS, seed=start)


def iter_reading_batches(n_curves):
    times = np.datetime64("2024-03-04T00:00") + np.arange(N_POINTS) * np.timedelta64(30, "m")
    for start, curves in iter_curve_batches(n_curves):
        meters = np.char.add("m", np.arange(start, start + len(curves)).astype("U9"))
        values = curves.astype(np.float64).round(CSV_DECIMALS).ravel()
        yield [np.repeat(meters, N_POINTS), np.tile(times.astype("U16"), len(curves)), values]


if __name__ == "__main__":
    main()
