"""From a file to labels, and the command's start-up. `bench/country.py` has the runs under MPI."""

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.cases.features import compute_pywavelets_energies
from bench.harness.case import Benchmark, bind_modules, create_temporary_directory, register_case
from bench.harness.versions import create_baseline_command_peer, create_python_call

POINTS_PER_MONTH = 30 * 48
PEER_BATCH_SIZE = 256
MIN_BASELINE_RATIO = 0.91  # at most 10% longer than 0.1.0
# All third-party modules that the demo loads.
IMPORT_DEPENDENCIES = (
    "import click, jinja2, lazy_loader, numpy.ma, numpy.random, pywt, threadpoolctl"
)


@register_case(n=100_000, k=5, dtype="float32", target=10)
@register_case(n=100_000, k=30, dtype="float32", target=10, quick=True)
@register_case(n=100_000, k=10, dtype="float64", target=10)
@register_case(n=400_000, k=10, dtype="float32", target=10)
def benchmark_npy_to_labels(n, k, dtype):
    path = create_temporary_directory() / "months.npy"
    np.save(path, datasets.simulate_loads(n, POINTS_PER_MONTH, dtype))
    features = wm.wavelet_features(np.load(path, mmap_mode="r"))

    def run_peer(faiss, onebatch):
        curves = np.load(path, mmap_mode="r")
        batches = [
            compute_pywavelets_energies(curves[start : start + PEER_BATCH_SIZE], "db3")
            for start in range(0, n, PEER_BATCH_SIZE)
        ]
        norms = np.sqrt(np.concatenate(batches), dtype=np.float32)
        medoids = onebatch.OneBatchPAM(k, distance="euclidean", random_state=0).fit(norms)
        faiss.knn(norms, norms[medoids.medoid_indices_], 1)
        return medoids.medoid_indices_

    return Benchmark(
        lambda: wm.cluster_curves(path, k, random_state=0).medoids,
        {"PyWavelets + OneBatchPAM": bind_modules(["faiss", "onebatch"], run_peer)},
        quality=lambda medoids: (
            wm.pairwise_distances(features, features[medoids]).min(axis=1).mean()
        ),
        quality_name="mean distance",
    )


@register_case(n=1_000_000, k=10, within=3, quick=True)
def benchmark_shape(n, k):
    curves = datasets.simulate_loads(n, 48)
    model = wm.cluster_curves(curves, k, by="shape", random_state=0).model
    return Benchmark(
        lambda: wm.cluster_curves(curves, k, by="shape", random_state=0),
        references={"labelling once": lambda: model.assign(curves)},
    )


@register_case(n=40_000, within=3)
def benchmark_gaps(n):
    """Cluster months of which half have a gap that is imputed from the other weeks."""
    complete = datasets.simulate_loads(n, POINTS_PER_MONTH)
    gappy = complete.copy()
    gappy[::2, 500:540] = np.nan
    options = {"random_state": 0, "grid_start": "2021-02-01", "grid_step": "30min"}
    return Benchmark(
        lambda: wm.cluster_curves(gappy, 6, **options),
        references={"without gaps": lambda: wm.cluster_curves(complete, 6, **options)},
    )


def compare_command(arguments, against, reference_code, has_output=True):
    """Compare a command with "0.1.0", or else with the Python program `reference_code`."""

    def build_command():  # Each version needs its own output directory.
        output_arguments = ["-o", create_temporary_directory()] if has_output else []
        return "-m", "wavemedoids", *arguments, *output_arguments

    call = create_python_call(*build_command())
    if against == "0.1.0":
        return Benchmark(call, {against: create_baseline_command_peer(*build_command())})
    return Benchmark(call, references={against: create_python_call("-c", reference_code)})


@register_case(against="import numpy", within=2.5, quick=True)
@register_case(against="0.1.0", target=MIN_BASELINE_RATIO)
def benchmark_command_help(against):
    return compare_command(["--help"], against, "import numpy", has_output=False)


@register_case(against="imports", within=1.5, quick=True)
@register_case(against="0.1.0", target=MIN_BASELINE_RATIO)
def benchmark_command_demo(against):
    return compare_command(["demo"], against, IMPORT_DEPENDENCIES)


@register_case(against="imports and reading", within=1.5, quick=True)
@register_case(against="0.1.0", target=MIN_BASELINE_RATIO)
def benchmark_command_on_swiss_households(against):
    """Time the command from the gzipped CSV file to the complete output directory."""
    path = datasets.get_data_path("meters/swiss/households.csv.gz")
    return compare_command(
        ["cluster", path, "-k", 5],
        against,
        f"{IMPORT_DEPENDENCIES}; from pyarrow import compute, csv; "
        f"csv.read_csv({str(path)!r}, csv.ReadOptions(block_size=2**26))",  # fastest on wide rows
    )
