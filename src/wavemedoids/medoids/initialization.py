"""The initial medoids of a local search."""

import numpy as np

from wavemedoids._kernels.medoids import LocalSearch, RandomGenerator
from wavemedoids.distances import compute_distance_matrix
from wavemedoids.medoids.problem import KMedoidsProblem
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

SUM_BATCH_SIZE = 256  # rows; determines the summation order of init="heuristic"


def initialize_medoids(
    search: LocalSearch,
    problem: KMedoidsProblem,
    matrix: Array | None,
    rng: RandomGenerator,
    is_restart: bool,
) -> None:
    """Fill all slots. A restart draws at random, since the other methods would repeat a result."""
    state, options, rows = search.state, problem.options, problem.options.start_rows
    method = options.init if isinstance(options.init, str) else "k-medoids++"
    if options.init is None and options.method == "pam":
        method = "build"
    if is_restart:
        state.clear()
        method, rows = "random" if method == "random" else "k-medoids++", options.fixed_rows
    if method == "heuristic":
        rows = tuple(dict.fromkeys(rows + _find_central_rows(problem, matrix)))[: state.n_slots]
    if rows:
        for slot, position in enumerate(np.argsort(state.order)[list(rows)].tolist()):
            state.apply_swap(slot, position)
    if method == "build":
        search.run_build()
    else:
        slots = range(len(rows), state.n_slots)
        state.draw_medoids(slots, rng.draw_uniforms(len(slots)), by_cost=method != "random")


def _find_central_rows(problem: KMedoidsProblem, matrix: Array | None) -> tuple[int, ...]:
    """Return the `n_clusters` rows with the lowest weighted sums of distances."""
    rows, sums = problem.data.rows, np.zeros(problem.data.n_rows)
    weights = np.ones(len(rows)) if problem.data.weights is None else problem.data.weights
    for batch in iter_slices(0, len(rows), SUM_BATCH_SIZE):
        if matrix is None:
            costs = compute_distance_matrix(problem.metric, rows[batch], rows, problem.n_threads)
        else:
            costs = matrix[batch]
        sums += np.einsum("i,ij->j", weights[batch], costs)
    sums[weights == 0] = np.inf
    return tuple(np.argsort(sums, kind="stable")[: problem.n_clusters].tolist())
