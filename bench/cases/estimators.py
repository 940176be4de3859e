"""The scikit-learn estimators. The peers run one search; `n_init=auto` also perturbs its result."""

import os

import numpy as np
from sklearn import neighbors

import wavemedoids as wm
from bench import datasets
from bench.cases.features import compute_pywavelets_energies
from bench.cases.kmedoids import compute_peer_matrix, create_distortion_scorer
from bench.harness.case import Benchmark, bind_modules, bind_seeds, register_case

N_CLASSES = 7


def cluster_with_peer(faiss, kmedoids, X, k, seed):
    estimator = kmedoids.KMedoids(k, metric="precomputed", random_state=seed)
    return estimator.fit(compute_peer_matrix(faiss, X)).medoid_indices_


@register_case(target=2, n=150, d=4, k=3, dtype="float64", n_init=1)
@register_case(n=150, d=4, k=3, dtype="float64", n_init="auto")
@register_case(target=2, n=3001, d=37, k=13, dtype="float32", n_init=1, quick=True)
@register_case(n=3001, d=37, k=13, dtype="float32", n_init="auto")
def benchmark_k_medoids(n, d, k, dtype, n_init):
    X = datasets.simulate_rows("features", n, d, dtype)
    run_peer = bind_seeds(
        lambda faiss, kmedoids, seed: cluster_with_peer(faiss, kmedoids, X, k, seed)
    )
    return Benchmark(
        bind_seeds(
            lambda seed: wm.KMedoids(k, n_init=n_init, random_state=seed).fit(X).medoid_indices_
        ),
        {"kmedoids": bind_modules(["faiss", "kmedoids"], run_peer)},
        quality=create_distortion_scorer(X),
        quality_name="distortion",
    )


@register_case(target=2, n=500, length=336, k=4, dtype="float64", n_init=1)
@register_case(n=500, length=336, k=4, dtype="float64", n_init="auto")
@register_case(target=2, n=7001, length=1000, k=9, dtype="float32", n_init="auto")
def benchmark_wave_medoids(n, length, k, dtype, n_init):
    X = datasets.simulate_loads(n, length, dtype)

    def run_peer(faiss, kmedoids, seed):
        norms = np.sqrt(compute_pywavelets_energies(X, "db3"), dtype=np.float32)
        return cluster_with_peer(faiss, kmedoids, norms, k, seed)

    return Benchmark(
        bind_seeds(lambda seed: wm.WaveMedoids(k, n_init=n_init, random_state=seed).fit(X)),
        {"PyWavelets + kmedoids": bind_modules(["faiss", "kmedoids"], bind_seeds(run_peer))},
    )


@register_case(target=2, n=30, length=100, dtype="float64")
@register_case(target=2, n=20_001, length=365, dtype="float32")
def benchmark_wavelet_features(n, length, dtype):
    X = datasets.simulate_loads(n, length, dtype)
    return Benchmark(
        lambda: wm.WaveletFeatures().fit_transform(X),
        {"PyWavelets": lambda: compute_pywavelets_energies(X, "db3")},
    )


@register_case(target=2, name="KNeighborsClassifier", n=150, d=4, dtype="float64")
@register_case(target=2, name="KNeighborsClassifier", n=30_000, d=19, dtype="float32")
@register_case(target=2, name="KNeighborsRegressor", n=10_000, d=77, dtype="float64")
def benchmark_k_neighbors(name, n, d, dtype):
    queries, X = np.split(datasets.simulate_rows("features", n, d, dtype), [n // 5])
    y = np.arange(len(X)) % N_CLASSES

    def predict(module, **options):
        return getattr(module, name)(**options).fit(X, y).predict(queries)

    return Benchmark(
        lambda: predict(wm),
        {
            "scikit-learn": lambda: predict(neighbors),
            "scikit-learn, all cores": lambda: predict(neighbors, n_jobs=os.process_cpu_count()),
            "intelex": bind_modules(["sklearnex.neighbors"], predict),
        },
    )
