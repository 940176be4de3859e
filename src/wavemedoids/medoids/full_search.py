"""k-medoids over all swaps, for rows that one process holds."""

from collections.abc import Callable

import numpy as np

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids._kernels.medoids import LocalSearch, RandomGenerator, SwapState
from wavemedoids.distances import Pruning, compute_distance_matrix
from wavemedoids.distances.matrix import should_use_products
from wavemedoids.distances.mixed_precision import (
    compute_in_mixed_precision,
    should_use_mixed_precision,
)
from wavemedoids.medoids import defaults
from wavemedoids.medoids.assignment import assign_prepared_rows
from wavemedoids.medoids.initialization import initialize_medoids
from wavemedoids.medoids.perturbation import perturb_solution
from wavemedoids.medoids.problem import Assignment, KMedoidsProblem
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import check_interrupted, run_ranges
from wavemedoids.utils.types import Array

ESTIMATED_PASSES = 4  # of FasterPAM, for the remaining time


def should_use_full_search(problem: KMedoidsProblem) -> bool:
    """Return True if one pass is within the cost budget, or there are too few rows to subsample."""
    n_rows, max_cost = problem.data.n_rows, defaults.MAX_FULL_SEARCH_COST
    max_rows = defaults.MAX_FULL_SEARCH_ROWS
    if problem.metric.is_expensive:
        max_cost = defaults.MAX_EXPENSIVE_FULL_SEARCH_COST
        max_rows = defaults.MAX_EXPENSIVE_FULL_SEARCH_ROWS
    cluster_rows = defaults.MIN_SUBSAMPLED_ROWS_PER_CLUSTER * problem.n_clusters
    is_small = n_rows <= defaults.MIN_SUBSAMPLED_ROWS + cluster_rows
    return is_small or (n_rows <= max_rows and n_rows**2 * problem.pair_cost <= max_cost)


def run_full_search(
    problem: KMedoidsProblem, matrix: Array | None = None, effort: float = 1
) -> tuple[Assignment, int, bool]:
    """Return the best of `n_init` local searches, with its iteration count and convergence.

    `effort` scales the budget of `n_init="auto"`.
    """
    options, rows, rng = problem.options, problem.data.rows, RandomGenerator(problem.seed)
    n_searches = 1 if options.n_init == "auto" else int(options.n_init)
    n_passes = 2 * problem.n_clusters if options.method == "pam" else ESTIMATED_PASSES
    with track_progress(
        "Searching", n_searches * n_passes * len(rows), "candidates"
    ) as update_progress:
        if matrix is None and _should_compute_matrix(problem):
            matrix = compute_distance_matrix(problem.metric, rows, rows, problem.n_threads)
        search = _create_search(problem, matrix, update_progress)
        state, results, is_pam = search.state, [], options.method == "pam"
        for index in range(n_searches):
            initialize_medoids(search, problem, matrix, rng, is_restart=index > 0)
            if is_pam:
                n_iter, converged = search.run_pam(options.max_iter)
            else:
                n_iter, converged = search.run_fasterpam(rng, options.max_iter)
            results.append((state.compute_distortion(), state.positions, n_iter, converged))
        _, positions, n_iter, converged = min(results, key=lambda result: result[0])

        if options.n_init == "auto" and converged and not is_pam and not options.is_warm_start:
            count = min(
                effort * defaults.PERTURBATION_COST / (search.block_cost * state.n_leaves),
                defaults.BASE_PERTURBATIONS + defaults.PERTURBATIONS_PER_CLUSTER * state.n_slots,
                defaults.MAX_PERTURBATIONS,
            )
            perturb_solution(search, int(count), rng)
            positions = state.positions
    return Assignment(*state.label_rows(positions)), n_iter, converged


