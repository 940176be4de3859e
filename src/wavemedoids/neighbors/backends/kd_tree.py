"""A k-d tree of bounding boxes in which each node has `PANEL_ROWS` children; see tree_search.h."""

from functools import partial

import numpy as np

from wavemedoids._kernels import neighbors as kernels
from wavemedoids._kernels.distances import PANEL_ROWS, pack_panels
from wavemedoids.distances import KDLeaves, KernelSpec
from wavemedoids.neighbors.query import NeighborQuery
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array

SECONDS_PER_DESCENT = 4e-8
MIN_TREE_QUERIES = 160  # for fewer, brute force on float32 rows is faster than building a tree


class KDTree:
    """The arrays of `struct kd_tree` in kernels.h."""

    def __init__(self, rows: Array, n_threads: int | None) -> None:
        self.leaves = KDLeaves(rows, n_threads)
        self.arrays = (
            self.leaves.get_arrays(),
            pack_panels(_build_levels(self.leaves.low, np.minimum)),
            pack_panels(_build_levels(self.leaves.high, np.maximum)),
            _build_levels(_reduce_children(self.leaves.order, np.minimum), np.minimum),
        )

    def find_leaf_indices(self, points: Array, n_threads: int | None) -> tuple[Array, Array]:
        """Return the leaf whose cell contains each point, and the order that sorts by it."""
        leaves, leaf_indices = self.arrays[0], np.empty(len(points), np.int32)
        if len(points) == 1:  # Splitting and sorting would take a tenth of its search.
            kernels.find_leaf_indices(leaves, points, leaf_indices)
            return leaf_indices, np.zeros(1, np.int32)

        def descend_tree(start: int, stop: int) -> None:
            kernels.find_leaf_indices(leaves, points[start:stop], leaf_indices[start:stop])

        run_ranges(descend_tree, len(points), SECONDS_PER_DESCENT, n_threads)
        return leaf_indices, leaf_indices.argsort().astype(np.int32)


class KDTreeSearch:
    """Prunes the boxes of a tree over the rows themselves."""

    def __init__(
        self, rows: Array, spec: KernelSpec, pair_seconds: float, n_threads: int | None
    ) -> None:
        self.tree, self.spec, self.pair_seconds = KDTree(rows, n_threads), spec, pair_seconds

    def search(self, query: NeighborQuery, query_indices: Array | None = None) -> None:
        """Fill the results of `query_indices` (default: all)."""
        n_rows, n_features = self.tree.leaves.rows.shape
        leaf_indices, order = self.tree.find_leaf_indices(query.rows, query.n_threads)
        if query_indices is not None:
            order = order[np.isin(order, query_indices)]
        n_visited_rows = min(n_rows, (query.n_neighbors + PANEL_ROWS) * 2 ** (n_features + 2))
        search_batch = partial(
            kernels.search_tree, self.spec, self.tree.arrays, leaf_indices, query.arrays
        )
        query.map_batches(search_batch, n_visited_rows * self.pair_seconds, order)


def _reduce_children(values: Array, reduction: np.ufunc) -> Array:
    return reduction.reduceat(values, np.arange(0, len(values), PANEL_ROWS))


def _build_levels(values: Array, reduction: np.ufunc) -> Array:
    """Return a value per node, from the leaves upward, with each level padded to full panels."""
    padded = values.take(np.arange(len(values) + -len(values) % PANEL_ROWS), axis=0, mode="clip")
    if len(values) <= PANEL_ROWS:
        return padded
    return np.concatenate([padded, _build_levels(_reduce_children(values, reduction), reduction)])
