"""Exact k nearest neighbors, index construction included."""

import functools

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, bind_modules, register_case

MAX_TREE_FEATURES = 32  # Above it, the peers' trees are far slower than their brute-force search.
MAX_BRUTE_FORCE_PAIRS = 3e9
N_CHECKED_QUERIES = 50
RECALL_TOLERANCE = 1e-4
# name: (points per curve, quarter-hours per point)
SWISS_SEGMENTS = {"swiss-hours": (24, 4), "swiss-days": (96, 1), "swiss-weeks": (672, 1)}


def create_peers(X, queries, k):
    """Return peers that find the neighbors' indices. faiss needs a cast to float32."""

    def search_brute_force(module):
        estimator = module.NearestNeighbors(n_neighbors=k, algorithm="brute")
        return estimator.fit(X).kneighbors(queries)[1]

    def search_faiss(faiss):
        return faiss.knn(np.asarray(queries, np.float32), np.asarray(X, np.float32), k)[1]

    peers = {}
    if X.shape[1] <= MAX_TREE_FEATURES:
        peers["pykdtree"] = bind_modules(
            ["pykdtree.kdtree"], lambda kdtree: kdtree.KDTree(X).query(queries, k)[1]
        )
        peers["cKDTree"] = lambda: cKDTree(X, balanced_tree=False).query(queries, k, workers=-1)[1]
    else:
        peers["scikit-learn"] = bind_modules(["sklearn.neighbors"], search_brute_force)
    if len(X) * len(queries) <= MAX_BRUTE_FORCE_PAIRS:
        peers["faiss"] = bind_modules(["faiss"], search_faiss)
        peers["intelex"] = bind_modules(["sklearnex.neighbors"], search_brute_force)  # x86 only
    return peers


def create_search_benchmark(X, queries, k, has_reference=False):
    distances = cdist(queries[:N_CHECKED_QUERIES], X)
    max_distances = np.partition(distances, k - 1)[:, k - 1 : k] * (1 + RECALL_TOLERANCE)

    def compute_recall(indices):
        indices = np.reshape(indices, (-1, k))[:N_CHECKED_QUERIES].astype(int)
        return np.mean(np.take_along_axis(distances, indices, axis=1) <= max_distances)

    return Benchmark(
        lambda: wm.nearest_neighbors(X, queries, k)[1],
        create_peers(X, queries, k),
        references={"Q @ X.T": lambda: queries @ X.T} if has_reference else {},
        quality=compute_recall,
        quality_name="recall",
    )


@register_case(target=2, shape="features", k=1)
@register_case(target=2, shape="features", k=10, quick=True)
@register_case(target=2, shape="features", k=100)
@register_case(target=2, shape="uniform", k=1000, n=10_000, queries=1000, d=5)
@register_case(target=2, shape="features", k=10, dtype="float64")
@register_case(target=2, shape="features", k=5, n=50_000, queries=1000)
@register_case(target=2, shape="uniform", k=10)
@register_case(target=2, shape="uniform", k=5, n=100, queries=100)
@register_case(target=2, shape="uniform", k=5, n=20_000, queries=2000, d=17, dtype="float64")
@register_case(target=2, shape="heavy", k=10)
@register_case(target=2, shape="duplicates", k=10)
@register_case(target=2, shape="sorted", k=10)
@register_case(target=2, shape="uniform", k=1, d=2, n=1_000_000, queries=1_000_000)
@register_case(target=2, shape="uniform", k=30, d=3, queries=100_000, dtype="float64")
def benchmark_narrow(shape, k, n=100_000, queries=10_000, d=10, dtype="float32"):
    rows = datasets.simulate_rows(shape, n + queries, d, dtype)
    is_query = np.random.default_rng(0).permutation(len(rows)) < queries
    return create_search_benchmark(rows[~is_query], rows[is_query], k)


@functools.cache
def load_real_curves(name):
    if name in SWISS_SEGMENTS:
        return datasets.load_swiss_households().reshape(-1, *SWISS_SEGMENTS[name]).sum(axis=2)
    return np.vstack([datasets.load_ucr(name, split)[0] for split in ("TRAIN", "TEST")])


@register_case(target=4, name="swiss-hours")
@register_case(target=4, name="swiss-days", quick=True)
@register_case(target=4, name="swiss-days", dtype="float64")
@register_case(target=4, name="swiss-days", k=50)
@register_case(target=4, name="swiss-weeks")
@register_case(target=4, name="ElectricDevices")
@register_case(target=4, name="InsectWingbeatSound")
@register_case(target=4, name="MixedShapesRegularTrain")
@register_case(target=4, name="MixedShapesRegularTrain", dtype="float64", k=1)
def benchmark_curves(name, k=5, dtype="float32"):
    rows = np.random.default_rng(0).permutation(load_real_curves(name)).astype(dtype)
    queries, X = np.split(rows, [len(rows) // 4])
    return create_search_benchmark(X, queries, k, has_reference=True)


@register_case(target=2, within=1.3, n=10_000, d=1024, dtype="float32", quick=True)
@register_case(target=2, within=1.3, n=10_000, d=1024, dtype="float64")
@register_case(target=2, within=1.3, n=10_000, d=700, dtype="float32")
@register_case(target=2, within=1.3, n=20_000, d=128, dtype="float32")
@register_case(target=2, within=1.3, n=20_000, d=32, dtype="float32")
@register_case(target=2, within=1.3, n=10_000, d=512, dtype="float32", queries=80)
def benchmark_wide_noise(n, d, dtype, queries=2000):
    queries, X = np.split(datasets.simulate_rows("uniform", n + queries, d, dtype), [queries])
    return create_search_benchmark(X, queries, 5, has_reference=True)


@register_case(target=2, n=10_000, d=64, n_clusters=20)
def benchmark_distant_clusters(n, d, n_clusters):
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 1000, (n_clusters, d))[rng.integers(n_clusters, size=n + 2000)]
    queries, X = np.split(rng.normal(centers).astype(np.float32), [2000])
    return create_search_benchmark(X, queries, 5)


@register_case(target=2, radius=0.05)
@register_case(target=2, radius=0.2)
def benchmark_radius(radius):
    queries, X = np.split(datasets.simulate_rows("uniform", 15_000, 3, "float64"), [5000])
    peer = NearestNeighbors(radius=radius, n_jobs=-1)
    return Benchmark(
        lambda: wm.radius_neighbors(X, queries, radius),
        {"scikit-learn": lambda: peer.fit(X).radius_neighbors(queries, sort_results=True)},
    )


@register_case(target=5, n=100, d=10)
@register_case(target=5, n=100_000, d=10, quick=True)
@register_case(target=5, n=1000, d=96)
@register_case(target=5, n=5000, d=1024)
def benchmark_one_query(n, d):
    rows = (
        datasets.simulate_rows("features", n + 1, d, "float64")
        if d < 24
        else datasets.simulate_loads(n + 1, d)
    )
    X, query, y = rows[1:], rows[:1], np.arange(n) % 7
    ours, peer = wm.KNeighborsClassifier().fit(X, y), KNeighborsClassifier().fit(X, y)
    return Benchmark(lambda: ours.predict(query), {"scikit-learn": lambda: peer.predict(query)})
