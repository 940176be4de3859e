"""k-medoids with an exhaustive swap search, from the rows to the medoids."""

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness.case import (
    Benchmark,
    DeferredCall,
    bind_modules,
    bind_seeds,
    import_peer,
    register_case,
)

N_P_MEDIAN_PROBLEMS = 40
N_PEER_RUNS = 10


def compute_peer_matrix(faiss, X, metric="euclidean"):
    """Compute the matrix in the peer's fastest way: faiss, an in-place root, a transposed view."""
    if metric == "manhattan":
        return faiss.pairwise_distances(X, X, faiss.METRIC_L1).T
    squares = faiss.pairwise_distances(X, X)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares).T


def create_distortion_scorer(X, metric="euclidean"):
    def compute_distortion(medoids):
        from sklearn.metrics import pairwise_distances_argmin_min

        centers = X[np.asarray(medoids, int)]
        return pairwise_distances_argmin_min(X.astype(float), centers, metric=metric)[1].sum()

    return compute_distortion


def create_fasterpam_peers(compute_matrix, k, module_names=()):
    """Return a peer per thread count. `compute_matrix` receives the modules of `module_names`."""

    def create_call(n_cpu):
        fasterpam = import_peer("kmedoids").fasterpam
        modules = [import_peer(name) for name in module_names]
        return bind_seeds(
            lambda seed: (
                fasterpam(compute_matrix(*modules), k, random_state=seed, n_cpu=n_cpu).medoids
            )
        )

    return {
        "kmedoids, 1 thread": DeferredCall(lambda: create_call(1)),
        "kmedoids, 2 threads": DeferredCall(lambda: create_call(2)),
    }


@register_case(n=20_000, d=10, k=5, target=8)
@register_case(n=20_000, d=10, k=30, target=8, quick=True)
@register_case(n=20_000, d=10, k=200, target=8)
@register_case(n=20_000, d=6, k=200, target=8)
@register_case(n=20_000, d=15, k=5, target=8)
@register_case(n=20_000, d=15, k=200, target=8)
@register_case(n=20_000, d=10, k=30, dtype="float64", target=8)
@register_case(n=20_000, d=15, k=30, shape="uniform", target=8)
@register_case(n=20_000, d=10, k=30, shape="heavy", target=8)
@register_case(n=20_000, d=10, k=30, shape="duplicates", target=8)
@register_case(n=20_000, d=10, k=30, shape="sorted", target=8)
@register_case(n=5_000, d=10, k=5, target=4, quick=True)
@register_case(n=5_000, d=10, k=100, target=4)
@register_case(n=5_000, d=10, k=30, metric="manhattan", target=4)
@register_case(n=5_000, d=30, k=10, target=2)
@register_case(n=5_000, d=100, k=10, target=2)
@register_case(n=5_000, d=1000, k=10, target=1)
@register_case(n=1_000, d=10, k=5, target=2)
@register_case(n=1_000, d=10, k=50, target=2, quick=True)
@register_case(n=1_000, d=100, k=10, target=2)
@register_case(n=1_000, d=1000, k=10, target=2)
@register_case(n=600, d=25, k=20, metric="manhattan", target=2)
@register_case(n=200, d=13, k=100, target=2)
@register_case(n=100, d=10, k=5, target=2, quick=True)
@register_case(n=100, d=1000, k=5, target=1)
def benchmark_fasterpam(n, d, k, shape="features", dtype="float32", metric="euclidean"):
    X = datasets.simulate_rows(shape, n, d, dtype)
    options = {"method": "fasterpam", "metric": metric, "n_init": 1}
    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, random_state=seed, **options).medoids),
        create_fasterpam_peers(lambda faiss: compute_peer_matrix(faiss, X, metric), k, ["faiss"]),
        quality=create_distortion_scorer(X, metric),
        quality_name="distortion",
    )


@register_case(n=100, k=5, order="C", target=2)
@register_case(n=1_000, k=10, order="C", target=2)
@register_case(n=5_000, k=10, order="C", target=2, quick=True)
@register_case(n=5_000, k=100, order="F", target=2)
@register_case(n=15_000, k=5, order="F", target=2)
@register_case(n=15_000, k=100, order="C", target=2)
def benchmark_precomputed(n, k, order):
    """Give the peer its faster memory layout, whatever `order` is."""
    X = datasets.simulate_rows("features", n, 10)
    distances = wm.pairwise_distances(X)
    matrix = distances if order == "C" else distances.T
    options = {"metric": "precomputed", "n_init": 1}
    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(matrix, k, random_state=seed, **options).medoids),
        create_fasterpam_peers(lambda: distances.T, k),
        quality=create_distortion_scorer(X),
        quality_name="distortion",
    )


@register_case(n=5_000, k=5, target=4, quick=True)
@register_case(n=5_000, k=30, target=4)
def benchmark_pam(n, k):
    X = datasets.simulate_rows("features", n, 10)

    def run_peer(kmedoids, faiss):
        return kmedoids.fastpam1(compute_peer_matrix(faiss, X), k, init="build").medoids

    return Benchmark(
        lambda: wm.kmedoids(X, k, method="pam").medoids,
        {"kmedoids": bind_modules(["kmedoids", "faiss"], run_peer)},
        quality=create_distortion_scorer(X),
        quality_name="distortion",
    )


@register_case(n=100_000, d=10, k=30)
def benchmark_fasterpam_beyond_any_matrix(n, d, k):
    X = datasets.simulate_rows("features", n, d)
    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, method="fasterpam", random_state=seed))
    )


@register_case(score="optima", target=0.5)
@register_case(score="mean gap in %", target=0.5)
def benchmark_p_median(score):
    """Compare our defaults with the best of the peer's runs, on all OR-Library problems."""
    problems = [datasets.load_p_median(index + 1) for index in range(N_P_MEDIAN_PROBLEMS)]
    optima = np.array([optimum for _, _, optimum in problems])

    def run_ours(seed):
        options = {"metric": "precomputed", "random_state": seed}
        return [wm.kmedoids(matrix, k, **options).distortion for matrix, k, _ in problems]

    def run_peer(kmedoids, repeat):
        seeds = range(N_PEER_RUNS * repeat, N_PEER_RUNS * (repeat + 1))
        return [
            min(kmedoids.fasterpam(matrix.T, k, random_state=seed, n_cpu=1).loss for seed in seeds)
            for matrix, k, _ in problems
        ]

    def score_losses(losses):
        return sum(losses == optima) if score == "optima" else 100 * np.mean(losses / optima - 1)

    return Benchmark(
        bind_seeds(run_ours),
        {"kmedoids": bind_modules(["kmedoids"], bind_seeds(run_peer))},
        quality=score_losses,
        quality_name=score,
    )
