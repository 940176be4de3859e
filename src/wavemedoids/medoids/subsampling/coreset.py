"""Subsamples, each reduced on one rank to a coreset of weighted medoids."""

import math
from dataclasses import replace

import numpy as np

from wavemedoids.medoids import defaults
from wavemedoids.medoids.full_search import run_full_search
from wavemedoids.medoids.options import KMedoidsOptions
from wavemedoids.medoids.problem import KMedoidsProblem, RandomStream
from wavemedoids.parallel.distributed import WeightedSample
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import run_tasks


def build_coresets(problem: KMedoidsProblem) -> tuple[list[WeightedSample], bool]:
    """Return each subsample's weighted medoids, and whether all searches converged."""
    data, options, communicator = problem.data, problem.options, problem.data.communicator
    rng = problem.create_rng(RandomStream.SUBSAMPLES)
    subsamples = _draw_subsamples(problem, rng)
    seeds = rng.integers(2**63, size=len(subsamples)).tolist()
    size, n_medoids = len(subsamples[0]), problem.n_clusters
    if options.merge == "medoids":  # Extra medoids preserve enough detail for the merge.
        default_size = min(size // defaults.ROWS_PER_CORESET_ROW, defaults.MAX_CORESET_SIZE)
        n_medoids = min(size, max(default_size, defaults.MIN_CORESET_ROWS_PER_CLUSTER * n_medoids))
    options = KMedoidsOptions(options.subsample_method, n_init=1, max_iter=options.max_iter)
    template = replace(problem, n_clusters=n_medoids, options=options)

    indices = np.array([subsample.indices for subsample in subsamples])
    requested = [indices[rank :: communicator.size].ravel() for rank in range(communicator.size)]
    local_rows = data.exchange_rows(data.rows, requested).reshape(-1, size, data.rows.shape[1])

    def build_coreset(local_index: int) -> tuple[int, WeightedSample, bool]:
        index = communicator.rank + local_index * communicator.size
        rows, weights = local_rows[local_index], subsamples[index].weights
        subproblem = template.create_subproblem(rows, weights, seed=seeds[index])
        (medoids, labels, _, _), _, converged = run_full_search(subproblem)
        coreset = WeightedSample(indices[index, medoids], np.bincount(labels, weights))
        update_progress(1)
        return index, coreset, converged

    with track_progress("Clustering", len(local_rows), "subsamples") as update_progress:
        results = run_tasks(build_coreset, len(local_rows), problem.n_threads)
    results = sorted(result for part in communicator.allgather(results) for result in part)
    return [coreset for _, coreset, _ in results], all(converged for *_, converged in results)


def _draw_subsamples(problem: KMedoidsProblem, rng: np.random.Generator) -> list[WeightedSample]:
    """Draw subsamples of equal size, which overlap only if there are too few rows."""
    data, count = problem.data, problem.options.n_subsamples or defaults.N_SUBSAMPLES
    size = min(problem.options.subsample_size or _get_default_size(problem, count), data.n_weighted)
    n_requested = count * size
    while len(sample := data.draw_sample(n_requested, rng)) < size:
        n_requested *= defaults.REDRAW_FACTOR  # A few rows hold most of the weight.
    size = max(size, math.ceil(len(sample) / count))
    subsample_indices = np.resize(rng.permutation(len(sample)), (count, size))
    sample.weights /= np.bincount(subsample_indices.ravel())
    return [sample[np.sort(indices)] for indices in subsample_indices]


def _get_default_size(problem: KMedoidsProblem, n_subsamples: int) -> int:
    n_rows, k = problem.data.n_rows, problem.n_clusters
    # Spend the cost budget, or half as many distances as labeling all rows takes if that is more.
    n_pairs = max(defaults.SUBSAMPLE_COST / problem.pair_cost, n_rows * k / 2)
    size = min(int(math.sqrt(n_pairs / n_subsamples)), defaults.MAX_SUBSAMPLE_SIZE)
    size = max(size, defaults.SUBSAMPLE_ROWS_PER_CLUSTER * k, defaults.MIN_SUBSAMPLE_SIZE)
    small_size = defaults.SMALL_SUBSAMPLE_SIZE + defaults.SMALL_SUBSAMPLE_ROWS_PER_CLUSTER * k
    return min(size, max(math.ceil(n_rows / n_subsamples), small_size))
