"""The steps of the scheme: build coresets, merge them, and refine the medoids on all rows."""

from wavemedoids.medoids import defaults
from wavemedoids.medoids.full_search import run_full_search, should_use_full_search
from wavemedoids.medoids.problem import KMedoidsProblem, Solution
from wavemedoids.medoids.subsampling.coreset import build_coresets
from wavemedoids.medoids.subsampling.merge import merge_by_averaging
from wavemedoids.medoids.subsampling.outliers import merge_with_outliers
from wavemedoids.medoids.subsampling.partition import Partition
from wavemedoids.medoids.subsampling.refinement import refine_medoids, refine_on_sample
from wavemedoids.parallel.distributed import WeightedSample, concatenate_samples
from wavemedoids.utils.types import Array


def cluster_by_subsampling(problem: KMedoidsProblem) -> tuple[Partition, int, bool]:
    """Return the partition, the refinement round count, and whether all searches converged."""
    medoids, coreset, converged = merge_subsamples(problem)
    if not problem.options.refine:
        return Partition(problem, medoids), 0, converged
    medoids, n_sample_rounds, _ = refine_on_sample(problem, medoids)
    n_nearest = 1 if problem.metric.is_expensive else 2
    partition, n_rounds = improve_medoids(Partition(problem, medoids, n_nearest), coreset)
    return partition, n_sample_rounds if problem.metric.is_expensive else n_rounds, converged


def merge_subsamples(problem: KMedoidsProblem) -> tuple[Array, WeightedSample, bool]:
    """Return the merged medoids, the union of the coresets, and whether all searches converged."""
    coresets, converged = build_coresets(problem)
    coreset = concatenate_samples(coresets)
    if problem.options.merge != "medoids":
        return merge_by_averaging(problem, [part.indices for part in coresets]), coreset, converged
    merged = problem.solve_sample(coreset, _solve_coreset)
    return merged.medoids, coreset, converged and merged.converged


def improve_medoids(partition: Partition, coreset: WeightedSample) -> tuple[Partition, int]:
    """Merge with the outliers, then refine unless the metric is expensive. Count the rounds."""
    partition = merge_with_outliers(partition, coreset, _solve_coreset)
    return (partition, 0) if partition.problem.metric.is_expensive else refine_medoids(partition)


def _solve_coreset(problem: KMedoidsProblem) -> Solution:
    """Run weighted k-medoids on a coreset, subsampling again if it is large."""
    problem = problem.replace_options(
        method="fasterpam", merge="medoids", n_subsamples=None, subsample_size=None
    )
    # The default options give a coreset below this limit, so the recursion terminates.
    limit = defaults.DIRECT_MERGE_ROWS + defaults.DIRECT_MERGE_ROWS_PER_CLUSTER * problem.n_clusters
    if problem.data.n_rows <= limit or should_use_full_search(problem):
        effort = min(1, defaults.MAX_FULL_EFFORT_CLUSTERS / problem.n_clusters)
        assignment, n_iter, converged = run_full_search(
            problem, effort=effort * defaults.MERGE_EFFORT
        )
        return Solution(assignment.medoids, n_iter, converged)
    partition, n_rounds, converged = cluster_by_subsampling(problem)
    return Solution(partition.medoids, n_rounds, converged)
