"""MSM, ADTW, SBD and WER, and DTW with channels or unequal lengths. No peer uses a band."""

import os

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

N_CORES = os.process_cpu_count()


def create_pairwise_benchmark(X, Y, peers, **options):
    """Compare the mean distances too. Each peer must return the same matrix as ours."""
    return Benchmark(
        lambda: wm.pairwise_distances(X, Y, **options),
        peers,
        quality=np.mean,
        quality_name="mean distance",
    )


def simulate_pair(n_rows, n_columns, length, dtype):
    """Return two sets of curves, and their float64 copies for the peers."""
    X, Y = np.split(datasets.simulate_loads(n_rows + n_columns, length, dtype), [n_rows])
    return X, Y, X.astype(float), Y.astype(float)


def register_lengths(function):
    """Register 24 to 1,024 points, with about 3e8 cells each."""
    for rows, columns, length in (4, 64, 1024), (32, 128, 256), (640, 640, 24):
        register_case(target=30, rows=rows, columns=columns, length=length)(function)
    return function


@register_lengths
def benchmark_msm(rows, columns, length, dtype="float32"):
    X, Y, x64, y64 = simulate_pair(rows, columns, length, dtype)
    peers = {
        "aeon": bind_modules(
            ["aeon.distances"], lambda aeon: aeon.msm_pairwise_distance(x64, y64, n_jobs=N_CORES)
        ),
        "tsdistances": bind_modules(["tsdistances"], lambda peer: peer.msm_distance(x64, y64)),
        "wildboar": bind_modules(
            ["wildboar.distance"],
            lambda peer: peer.pairwise_distance(x64, y64, metric="msm", n_jobs=N_CORES),
        ),
    }
    return create_pairwise_benchmark(X, Y, peers, metric="msm")


@register_lengths
def benchmark_adtw(rows, columns, length, dtype="float32"):
    """wildboar's mean is lower: it omits the penalty in the first row of the cost matrix."""
    X, Y, x64, y64 = simulate_pair(rows, columns, length, dtype)
    peers = {
        "aeon": bind_modules(
            ["aeon.distances"],
            lambda aeon: np.sqrt(aeon.adtw_pairwise_distance(x64, y64, n_jobs=N_CORES)),
        ),
        "tsdistances": bind_modules(
            ["tsdistances"], lambda peer: np.sqrt(peer.adtw_distance(x64, y64))
        ),
        "wildboar": bind_modules(
            ["wildboar.distance"],
            lambda peer: peer.pairwise_distance(x64, y64, metric="adtw", n_jobs=N_CORES),
        ),
    }
    return create_pairwise_benchmark(X, Y, peers, metric="adtw")


def create_dtw_peers(curves):
    """Return peers for all pairs of curves of shape (n_channels, n_points)."""
    curves = [curve.astype(float) for curve in curves]
    transposed = [np.ascontiguousarray(curve.T) for curve in curves]

    def compute_with_dtaidistance(extension, dtw, dtw_ndim):
        if len(curves[0]) == 1:
            return dtw.distance_matrix_fast([curve[0] for curve in curves])
        return dtw_ndim.distance_matrix_fast(transposed, ndim=len(curves[0]))

    return {
        "aeon": bind_modules(
            ["aeon.distances"],
            lambda aeon: np.sqrt(aeon.dtw_pairwise_distance(curves, n_jobs=N_CORES)),
        ),
        "dtaidistance": bind_modules(
            ["dtaidistance.dtw_cc", "dtaidistance.dtw", "dtaidistance.dtw_ndim"],
            compute_with_dtaidistance,
        ),
    }


@register_case(target=30, n=384, channels=3, length=50)
@register_case(target=30, n=384, channels=12, length=50)
def benchmark_dependent_dtw(n, channels, length):
    X = datasets.simulate_loads(n * channels, length).reshape(n, channels, length)
    return create_pairwise_benchmark(X, None, create_dtw_peers(X), metric="dtw", window=1)


@register_case(target=20, n=320, shortest=50, longest=150)
def benchmark_unequal_dtw(n, shortest, longest):
    lengths = np.random.default_rng(0).integers(shortest, longest + 1, n)
    loads = datasets.simulate_loads(n, longest)
    X = [curve[None, :length] for curve, length in zip(loads, lengths, strict=True)]
    return create_pairwise_benchmark(X, None, create_dtw_peers(X), metric="dtw", window=1)


# aeon is omitted: it calls SciPy for each pair, and takes ten times as long as tsdistances.
@register_case(target=10, n=640, length=24)
@register_case(target=10, n=256, length=256)
@register_case(target=10, n=128, length=1024)
def benchmark_sbd(n, length):
    X, Y, x64, y64 = simulate_pair(n, n, length, "float32")
    peers = {"tsdistances": bind_modules(["tsdistances"], lambda peer: peer.sb_distance(x64, y64))}
    return create_pairwise_benchmark(X, Y, peers, metric="sbd")


@register_case(target=30, n=2000, length=24)
def benchmark_msm_k_medoids(n, length, k=10):
    X = datasets.simulate_loads(n, length)

    def create_peer_call():
        clustering = import_peer("aeon.clustering")

        def run_pam(curves, seed):
            estimator = clustering.TimeSeriesKMedoids(
                k, distance="msm", method="pam", n_init=1, random_state=seed
            )
            return estimator.fit(curves.astype(float)).cluster_centers_

        run_pam(X[: 3 * k], 0)  # compiles the peer
        return bind_seeds(lambda seed: run_pam(X, seed))

    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, metric="msm", random_state=seed).centers),
        {"aeon PAM": DeferredCall(create_peer_call, needs_warm_up=False)},
        quality=lambda centers: wm.distortion(X, centers, metric="msm"),
        quality_name="distortion",
    )


@register_case(within=1.5, n=500, length=17_520)
def benchmark_wer(n, length):
    """Compare with one BLAS product per scale: a symmetric one, and one of two matrices."""
    X = datasets.simulate_loads(n, length)
    n_scales = 4 * (length.bit_length() - 2)

    def create_products(Y):
        return lambda: [(X @ Y.T).shape for _ in range(n_scales)]

    return Benchmark(
        lambda: wm.pairwise_distances(X, metric="wer"),
        references={
            "symmetric products": create_products(X),
            "general products": DeferredCall(lambda: create_products(X.copy())),
        },
    )
