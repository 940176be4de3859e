"""The inputs and cases whose results under release 0.1.0 are stored in tests/data."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
RECIPES = ("energy", "rhythm", "timing", "shape", "raw")
METHODS = ("auto", "fasterpam", "pam", "subsample")
METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "correlation", "dtw")

CLUSTER_CASES = {
    f"{by}-{method}": {"by": by, "method": method}
    for by, method in itertools.product(RECIPES, METHODS)
}
KMEDOIDS_CASES = {
    **{
        f"{metric}-{method}": {"metric": metric, "method": method}
        for metric, method in itertools.product(METRICS, ("fasterpam", "subsample"))
    },
    **{f"merge-{merge}": {"method": "subsample", "merge": merge} for merge in ("median", "mean")},
    **{f"init-{init}": {"init": init, "max_iter": 1} for init in ("random", "build", "heuristic")},
}


def simulate_curves(n_curves, n_points):
    """Return noisy curves without clear clusters, whose labels depend on every random choice."""
    rng = np.random.RandomState(0)  # The legacy stream is frozen across NumPy releases.
    phases = rng.uniform(0, 2 * np.pi, (n_curves, 1))
    cycles = np.sin(2 * np.pi * np.arange(n_points) / 24 + phases)
    return rng.lognormal(0, 0.5, (n_curves, 1)) * (1 + cycles + rng.rand(n_curves, n_points))


def write_export(path):
    """Write a long CSV of 8 meters and 3 days, with a short gap and a constant meter."""
    values = simulate_curves(8, 72).round(3)
    values[2, 30], values[5] = np.nan, 0
    times = pd.date_range("2024-03-04", periods=72, freq="h", name="time")
    frame = pd.DataFrame(values.T, times, pd.Index([f"m{i}" for i in range(8)], name="meter"))
    frame.unstack().dropna().rename("kwh").to_csv(path)
    return path