def search_input_rows(problem: KMedoidsProblem, X: Array) -> tuple[Assignment, int, bool]:
    """Run a full search on the fastest matrix within the error bound of the input `X`'s dtype.

    The last bits of that matrix differ from those of `assign_prepared_rows`, which therefore
    computes the labels and distances.
    """
    if not _should_use_product_matrix(problem, X):
        return run_full_search(problem)
    metric, rows, weights = problem.metric, problem.data.rows, problem.data.weights
    result, n_iter, converged = run_full_search(problem, _compute_product_matrix(problem, X))
    medoids = result.medoids
    (labels,), (distances,) = assign_prepared_rows(metric, rows, rows[medoids], problem.n_threads)
    labels[medoids] = np.arange(len(medoids))  # also if two medoids are equal rows
    distortion = np.sum(distances if weights is None else distances * weights, dtype=np.float64)
    result = Assignment(medoids, labels.astype(np.int64), distances, float(distortion))
    return result, n_iter, converged


def _should_use_product_matrix(problem: KMedoidsProblem, X: Array) -> bool:
    """Return True if the product form saves more than the relabeling costs."""
    metric, rows = problem.metric, problem.data.rows
    is_wide = rows.shape[1] >= defaults.MIN_PRODUCT_FEATURES
    if not (
        (is_wide or should_use_mixed_precision(metric, X))
        and len(rows) >= defaults.MIN_RELABELED_ROWS_PER_CLUSTER * problem.n_clusters
        and should_use_products(metric, rows)
        and _should_compute_matrix(problem)
    ):
        return False
    # Pairs that are close, relative to their norms, cancel and are computed twice.
    sample = rows[:: max(1, len(rows) // defaults.PRODUCT_SAMPLE_ROWS)]
    differences = sample[1:] - sample[:-1]
    spread, norms = (float(np.einsum("ij,ij", part, part)) for part in (differences, sample))
    return spread > defaults.MIN_PRODUCT_SPREAD * norms


def _compute_product_matrix(problem: KMedoidsProblem, X: Array) -> Array:
    metric, rows, n_threads = problem.metric, problem.data.rows, problem.n_threads
    if not should_use_mixed_precision(metric, X):
        return compute_distance_matrix(metric, rows, rows, n_threads, allow_products=True)

    def compute_exact(batch: slice, columns: Array) -> Array:
        return compute_distance_matrix(metric, rows[batch], rows[columns], n_threads)

    rounded = rows.astype(np.float32)
    return compute_in_mixed_precision(metric, rounded, rounded, compute_exact, n_threads)


def _should_compute_matrix(problem: KMedoidsProblem) -> bool:
    metric, rows = problem.metric, problem.data.rows
    if metric.is_expensive or Pruning.BOUNDING_BOX not in metric.get_pruning(rows.shape[1]):
        return True
    fits_in_memory = len(rows) ** 2 * rows.itemsize <= defaults.MAX_CACHED_MATRIX_BYTES
    return fits_in_memory and problem.pair_cost > defaults.MIN_CACHED_PAIR_COST


def _create_search(
    problem: KMedoidsProblem, matrix: Array | None, update_progress: Callable[[float], object]
) -> LocalSearch:
    data, metric = problem.data, problem.metric
    n_rows, n_features = data.rows.shape
    if matrix is None:
        values, spec = data.rows, metric.get_kernel_spec(n_features)
        pair_cost, pair_seconds = problem.pair_cost, metric.estimate_pair_seconds(n_features)
    else:
        values, spec = matrix, None
        pair_cost = pair_seconds = defaults.MATRIX_ENTRY_COST
    n_pairs = PANEL_ROWS * n_rows  # in a block
    block_seconds = pair_seconds * n_pairs

    def report_progress(n_candidates: int) -> None:
        check_interrupted()
        update_progress(n_candidates)

    def evaluate_swaps(blocks: Array, first_slot: int, stop_slot: int) -> Array:
        def evaluate_range(start: int, stop: int) -> Array:
            report_progress((stop - start) * PANEL_ROWS)
            return state.find_best_swaps(blocks[start:stop], first_slot, stop_slot)

        parts = run_ranges(evaluate_range, len(blocks), block_seconds, data.context.n_threads)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    state = SwapState(
        values, spec, data.weights, problem.n_clusters, block_seconds, report_progress
    )
    return LocalSearch(state, len(problem.options.fixed_rows), pair_cost * n_pairs, evaluate_swaps)
