"""Filter-and-refine search of wide rows under a metric that is monotonic in the Euclidean one.

A tree over low-dimensional projections and then int16 codes select the candidates, which are
ranked by their exact distances. quantization.h defines the projections and the codes.
"""

import math
from functools import partial

import numpy as np

from wavemedoids._kernels import neighbors as kernels
from wavemedoids._kernels.distances import PANEL_ROWS, allocate_panels
from wavemedoids.neighbors.backends.brute_force import BruteForceSearch
from wavemedoids.neighbors.backends.kd_tree import MIN_TREE_QUERIES, KDTree, KDTreeSearch
from wavemedoids.neighbors.query import NeighborQuery
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array

type Quantizer = tuple[Array, float, Array]  # the center, scale and order of `struct quantizer`

MIN_FEATURES, MAX_FEATURES = 21, 2**20 - 1  # for fewer, a k-d tree over the rows builds faster
# With this many queries, the faster search pays for the build from fewer features, by itemsize.
MIN_NARROW_QUERIES, MIN_NARROW_FEATURES = 400, {4: 16, 8: 12}
MAX_SCALED_NORM = 1e15  # its square must fit in float32
CENTER_SAMPLE_SIZE = 15
# The coefficients are ordered by their energy in a sample of the rows.
MIN_ENERGY_SAMPLE_SIZE, MAX_ENERGY_SAMPLE_SIZE, ROWS_PER_SAMPLED_ROW = 16, 256, 64
PROJECTION_WIDTH = 8  # wider boxes prune little more, and cost more to test
# Costs in units of one brute-force pair in float32.
PAIRS_PER_QUERY = 400  # to project and quantize it
PAIRS_PER_NEIGHBOR = 16  # to collect and rank its candidates
# A query's candidate list has room for 3 * n_neighbors and for near ties, whose number
# grows with the quantization error, and so with the width.
MIN_EXTRA_CANDIDATES, MAX_EXTRA_CANDIDATES, FEATURES_PER_EXTRA_CANDIDATE = 128, 2176, 16
MIN_FALLBACK_FRACTION = 0.05  # of the queries; fewer do not justify the memory of a second tree
PROJECTION_SECONDS_PER_VALUE, QUANTIZATION_SECONDS_PER_VALUE = 2.5e-10, 5e-10


def has_quantizable_width(rows: Array, n_queries: int | None) -> bool:
    """Return True if codes are faster than a k-d tree over `rows`. None means many queries."""
    has_many_queries = n_queries is None or n_queries >= MIN_NARROW_QUERIES
    min_features = MIN_NARROW_FEATURES[rows.itemsize] if has_many_queries else MIN_FEATURES
    return min_features <= rows.shape[1] <= MAX_FEATURES


def should_use_quantized_index(fallback: BruteForceSearch, n_neighbors: int) -> bool:
    """Return True if brute force costs more than quantizing a query and ranking its candidates."""
    cost = len(fallback.rows) * fallback.relative_cost
    return cost > PAIRS_PER_QUERY + n_neighbors * PAIRS_PER_NEIGHBOR


class QuantizationRangeError(Exception):
    """The magnitudes of the rows differ too much for one scale."""


