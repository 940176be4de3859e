"""Distances between all pairs of rows."""

import os

import numpy as np
from scipy.spatial.distance import cdist

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, bind_modules, register_case

MAX_SCIPY_OPERATIONS = 2e9
SCIPY_METRIC_NAMES = {"manhattan": "cityblock"}
NUMKONG_METRIC_NAMES = {"euclidean": "euclidean", "cosine": "angular"}
N_CHECKED_ROWS = 20


def compute_faiss_distances(faiss, X, Y):
    squares = faiss.pairwise_distances(X, Y)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def create_peers(X, Y, metric):
    peers = {
        "scikit-learn": bind_modules(
            ["sklearn.metrics"], lambda metrics: metrics.pairwise_distances(X, Y, metric)
        )
    }
    if len(X) * Y.size < MAX_SCIPY_OPERATIONS:
        scipy_metric = SCIPY_METRIC_NAMES.get(metric, metric)
        peers["scipy"] = lambda: cdist(X, Y, scipy_metric)
    if kernel := NUMKONG_METRIC_NAMES.get(metric):
        options = {"threads": os.process_cpu_count(), "out_dtype": X.dtype.name}
        peers["numkong"] = bind_modules(
            ["numkong"], lambda numkong: np.asarray(numkong.cdist(X, Y, kernel, **options))
        )
    if metric == "euclidean" and X.dtype == np.float32:
        peers["faiss"] = bind_modules(["faiss"], lambda faiss: compute_faiss_distances(faiss, X, Y))
    return peers


@register_case(target=3, within=1.5, n=8000, d=2, dtype="float32")
@register_case(target=3, within=1.5, n=8000, d=10, dtype="float32", quick=True)
@register_case(target=3, within=1.5, n=8000, d=10, dtype="float64")
@register_case(target=2, within=1.3, n=4000, d=46, dtype="float32")
@register_case(target=3, within=1.5, n=4000, d=64, dtype="float32")
@register_case(target=3, within=1.5, n=4000, d=64, dtype="float64")
@register_case(target=3, within=1.5, n=200, d=10, dtype="float64")
@register_case(target=2, within=1.3, n=4000, d=256, dtype="float32")
@register_case(target=2, within=1.3, n=3000, d=1024, dtype="float32", quick=True)
@register_case(target=2, within=1.3, n=3000, d=1024, dtype="float64")
@register_case(target=2, within=1.3, n=600, d=17520, dtype="float32")
@register_case(target=3, within=1.5, n=4000, d=48, dtype="float32", metric="cosine")
@register_case(target=2, within=1.3, n=2000, d=1024, dtype="float32", metric="cosine")
@register_case(target=2, within=1.3, n=2000, d=1024, dtype="float64", metric="cosine")
@register_case(target=3, within=1.5, n=2000, d=48, dtype="float64", metric="manhattan")
@register_case(target=2, within=1.3, n=1, m=20_000, d=300, dtype="float64")
@register_case(target=2, within=1.3, n=3, d=100_000, dtype="float64")
def benchmark_pairwise(n, d, dtype, metric="euclidean", m=None):
    X, Y = np.split(datasets.simulate_rows("features", n + (m or n), d, dtype), [n])
    expected = cdist(X[:N_CHECKED_ROWS], Y, SCIPY_METRIC_NAMES.get(metric, metric))
    return Benchmark(
        lambda: wm.pairwise_distances(X, Y, metric=metric),
        create_peers(X, Y, metric),
        references={"X @ Y.T": lambda: X @ Y.T},
        quality=lambda actual: np.max(abs(actual[:N_CHECKED_ROWS] / expected - 1)),
        quality_name="worst relative error",
    )
