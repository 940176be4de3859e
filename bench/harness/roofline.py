"""Each kernel's throughput as a fraction of the memory bandwidth or of the multiply-add rate."""

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness.case import DeferredCall
from bench.harness.timing import measure_calls

COLUMNS = ["kernel", "input (float32)", "reached", "limit", "share"]
BANDWIDTH_UNIT = "GB/s"
ARITHMETIC_UNIT = "G multiply-adds/s"


def create_read_reference(array):
    """Return the reference "one read": each thread finds the maximum of its part of `array`."""

    def create_call():
        from wavemedoids.parallel.threads import get_thread_count, run_tasks

        parts = np.array_split(array.ravel("K"), get_thread_count(None))
        return lambda: run_tasks(lambda index: parts[index].max(), len(parts), None)

    return {"one read": DeferredCall(create_call)}


def iter_kernels():
    """Yield `(name, input shape, call, work, unit)` on inputs that allow no pruning."""
    from wavemedoids.distances import resolve_metric
    from wavemedoids.medoids import assign_to_nearest

    rng = np.random.default_rng(0)
    curves = np.resize(datasets.simulate_loads(100, 1024), (100_000, 1024))
    narrow, wide = rng.random((2_000_000, 32), np.float32), rng.random((4000, 512), np.float32)
    subset, short_curves = narrow[:16_000], wide[:1500, :128].copy()
    n_band_cells = 128 * 27 - 13 * 14  # 128 points, radius 13
    euclidean = resolve_metric("euclidean")

    for wavelet in "haar", "db3":
        yield (
            f"{wavelet} energies",
            "100,000 x 1,024",
            lambda wavelet=wavelet: wm.wavelet_features(curves, wavelet),
            curves.nbytes,
            BANDWIDTH_UNIT,
        )
    for kernel in [
        (
            "db10 energies",
            "100,000 x 1,024",
            lambda: wm.wavelet_features(curves, "db10"),
            40 * curves.size,
        ),
        (
            "pairwise distances",
            "4,000² x 512",
            lambda: wm.pairwise_distances(wide, wide + 1),
            4000**2 * 512,
        ),
        (
            "kNN on noise",
            "4,000² x 512",
            lambda: wm.nearest_neighbors(wide, wide[::-1] * 0.99),
            4000**2 * 512,
        ),
        (
            "labelling",
            "2,000,000 x 32, k = 100",
            lambda: assign_to_nearest(narrow, narrow[:100], euclidean, None),
            100 * narrow.size,
        ),
        (
            "one pass of swaps",
            "16,000² x 32",
            lambda: wm.kmedoids(subset, 2, method="pam", init=[0, 1], max_iter=0),
            16_000**2 * 32,
        ),
        (
            "silhouette",
            "16,000² x 32",
            lambda: wm.silhouette(subset, np.arange(16_000) % 5),
            16_000**2 * 32,
        ),
        (
            "DTW, a cell as one",
            "1,500² x 128",
            lambda: wm.pairwise_distances(short_curves, short_curves + 1, metric="dtw"),
            1500**2 * n_band_cells,
        ),
    ]:
        yield *kernel, ARITHMETIC_UNIT


def measure_throughput(call, work):
    """Return `work` per second, in units of 1e9."""
    return work / measure_calls({"call": call}, repeats=5, timeout=2)["call"]["seconds"] / 1e9


def measure_roofline():
    """Return the cells of `COLUMNS` for each kernel."""
    values, square = np.ones(2**27, np.float32), np.ones((3072, 3072), np.float32)
    other, product = square.copy(), square.copy()
    read_values = create_read_reference(values)["one read"].setup()
    limits = {
        BANDWIDTH_UNIT: measure_throughput(read_values, values.nbytes),
        ARITHMETIC_UNIT: measure_throughput(lambda: np.matmul(square, other, out=product), 3072**3),
    }
    rows = []
    for name, shape, call, work, unit in iter_kernels():
        throughput, limit = measure_throughput(call, work), limits[unit]
        cells = [f"{throughput:.0f}", f"{limit:.0f} {unit}", f"{throughput / limit:.0%}"]
        rows.append([name, shape, *cells])
    return rows
