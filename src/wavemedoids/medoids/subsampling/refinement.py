"""Swaps of medoids with rows of their own clusters, in passes that are linear in the rows.

Each cluster has a shortlist of rows near its center. Each of them is evaluated exactly, including
the rows that it would lose to or gain from adjacent clusters. Only sums and shortlists are sent
between ranks.
"""

from functools import partial

import numpy as np

from wavemedoids._kernels.medoids import sum_candidate_costs, sum_weiszfeld_terms
from wavemedoids._kernels.reductions import get_rounding_offset, sum_columns
from wavemedoids.distances import compute_distance_matrix
from wavemedoids.distances.base import KernelSpec
from wavemedoids.medoids import defaults
from wavemedoids.medoids.defaults import SHORTLIST_SIZE
from wavemedoids.medoids.problem import KMedoidsProblem, RandomStream, Solution
from wavemedoids.medoids.subsampling.partition import Partition
from wavemedoids.medoids.subsampling.shortlists import find_central_rows, find_rows_near_targets
from wavemedoids.parallel.progress import track_progress
from wavemedoids.utils.types import Array


def refine_on_sample(problem: KMedoidsProblem, medoids: Array) -> Solution:
    """Refine on a sample: always under an expensive metric, otherwise if it saves full passes."""
    n_rows, k = problem.data.n_rows, problem.n_clusters
    size = k * defaults.PREREFINE_ROWS_PER_CLUSTER
    if problem.metric.is_expensive:
        size = n_rows // defaults.EXPENSIVE_REFINE_REDUCTION
        size = k * max(size, defaults.EXPENSIVE_REFINE_ROWS_PER_CLUSTER)
        size = min(size, defaults.MAX_EXPENSIVE_REFINE_ROWS)
    elif size > min(n_rows / defaults.MIN_PREREFINE_REDUCTION, defaults.MAX_PREREFINE_ROWS):
        return Solution(medoids, 0, True)

    def solve(subproblem: KMedoidsProblem) -> Solution:
        start_rows = np.array(subproblem.options.init_rows)
        partition, n_rounds = refine_medoids(Partition(subproblem, start_rows, n_nearest=2))
        return Solution(partition.medoids, n_rounds, True)

    sample = problem.data.draw_sample(size, problem.create_rng(RandomStream.REFINEMENT_SAMPLE))
    return problem.replace_options(init=medoids, merge="medoids").solve_sample(sample, solve)


def refine_medoids(partition: Partition) -> tuple[Partition, int]:
    """Improve a partition with `n_nearest=2`. Return the result and the round count."""
    problem, n_rounds = partition.problem, 0
    with track_progress("Refining", defaults.MAX_REFINEMENT_ROUNDS, "rounds") as update_progress:
        while n_rounds < defaults.MAX_REFINEMENT_ROUNDS and n_rounds != problem.options.max_iter:
            if (old_distortion := partition.distortion) == 0:
                break
            n_rounds += 1
            if problem.metric.is_euclidean:
                shortlists = find_rows_near_targets(partition, estimate_spatial_medians(partition))
            else:
                rng = problem.create_rng(RandomStream.CLUSTER_MEMBERS, n_rounds)
                shortlists = find_central_rows(partition, rng)
            partition = _apply_swaps(partition, *_select_candidates(partition, shortlists))
            update_progress(1)
            gain = old_distortion - partition.distortion
            if gain <= defaults.REFINEMENT_TOLERANCE * old_distortion:
                break
    return partition, n_rounds


def estimate_spatial_medians(partition: Partition) -> Array:
    """Return the points that one over-relaxed Weiszfeld step from each medoid reaches."""
    data, centers = partition.problem.data, partition.centers
    floor = defaults.WEISZFELD_DISTANCE_FLOOR * partition.distortion / data.total_weight
    row_bound = float(np.abs(centers).max()) * data.total_weight + partition.distortion
    offsets = get_rounding_offset(row_bound), get_rounding_offset(data.total_weight)

    def sum_terms(rows: slice) -> Array:
        members = data.rows[rows], partition.labels[rows], partition.distances[rows]
        return sum_weiszfeld_terms(*members, data.get_weights(rows), len(centers), floor, *offsets)

    sums = partition.sum_slices(sum_terms, centers.shape[1] + 1)
    moments, weights = sums[:, :-1], sums[:, -1:]
    medians = np.divide(moments, weights, out=centers.astype(float), where=weights > 0)
    return (centers + defaults.OVERRELAXATION * (medians - centers)).astype(centers.dtype)


def _select_candidates(partition: Partition, shortlists: Array) -> tuple[Array, Array]:
    """Return each cluster's best candidate, and its minimum gain if no other medoid changes."""
    data = partition.problem.data
    candidates = data.allgather_rows(data.rows, shortlists.ravel()).reshape(*shortlists.shape, -1)
    costs = _sum_costs(partition, candidates, 0)
    if len(shortlists) > 1:
        costs += _sum_costs(partition, candidates, 1)
    best, clusters = costs.argmin(axis=1), np.arange(len(shortlists))
    best[np.isin(partition.medoids, partition.problem.options.fixed_rows)] = 0
    return shortlists[clusters, best], costs[:, 0] - costs[clusters, best]


def _sum_costs(partition: Partition, candidates: Array, order: int) -> Array:
    """Return each candidate's cost for the rows whose medoid of that `order` it would replace."""
    data, metric = partition.problem.data, partition.problem.metric
    labels = partition.nearest_labels[order]
    caps = partition.nearest_distances[1 - order]  # to the other medoid
    # A sum above the bound is inexact, but it exceeds the current medoid's in any case.
    spec, bound = metric.get_kernel_spec(data.rows.shape[1]), partition.distortion

    def sum_slice(spec: KernelSpec, rows: slice) -> Array:
        members = data.rows[rows], labels[rows], caps[rows], data.get_weights(rows)
        return sum_candidate_costs(spec, *members, candidates, get_rounding_offset(bound))

    def sum_batch(cluster: int, indices: Array) -> Array:
        matrix = compute_distance_matrix(metric, data.rows[indices], candidates[cluster], 1)
        return sum_columns(matrix, data.get_weights(indices), bound, caps[indices])

    if spec is not None:
        return partition.sum_slices(partial(sum_slice, spec), SHORTLIST_SIZE, SHORTLIST_SIZE)
    totals = np.zeros(candidates.shape[:2])
    for cluster, sums in partition.map_batches(sum_batch, order, SHORTLIST_SIZE):
        totals[cluster] += sums
    return data.communicator.allreduce_sum(totals)


def _apply_swaps(partition: Partition, candidates: Array, gains: Array) -> Partition:
    """Apply all swaps at once, retrying with the better half while they interfere."""
    clusters = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
    while len(clusters):
        medoids = partition.medoids.copy()
        medoids[clusters] = candidates[clusters]
        result = partition.reassign_rows(medoids)
        min_gain = gains[clusters].sum() * defaults.MIN_REALIZED_GAIN_FRACTION
        if partition.distortion - result.distortion > min_gain:
            return result
        del result  # Free its labels before the next ones are allocated.
        clusters = clusters[: len(clusters) // 2]
    return partition
