"""Subsampled k-medoids: its distortion against a full search, and its speed on large inputs."""

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.cases.kmedoids import create_distortion_scorer
from bench.harness.case import Benchmark, bind_modules, bind_seeds, register_case


def create_features(source, n):
    if source == "swiss days":  # real: 537 households x 49 days
        return wm.wavelet_features(
            datasets.load_swiss_households().reshape(-1, 96)[:n].astype("float32")
        )
    if source == "devices":  # real
        curves = [datasets.load_ucr("ElectricDevices", split)[0] for split in ("TRAIN", "TEST")]
        return wm.wavelet_features(np.concatenate(curves)[:n].astype("float32"))
    if source == "simulated loads":
        return wm.wavelet_features(datasets.simulate_loads(n, 336))
    return datasets.simulate_rows(source, n, 10)


@register_case(source="swiss days", n=26_313, k=5)
@register_case(source="swiss days", n=26_313, k=30, quick=True)
@register_case(source="swiss days", n=26_313, k=200)
@register_case(source="devices", n=16_637, k=7)
@register_case(source="devices", n=16_637, k=200)
@register_case(source="simulated loads", n=10_000, k=30)
@register_case(source="simulated loads", n=10_000, k=200)
@register_case(source="simulated loads", n=50_000, k=5)
@register_case(source="simulated loads", n=50_000, k=30)
@register_case(source="simulated loads", n=50_000, k=200)
@register_case(source="sorted", n=50_000, k=30)
@register_case(source="heavy", n=50_000, k=30)
def benchmark_loss(source, n, k):
    """Compare the distortion with that of our own sequential FasterPAM."""
    X = create_features(source, n)

    def create_call(**options):
        return bind_seeds(lambda seed: wm.kmedoids(X, k, random_state=seed, **options).distortion)

    return Benchmark(
        create_call(method="subsample"),
        {"our fasterpam": create_call(method="fasterpam", n_init=1)},
        quality=float,
        quality_name="distortion",
    )


@register_case(n=200_000, k=5, target=10, quick=True)
@register_case(n=200_000, k=30, target=10)
@register_case(n=200_000, k=100, target=20)
@register_case(n=1_000_000, k=1000, target=10)
def benchmark_default(n, k):
    """Compare with OneBatchPAM. Its port rustpam was three times slower at k=5."""
    X = create_features("simulated loads", n)

    def create_peer(n_jobs):
        options = {"n_medoids": k, "distance": "euclidean", "n_jobs": n_jobs}

        def run_peer(onebatch, seed):
            return onebatch.OneBatchPAM(random_state=seed, **options).fit(X).medoid_indices_

        return bind_modules(["onebatch"], bind_seeds(run_peer), needs_warm_up=False)

    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, random_state=seed).medoids),
        {f"OneBatchPAM, n_jobs={n_jobs}": create_peer(n_jobs) for n_jobs in (1, 2)},
        quality=create_distortion_scorer(X),
        quality_name="distortion",
    )


@register_case(n=2_000_000, k=30, within=12)
@register_case(n=20_000_000, k=30, within=12)
def benchmark_ten_times_the_rows(n, k):
    X = datasets.simulate_rows("features", n, 6)
    return Benchmark(
        bind_seeds(lambda seed: wm.kmedoids(X, k, random_state=seed)),
        references={
            "a tenth": bind_seeds(lambda seed: wm.kmedoids(X[: n // 10], k, random_state=seed))
        },
    )
