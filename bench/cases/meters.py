"""The quality rules, and representative days beside tsam."""

from unittest import mock

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, bind_modules, create_temporary_directory, register_case

POINTS_PER_DAY = 48


@register_case(n=50_000, within=1.3, quick=True)
def benchmark_quality_rules(n):
    """Time a run from a .npy file to the result directory, with the rules and without."""
    directory = create_temporary_directory()
    np.save(directory / "months.npy", datasets.simulate_loads(n, 30 * POINTS_PER_DAY))

    def run_pipeline():
        options = {"points_per_day": POINTS_PER_DAY, "random_state": 0}
        wm.cluster_curves(directory / "months.npy", 10, **options).save(directory / "result")

    def run_without_rules():
        with mock.patch("wavemedoids.pipeline.quality.checker.MIN_DAYS", np.inf):
            run_pipeline()

    return Benchmark(run_pipeline, references={"without the rules": run_without_rules})


@register_case(panel="cambridge/2022-2023.csv.gz", n_days=12)
@register_case(panel="simbench/2016.csv.gz", n_days=12, quick=True)
def benchmark_representative_days(panel, n_days):
    """Represent the summed load. Both keep the peak day and the total energy."""
    import pandas as pd

    meters = wm.read_curves(datasets.get_data_path(f"meters/{panel}"))
    total, day_length = np.nansum(meters.values, axis=0), meters.grid.points_per_day
    frame = pd.DataFrame({"load": total}, meters.grid.get_times(len(total)))

    def run_ours():
        days = wm.select_representative_days(total[None], n_days, points_per_day=day_length)
        return days.curves[days.labels].ravel()

    def run_tsam(tsam):
        # tsam adds the peak day to its clusters, so it also returns `n_days` days.
        extremes = tsam.ExtremeConfig(method="new_cluster", max_value=["load"])
        return tsam.aggregate(frame, n_days - 1, extremes=extremes).reconstructed["load"].to_numpy()

    return Benchmark(
        run_ours,
        {"tsam": bind_modules(["tsam"], run_tsam)},
        quality=lambda load: 100 * np.sqrt(np.mean((load - total) ** 2)) / total.mean(),
        quality_name="RMSE in % of the mean load",
    )
