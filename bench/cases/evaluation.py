"""The silhouette and the Rand index against scikit-learn, and the cost of selecting k."""

import numpy as np
from sklearn.metrics import adjusted_rand_score, silhouette_score

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, register_case

MIN_WIDE_FEATURES = 256  # From here on, the products of the rows take most of the time.


@register_case(n=20_000, d=10, k=5, dtype="float32", metric="euclidean", target=5, quick=True)
@register_case(n=20_000, d=10, k=200, dtype="float64", metric="euclidean", target=5)
@register_case(n=20_000, d=48, k=10, dtype="float64", metric="euclidean", target=5)
@register_case(n=8000, d=10, k=10, dtype="float64", metric="manhattan")
@register_case(n=4000, d=1024, k=10, dtype="float32", metric="euclidean", target=2, within=1.3)
@register_case(n=4000, d=1024, k=10, dtype="float64", metric="euclidean", target=2, within=1.3)
@register_case(n=8000, d=10, k=10, dtype="float64", metric="precomputed")
@register_case(n=200, d=10, k=3, dtype="float64", metric="euclidean")
def benchmark_silhouette(n, d, k, dtype, metric):
    X = datasets.simulate_rows("features", n, d, dtype)
    labels = wm.pairwise_distances(X, X[:k]).argmin(axis=1)
    references = {"X @ X.T": lambda: X @ X.T} if d >= MIN_WIDE_FEATURES else {}
    X = wm.pairwise_distances(X) if metric == "precomputed" else X
    return Benchmark(
        lambda: wm.silhouette(X, labels, metric=metric),
        {"scikit-learn": lambda: silhouette_score(X, labels, metric=metric)},
        references,
        quality=float,
        quality_name="silhouette",
    )


@register_case(n=1_000_000)
def benchmark_rand_index(n):
    labels_a, labels_b = np.random.default_rng(0).integers(10, size=(2, n))
    return Benchmark(
        lambda: wm.adjusted_rand_index(labels_a, labels_b),
        {"scikit-learn": lambda: adjusted_rand_score(labels_a, labels_b)},
    )


@register_case(n=500)
@register_case(n=1_000_000)
def benchmark_choose_k(n):
    X = datasets.simulate_rows("features", n, 10)
    return Benchmark(
        lambda: wm.choose_k(X, range(2, 13), random_state=0),
        references={"one fit, k = 12": lambda: wm.kmedoids(X, 12, random_state=0)},
    )
