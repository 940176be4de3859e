"""The inputs of the cases: simulated curves, real data sets and adversarial distributions."""

import os
from pathlib import Path

import numpy as np

from bench.harness.case import SkipError

SIMULATION_BATCH_VALUES = 2**22


def get_data_path(path):
    if not os.environ.get("WAVEMEDOIDS_DATA"):
        raise SkipError("WAVEMEDOIDS_DATA is not set")
    return Path(os.environ["WAVEMEDOIDS_DATA"]) / path


def load_ucr(name, split):
    """Return the curves and classes of a UCR data set; `split` is TRAIN or TEST."""
    matrix = np.loadtxt(get_data_path(f"ucr/{name}_{split}.tsv.gz"))
    return np.ascontiguousarray(matrix[:, 1:]), matrix[:, 0].astype(int)


def load_swiss_households():
    """Return 537 real curves of 4,704 quarter-hours."""
    path = get_data_path("meters/swiss/households.csv.gz")
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 4705))


def simulate_loads(n_curves, n_points, dtype="float32", seed=0):
    """Simulate half-hourly loads: a daily peak and random spikes, with log-normal scales."""
    rng = np.random.default_rng(seed)
    hours = np.arange(n_points, dtype=np.float32) / 2 % 24
    curves = np.empty((n_curves, n_points), dtype)
    for batch in np.array_split(curves, 1 + curves.size // SIMULATION_BATCH_VALUES):
        position, width, spike_scale, height = rng.random((4, len(batch), 1), np.float32)
        peak = np.exp(-(((hours - 6 - 14 * position) / (1 + 3 * width)) ** 2))
        spikes = rng.standard_exponential(batch.shape, np.float32) ** 2 * spike_scale / 4
        batch[:] = (0.2 + 2 * height * peak + spikes) * rng.lognormal(0, 0.6, (len(batch), 1))
    return curves


def simulate_rows(distribution, n_rows, n_features, dtype="float32", seed=0):
    """Simulate a matrix whose rows have the named distribution."""
    rng, shape = np.random.default_rng(seed), (n_rows, n_features)
    if distribution == "features":  # like wavelet norms: a scale per row, a profile per class
        profiles = rng.lognormal(0, 0.5, (12, n_features))[rng.integers(12, size=n_rows)]
        values = profiles * rng.lognormal(0, 0.6, (n_rows, 1)) * rng.lognormal(0, 0.25, shape)
    elif distribution == "uniform":
        values = rng.random(shape)
    elif distribution == "heavy":
        values = rng.standard_t(1.5, shape)
    elif distribution == "duplicates":
        n_distinct = max(1, n_rows // 20)
        values = rng.normal(size=(n_distinct, n_features))[rng.integers(n_distinct, size=n_rows)]
    elif distribution == "sorted":
        values = rng.normal(0, 3, (20, n_features))[np.sort(rng.integers(20, size=n_rows))]
        values += rng.normal(size=shape)
    else:
        raise ValueError(f"Unknown distribution {distribution!r}.")
    return values.astype(dtype)


def load_p_median(number):
    """Return the shortest paths, the number of medians and the optimum of an OR-Library problem."""
    from scipy.sparse.csgraph import shortest_path

    (n_vertices, _, k), *edges = np.loadtxt(get_data_path(f"pmed/pmed{number}.txt"), int)
    lengths = np.zeros((n_vertices, n_vertices))
    for i, j, length in edges:  # The last of duplicate edges takes precedence.
        lengths[i - 1, j - 1] = lengths[j - 1, i - 1] = length
    optima = np.loadtxt(get_data_path("pmed/pmedopt.txt"), skiprows=1, usecols=1)
    return np.ascontiguousarray(shortest_path(lengths), np.float32), int(k), optima[number - 1]
