"""Dynamic time warping: all pairs, 1-NN classification and k-medoids."""

import os

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, DeferredCall, bind_seeds, import_peer, register_case


def create_peers(X, Y, window, wrap_call=lambda call: call):
    """Return peers that compute the distances from X to Y, within the same band as ours.

    If Y is None, they compute half of the matrix and mirror it. `wrap_call` maps a call that
    returns the matrix to the call that is timed.
    """
    n_points, n_cores = X.shape[1], os.process_cpu_count()
    X, Y = X.astype(float), None if Y is None else Y.astype(float)

    def get_radius():
        from wavemedoids.distances import resolve_metric

        return resolve_metric("dtw", window=window).get_radius(n_points)

    def create_aeon_call():
        compute_matrix = import_peer("aeon.distances").dtw_pairwise_distance
        fraction = min(1.0, (get_radius() + 0.5) / n_points)  # aeon rounds down
        return wrap_call(lambda: np.sqrt(compute_matrix(X, Y, window=fraction, n_jobs=n_cores)))

    def create_dtaidistance_call():
        import_peer("dtaidistance.dtw_cc")  # The package also installs without its C extension.
        compute_matrix = import_peer("dtaidistance.dtw").distance_matrix_fast
        curves, options = X, {"window": get_radius() + 1}
        if Y is not None:
            curves = np.vstack([X, Y])
            options |= {"block": ((0, len(X)), (len(X), len(curves))), "compact": True}
        return wrap_call(lambda: np.reshape(compute_matrix(curves, **options), (len(X), -1)))

    return {
        "aeon": DeferredCall(create_aeon_call),
        "dtaidistance": DeferredCall(create_dtaidistance_call),
    }


@register_case(target=20, n=800, length=24, window=0.05, dtype="float32")
@register_case(target=10, n=800, length=24, window=0.05, dtype="float64")
@register_case(target=20, n=600, length=24, window=1, dtype="float32")
@register_case(target=20, n=150, length=256, window=0.1, dtype="float32", quick=True)
@register_case(target=10, n=150, length=256, window=0.1, dtype="float64")
@register_case(target=20, n=60, length=1024, window=0.05, dtype="float32")
@register_case(target=20, n=30, length=1024, window=1, dtype="float32")
@register_case(target=10, n=30, length=1024, window=1, dtype="float64")
def benchmark_pairwise(n, length, window, dtype):
    X, Y = np.split(datasets.simulate_loads(2 * n, length, dtype), 2)
    return Benchmark(
        lambda: wm.pairwise_distances(X, Y, metric="dtw", window=window),
        create_peers(X, Y, window),
        quality=np.mean,
        quality_name="mean distance",
    )


# The archive's learned windows. `first` limits the queries where the peers would need minutes.
@register_case(target=20, name="CBF", window=0.11, quick=True)
@register_case(target=20, name="Car", window=0.01)
@register_case(target=20, name="Lightning7", window=0.05)
@register_case(target=20, name="PowerCons", window=0.03)
@register_case(target=20, name="BeetleFly", window=0.07)
@register_case(target=20, name="InsectWingbeatSound", window=0.01)
@register_case(target=20, name="Haptics", window=0.02)
@register_case(target=20, name="Computers", window=0.12)
@register_case(target=20, name="ElectricDevices", window=0.14, first=100)
@register_case(target=20, name="MixedShapesRegularTrain", window=0.04, first=50)
def benchmark_classify(name, window, first=None):
    X, y = datasets.load_ucr(name, "TRAIN")
    queries, expected = (array[:first] for array in datasets.load_ucr(name, "TEST"))

    def add_classification(compute_matrix):
        return lambda: y[compute_matrix().argmin(axis=1)]

    return Benchmark(
        lambda: wm.KNeighborsClassifier(1, metric="dtw", window=window).fit(X, y).predict(queries),
        create_peers(queries, X, window, add_classification),
        quality=lambda predicted: np.mean(predicted != expected),
        quality_name="error",
    )


@register_case(target=20, n=2000, length=48, window=0.1, n_init=1, quick=True)
@register_case(target=20, n=2000, length=48, window=0.1, n_init="auto")
@register_case(target=20, n=2000, length=168, window=0.05, n_init="auto")
def benchmark_k_medoids(n, length, window, n_init, k=10):
    """Compare with a peer's matrix followed by one run of the `kmedoids` package."""
    X = datasets.simulate_loads(n, length)
    options = {"metric": "dtw", "window": window, "n_init": n_init}

    def add_clustering(compute_matrix):
        fasterpam = import_peer("kmedoids").fasterpam
        return bind_seeds(lambda seed: fasterpam(compute_matrix().T, k, random_state=seed).loss)

    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, **options, random_state=seed).distortion),
        create_peers(X, None, window, add_clustering),
        quality=float,
        quality_name="distortion",
    )
