"""The distance matrix of prepared rows, in blocks on threads."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids._kernels import distances as kernel
from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids.distances.base import Metric
from wavemedoids.parallel.threads import get_thread_count, run_ranges, run_tasks
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.tuning import MAX_TASK_SECONDS, MIN_PARALLEL_SECONDS, TASKS_PER_THREAD
from wavemedoids.utils.types import Array

# One feature block of a task's columns stays in the cache. Blocks of whole rows are the fastest,
# since two threads then seldom fault on the same page of the output.
CACHED_PANEL_BYTES = 2**20
WIDE_PANEL_BYTES = 2**18  # leaves a task on wide rows enough of them to amortize the packing
MAX_WIDE_TASK_ROWS = 1024  # bounds the partial sums that are kept between feature blocks
PACKING_COST_ROWS = 8  # packing a panel costs as much as comparing this many rows with it
TRANSPOSE_SECONDS = 8e-10  # per pair; a cheaper distance is computed twice rather than mirrored
MAX_TRANSPOSED_COST_RATIO = 0.75
PRODUCT_FORM_KINDS = ("euclidean", "half_squared")
MIN_PRODUCT_FORM_BYTES = 256  # of a row; in narrower rows the test for cancellation costs more
NORM_SECONDS_PER_VALUE = 2e-10


def compute_distance_matrix(
    metric: Metric,
    X: Array,
    Y: Array,
    n_threads: int | None,
    dtype: DTypeLike | None = None,
    *,
    allow_products: bool = False,
) -> Array:
    """Compute all distances between prepared rows, in their dtype or in float32.

    With a C kernel, a pair's distance is bitwise independent of the other rows and the threads.
    `allow_products` enables the faster form of product_form.h for wide rows. It keeps that property
    and the error bound, but its last bits differ from those of the k-medoids and kNN kernels.
    """
    compute = partial(
        _compute_matrix, metric, n_threads=n_threads, dtype=dtype, allow_products=allow_products
    )
    if not metric.layout.has_lengths:
        return compute(X, Y)
    # A vector takes as long as its longest curve, so sort by the lengths, and then undo that.
    x_order, y_order = X[:, 0].argsort(), Y[:, 0].argsort()
    x_sorted = X[x_order]
    out = compute(x_sorted, x_sorted if Y is X else Y[y_order])
    for matrix, order in (out, y_order), (out.T, x_order):
        inverse = order.argsort()
        for rows in iter_row_batches(0, len(matrix), max(1, len(order))):
            matrix[rows] = matrix[rows][:, inverse]
    return out


def _compute_matrix(
    metric: Metric,
    X: Array,
    Y: Array,
    n_threads: int | None,
    dtype: DTypeLike | None,
    allow_products: bool,
) -> Array:
    out = allocate_output((len(X), len(Y)), dtype or X.dtype, "the distance matrix")
    spec = metric.get_kernel_spec(X.shape[1])
    if spec is None:
        metric.compute_matrix(X, Y, out, n_threads)
        return out
    store_mode, pair_seconds = "direct", metric.estimate_pair_seconds(X.shape[1])
    if X is Y and metric.is_symmetric and pair_seconds > TRANSPOSE_SECONDS:
        store_mode, pair_seconds = "symmetric", pair_seconds / 2
    elif metric.is_symmetric and _should_transpose(len(X), len(Y)):
        store_mode, X, Y = "transposed", Y, X
    blocks = _split_kernel_blocks(len(X), Y, pair_seconds, n_threads)
    if store_mode == "symmetric":
        blocks = [(top, bottom, left, right) for top, bottom, left, right in blocks if top < right]
    uses_products = allow_products and should_use_products(metric, X)
    x_norms = _compute_squared_norms(X, n_threads) if uses_products else None
    run_tasks(
        lambda i: kernel.compute_block(spec, X, Y, blocks[i], out, store_mode, x_norms),
        len(blocks),
        n_threads,
    )
    return out


def should_use_products(metric: Metric, rows: Array) -> bool:
    """Decide by the metric and the width alone, so that a pair has the same bits in any call."""
    if rows.shape[1] * rows.itemsize < MIN_PRODUCT_FORM_BYTES:
        return False
    spec = metric.get_kernel_spec(rows.shape[1])
    return spec is not None and spec.kind in PRODUCT_FORM_KINDS


def _compute_squared_norms(rows: Array, n_threads: int | None) -> Array:
    norms = np.empty(len(rows), rows.dtype)

    def compute_range(start: int, stop: int) -> None:
        kernel.compute_squared_norms(rows[start:stop], norms[start:stop])

    run_ranges(compute_range, len(rows), rows.shape[1] * NORM_SECONDS_PER_VALUE, n_threads)
    return norms


def _count_padded_pairs(n_rows: int, n_columns: int) -> int:
    """Return the cost of a block in pairs, including idle vector lanes and packing."""
    return (n_rows + PACKING_COST_ROWS) * (n_columns + -n_columns % PANEL_ROWS)


def _should_transpose(n_rows: int, n_columns: int) -> bool:
    """Return True if the columns are so few that most vector lanes would be idle."""
    direct_cost = _count_padded_pairs(n_rows, n_columns)
    return _count_padded_pairs(n_columns, n_rows) < MAX_TRANSPOSED_COST_RATIO * direct_cost


def _split_kernel_blocks(
    n_rows: int, Y: Array, pair_seconds: float, n_threads: int | None
) -> list[tuple[int, int, int, int]]:
    """Split the matrix into one `(top, bottom, left, right)` block per task."""
    n_columns, n_features = Y.shape
    seconds = _count_padded_pairs(n_rows, n_columns) * pair_seconds
    if seconds < MIN_PARALLEL_SECONDS and n_threads is None:
        return [(0, n_rows, 0, n_columns)]
    balanced_seconds = seconds / TASKS_PER_THREAD / get_thread_count(n_threads)
    task_seconds = min(max(MIN_PARALLEL_SECONDS / 2, balanced_seconds), MAX_TASK_SECONDS)
    task_pairs = int(task_seconds / pair_seconds)
    is_wide = n_features > kernel.FEATURE_BLOCK_SIZE
    min_height = MAX_WIDE_TASK_ROWS if is_wide else 2 * PANEL_ROWS
    width = min(n_columns, task_pairs // min(n_rows + PACKING_COST_ROWS, min_height))
    if n_rows > PANEL_ROWS:  # For fewer rows, the kernel packs a few columns at a time.
        column_bytes = min(n_features, kernel.FEATURE_BLOCK_SIZE) * Y.itemsize
        width = min(width, (WIDE_PANEL_BYTES if is_wide else CACHED_PANEL_BYTES) // column_bytes)
    width = max(width, 1)
    width += -width % PANEL_ROWS
    height = max(1, task_pairs // width)
    if is_wide:
        height = min(height, MAX_WIDE_TASK_ROWS)
    if height > PANEL_ROWS:
        height -= height % PANEL_ROWS
    return [
        (top, min(top + height, n_rows), left, min(left + width, n_columns))
        for top in range(0, n_rows, height)
        for left in range(0, n_columns, width)
    ]