class QuantizedIndex:
    """The projections and codes of the rows of `fallback`, which searches where they fail."""

    def __init__(self, fallback: BruteForceSearch, n_threads: int | None) -> None:
        self.fallback, rows = fallback, fallback.rows
        n_rows, n_features = rows.shape
        self._row_tree: KDTreeSearch | None = None
        self._fallback_cost = 0  # of all searches, in float32 queries
        self.quantizer = _fit_quantizer(rows)
        projections, norms = _project_rows(self.quantizer, rows, PROJECTION_WIDTH, n_threads)
        if not norms.max() <= MAX_SCALED_NORM:
            raise QuantizationRangeError
        self.tree = KDTree(projections, n_threads)
        self.codes = allocate_panels(
            n_rows, kernels.count_code_words(n_features), np.dtype(np.int32)
        )

        def quantize_leaves(start: int, stop: int) -> None:
            row_indices = self.tree.leaves.order[start * PANEL_ROWS : stop * PANEL_ROWS]
            kernels.quantize_rows(self.quantizer, rows, row_indices, self.codes[start:stop])

        seconds_per_leaf = PANEL_ROWS * n_features * QUANTIZATION_SECONDS_PER_VALUE
        run_ranges(quantize_leaves, len(self.codes), seconds_per_leaf, n_threads)

    def search(self, query: NeighborQuery) -> None:
        """Fill the results. Queries that are out of range or have too many near ties fall back."""
        spec, rows = self.fallback.spec, self.fallback.rows
        if not should_use_quantized_index(self.fallback, query.n_neighbors):
            self.fallback.search(query)
            return
        projections, norms = _project_rows(
            self.quantizer, query.rows, PROJECTION_WIDTH, query.n_threads
        )
        leaf_indices, order = self.tree.find_leaf_indices(projections, query.n_threads)
        is_in_range = norms.take(order) <= MAX_SCALED_NORM
        n_extra = MIN_EXTRA_CANDIDATES + rows.shape[1] // FEATURES_PER_EXTRA_CANDIDATE
        search_batch = partial(
            kernels.search_quantized,
            spec,
            (self.quantizer, rows, self.tree.arrays, self.codes),
            (projections, leaf_indices),
            3 * query.n_neighbors + min(n_extra, MAX_EXTRA_CANDIDATES),
            query.arrays,
        )
        seconds = len(rows) * self.fallback.pair_seconds / 2
        overflowed = query.map_batches(search_batch, seconds, order[is_in_range])
        remaining = np.concatenate([order[~is_in_range], *overflowed])
        if len(remaining):
            self._search_without_codes(query, remaining)

    def _search_without_codes(self, query: NeighborQuery, query_indices: Array) -> None:
        """Use brute force until it has cost as much as a tree, which prunes distant clusters."""
        fallback = self.fallback
        if len(query_indices) >= MIN_FALLBACK_FRACTION * len(query.rows):
            self._fallback_cost += len(query_indices) * fallback.relative_cost
        if self._row_tree is None and self._fallback_cost >= MIN_TREE_QUERIES:
            self._row_tree = KDTreeSearch(
                fallback.rows, fallback.spec, fallback.pair_seconds, query.n_threads
            )
        (self._row_tree or fallback).search(query, query_indices)


def _fit_quantizer(rows: Array) -> Quantizer:
    """Estimate the center, the scale and the order of the coefficients. They affect only speed."""
    n_rows, n_features = rows.shape
    sample = np.sort(rows[:: max(1, n_rows // CENTER_SAMPLE_SIZE)], axis=0)
    _, exponent = math.frexp(max(-sample[0].min(), sample[-1].max()))
    center = sample[len(sample) // 2].copy()
    scale = 2.0 ** min(-exponent, np.finfo(rows.dtype).maxexp - 1)

    size = min(max(n_rows // ROWS_PER_SAMPLED_ROW, MIN_ENERGY_SAMPLE_SIZE), MAX_ENERGY_SAMPLE_SIZE)
    sample = rows[:: max(1, n_rows // size)].copy()
    unordered = (center, scale, np.arange(n_features, dtype=np.int32))
    coefficients, norms = _project_rows(unordered, sample, n_features + 1, n_threads=1)
    with np.errstate(all="ignore"):  # Rows that are out of range only spoil the order.
        coefficients /= np.maximum(norms, np.finfo(np.float32).tiny)[:, None]
        energies = np.einsum("ij,ij->j", coefficients, coefficients)[:n_features]
    return center, scale, np.argsort(-energies).astype(np.int32)


def _project_rows(
    quantizer: Quantizer, rows: Array, width: int, n_threads: int | None
) -> tuple[Array, Array]:
    """Return the projections and the norms of the centered and scaled rows."""
    projections = np.empty((len(rows), width), np.float32)
    norms = np.empty(len(rows), np.float32)

    def project_range(start: int, stop: int) -> None:
        batch = slice(start, stop)
        kernels.project_rows(quantizer, rows[batch], projections[batch], norms[batch])

    seconds_per_row = rows.shape[1] * PROJECTION_SECONDS_PER_VALUE
    run_ranges(project_range, len(rows), seconds_per_row, n_threads, PANEL_ROWS)
    return projections, norms
