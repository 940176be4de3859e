"""The pattern recipe: its features, and clustering from an array to labels."""

import os

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, DeferredCall, bind_seeds, import_peer, register_case

COMPILATION_CURVES = 20
MAX_K_SHAPE_CURVES = 2000  # It is far slower than KASBA, so the larger case omits it.


@register_case(target=30, n=4000, length=96, dtype="float32", quick=True)
@register_case(target=30, n=4000, length=96, dtype="float64")
@register_case(target=30, n=1000, length=1024, dtype="float32")
@register_case(target=30, n=1000, length=1024, dtype="float64")
def benchmark_transform(n, length, dtype):
    X = datasets.simulate_loads(n, length, dtype)
    transformer = wm.PatternFeatures().fit(X)

    def create_aeon_call():
        module = import_peer("aeon.transformations.collection.convolution_based")
        peer = module.MiniRocket(n_jobs=os.process_cpu_count(), random_state=0).fit(X[:, None])
        peer.transform(X[:COMPILATION_CURVES, None])
        return lambda: peer.transform(X[:, None])

    return Benchmark(
        lambda: transformer.transform(X), {"MiniRocket": DeferredCall(create_aeon_call)}
    )


@register_case(target=100, name="ElectricDevices", n=2000)
@register_case(target=100, name="ElectricDevices", n=5000)
def benchmark_array_to_labels(name, n):
    """Cluster a sample of a UCR set. KASBA has no option for threads."""
    curves, classes = datasets.load_ucr(name, "TRAIN")
    rows = np.random.default_rng(0).permutation(len(curves))[:n]
    curves, classes, k = curves[rows], classes[rows], len(set(classes))

    def create_peer(class_name, **options):
        def create_call():
            clusterer = getattr(import_peer("aeon.clustering"), class_name)
            clusterer(2, random_state=0, **options).fit(curves[:COMPILATION_CURVES])
            return bind_seeds(
                lambda seed: clusterer(k, random_state=seed, **options).fit(curves).labels_
            )

        return DeferredCall(create_call, needs_warm_up=False)

    peers = {"KASBA": create_peer("KASBA")}
    if n <= MAX_K_SHAPE_CURVES:
        peers["k-Shape"] = create_peer("KShape", n_jobs=os.process_cpu_count())
    return Benchmark(
        bind_seeds(
            lambda seed: wm.cluster_curves(curves, k, by="pattern", random_state=seed).labels
        ),
        peers,
        quality=lambda labels: wm.adjusted_rand_index(labels, classes),
        quality_name="ARI",
    )


@register_case(within=10, n=1_000_000, length=96, dtype="float32")
@register_case(within=10, n=1_000_000, length=96, dtype="float64")
def benchmark_million_curves(n, length, dtype):
    X = datasets.simulate_loads(n, length, dtype)
    return Benchmark(
        lambda: wm.cluster_curves(X, 8, by="pattern", random_state=0).labels,
        references={"by energy": lambda: wm.cluster_curves(X, 8, random_state=0).labels},
    )
