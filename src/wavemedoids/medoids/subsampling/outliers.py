"""A second merge for outliers, which subsamples miss or overweight whatever their cost."""

from collections.abc import Callable

import numpy as np

from wavemedoids.medoids import defaults
from wavemedoids.medoids.problem import KMedoidsProblem, RandomStream, Solution
from wavemedoids.medoids.subsampling.partition import Partition
from wavemedoids.parallel.distributed import WeightedSample, concatenate_samples


def get_outlier_threshold(partition: Partition) -> float:
    """Return the distance to its medoid beyond which a row is an outlier."""
    total_weight = partition.problem.data.total_weight
    return defaults.OUTLIER_DISTANCE_FACTOR * partition.distortion / total_weight


def merge_with_outliers(
    partition: Partition, coreset: WeightedSample, solve: Callable[[KMedoidsProblem], Solution]
) -> Partition:
    """Call `solve` on sampled outliers plus `coreset`, rescaled to the true cluster weights."""
    problem, data, k = partition.problem, partition.problem.data, len(partition.medoids)
    is_outlier = partition.distances > np.float64(get_outlier_threshold(partition))
    size = max(defaults.MIN_OUTLIER_SAMPLE_SIZE, defaults.OUTLIER_SAMPLES_PER_CLUSTER * k)
    rng = problem.create_rng(RandomStream.OUTLIERS)
    outliers = data.draw_sample(size, rng, partition.distances * is_outlier)

    inliers = coreset[~data.allgather_rows(is_outlier, coreset.indices)]
    labels = data.allgather_rows(partition.labels, inliers.indices)
    weights = partition.compute_cluster_weights(~is_outlier)
    inliers.weights *= weights[labels] / np.bincount(labels, inliers.weights)[labels]
    unsampled = WeightedSample(partition.medoids, weights)[np.setdiff1d(np.arange(k), labels)]

    warm_start = problem.replace_options(init=partition.medoids, n_init=1, merge="medoids")
    sample = concatenate_samples([inliers, outliers, unsampled])
    medoids = warm_start.solve_sample(sample, solve).medoids
    # Under an expensive metric, relabel only to add or remove the medoid of a rare cluster.
    has_rare_cluster = weights.min() < weights.mean() / defaults.RARE_CLUSTER_RATIO
    is_relevant = has_rare_cluster or np.isin(medoids, outliers.indices).any()
    is_unchanged = np.array_equal(medoids, partition.medoids)
    if is_unchanged or (problem.metric.is_expensive and not is_relevant):
        return partition
    return min(partition, partition.reassign_rows(medoids), key=lambda result: result.distortion)
