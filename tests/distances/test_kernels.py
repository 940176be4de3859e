"""The validation of arguments at the C boundary."""

import subprocess
import sys

import numpy as np
import pytest

from wavemedoids._kernels.distances import compute_block
from wavemedoids._kernels.reductions import sum_columns
from wavemedoids.distances import KernelSpec


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({"X": np.zeros((2, 3), np.int64)}, TypeError, "float32 or float64; got int64"),
        ({"X": np.zeros((2, 3), ">f8")}, TypeError, "unsupported dtype"),
        ({"Y": np.zeros((4, 3), np.float32)}, TypeError, "float64; got float32"),
        ({"X": np.zeros((2, 2))}, ValueError, "at least 6 values; got 4"),
        ({"X": np.zeros((2, 6))[:, ::2]}, ValueError, "contiguous"),
        ({"out": np.zeros((4, 2))}, ValueError, "out has shape"),
        ({"out": np.frombuffer(bytes(64)).reshape(2, 4)}, ValueError, "read-only"),
        ({"block": (0, 3, 0, 4)}, ValueError, "not within"),
        ({"spec": KernelSpec("hamming", 3)}, ValueError, "not in metrics.def"),
        ({"spec": KernelSpec("dtw", 3, radius=0)}, ValueError, "radius"),
        ({"spec": KernelSpec("dtw", 3, radius=3)}, ValueError, "radius"),
    ],
)
def test_compute_block_rejects_invalid_arguments(arguments, error_type, message):
    defaults = {
        "spec": KernelSpec("euclidean", 3),
        "X": np.zeros((2, 3)),
        "Y": np.zeros((4, 3)),
        "block": (0, 2, 0, 4),
        "out": np.zeros((2, 4)),
    }
    with pytest.raises(error_type, match=message):
        compute_block(**defaults | arguments)


def test_sum_columns_applies_weights_and_caps(isa, dtype, rng):
    values, caps = rng.random((9, 53)).astype(dtype), rng.random(9).astype(dtype)
    weights = rng.random(9)
    expected = weights @ np.minimum(values, caps[:, None])
    np.testing.assert_allclose(sum_columns(values, weights, 9, caps), expected, 1e-13)
    with pytest.raises(ValueError, match="at least 9 values"):
        sum_columns(values, weights[:8], 0)


ALLOCATION_FAILURE_SCRIPT = """
import resource
from pathlib import Path
import numpy as np
import wavemedoids as wm

X = np.zeros((1, 2_000_000))
wm.pairwise_distances(X[:, :9], metric="dtw")
used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
# The panel takes 32 * X.nbytes, and the boundary row at least 4 * X.nbytes.
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 34 * X.nbytes,) * 2)
try:
    wm.pairwise_distances(X, metric="dtw", window=1, n_threads=1)
except MemoryError as error:
    print(error)
print(wm.pairwise_distances(X[:, :9], metric="dtw"))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_dtw_raises_memory_error_if_allocation_fails():
    command = [sys.executable, "-c", ALLOCATION_FAILURE_SCRIPT]
    output = subprocess.check_output(command, text=True, timeout=60)
    assert output.splitlines() == ["Cannot allocate the workspace of a distance kernel.", "[[0.]]"]
