"""Evaluation of one k on a sample: the separation of its clusters and their stability."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations

import numpy as np

from wavemedoids.distances import Metric
from wavemedoids.evaluation.agreement import adjusted_rand_index
from wavemedoids.evaluation.silhouette import compute_silhouettes
from wavemedoids.medoids import KMedoidsOptions, KMedoidsResult, fit_kmedoids
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import resolve_seed

MIN_RESAMPLES, MAX_RESAMPLES = 8, 20
TOTAL_RESAMPLED_ROWS = 12_000  # resamples of few rows are cheaper, and vary more
RESAMPLE_FRACTION, RESAMPLE_OPTIONS = 0.8, KMedoidsOptions(n_init=3)
MAX_OUTLIER_CLUSTER_SIZE, OUTLIER_TOTAL_RATIO, OUTLIER_MEAN_RATIO = 3, 100, 5
BORDER_QUANTILE, MIN_MARGIN, SMALL_CLUSTER_MARGIN, MAX_MARGIN = 0.02, 0.15, 3, 0.7


class RandomStream(IntEnum):
    """The keys of a seed's independent random streams in `choose_k`."""

    SAMPLE = 0
    RESAMPLES = 1


@dataclass(frozen=True)
class KScore:
    """The scores of one number of clusters: a row of `KSelectionResult.table`.

    Attributes
    ----------
    k : int
        The number of clusters.
    distortion : float
        The sum of all rows' distances to their medoids.
    silhouette : float
        The mean silhouette; 0 for one cluster.
    stability : float
        The mean adjusted Rand index between clusterings of 80% resamples.
    smallest : int
        The number of rows in the smallest cluster.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> score = wm.choose_k([[0], [1], [2], [10], [11], [12]], [2], random_state=0).table[0]
    >>> score.k, score.distortion, score.smallest
    (2, 4.0, 3)
    """

    k: int
    distortion: float
    silhouette: float
    stability: float
    smallest: int


@dataclass(frozen=True)
class KEvaluation:
    """A score, with statistics of the inliers: the rows that are not in outlier clusters."""

    score: KScore
    labels: Array  # of the evaluation sample
    inliers: Array  # indices into `labels`, of the uniformly drawn rows only
    n_groups: int  # clusters that are not outlier clusters
    n_outliers: int
    inlier_silhouette: float
    is_separated: bool


@dataclass(frozen=True)
class EvaluationSample:
    """The rows on which each k is fitted: a uniform sample, plus potential outliers."""

    metric: Metric | str
    X: Array  # the rows, or their precomputed distances
    indices: Array  # of those rows in the input
    weights: Array | None  # the input rows that each represents; None if the sample is the input
    uniform_indices: Array  # into `X`
    seed: int
    context: ExecutionContext  # of this process alone

    def fit_medoids(self, k: int) -> KMedoidsResult:
        """Run k-medoids with the default options."""
        options = KMedoidsOptions()
        return fit_kmedoids(self.X, k, self.metric, options, self.seed, self.context, self.weights)

    def evaluate_labels(self, labels: Array, sizes: Array, distortion: float) -> KEvaluation:
        """Evaluate the sample's `labels`. `sizes` and `distortion` describe the whole input."""
        k, is_outlier, uniform = len(sizes), find_outlier_clusters(sizes), self.uniform_indices
        inliers, n_threads = uniform[~is_outlier[labels[uniform]]], self.context.n_threads
        rows = self.X if isinstance(self.metric, str) else self.metric.prepare_rows(self.X)
        values = compute_silhouettes(self.metric, rows, uniform, labels[uniform], n_threads)
        stability = self._compute_stability(k, is_outlier[labels])
        score = KScore(k, distortion, float(values.mean()), stability, int(sizes.min()))
        if not len(inliers):
            return KEvaluation(score, labels, uniform, 0, int(sizes.sum()), 0.0, False)
        clusters = labels[inliers]
        if len(inliers) < len(uniform):
            values = compute_silhouettes(self.metric, rows, inliers, clusters, n_threads)
        is_separated = all(is_well_separated(values[clusters == c]) for c in np.unique(clusters))
        counts = int(np.count_nonzero(~is_outlier)), int(sizes[is_outlier].sum())
        return KEvaluation(score, labels, inliers, *counts, float(values.mean()), is_separated)

    def _compute_stability(self, k: int, is_outlier: Array) -> float:
        """Keep outliers in every resample: otherwise their medoid would split a cluster."""
        rng, labelings = np.random.default_rng([self.seed, RandomStream.RESAMPLES]), []
        size = max(k, round(RESAMPLE_FRACTION * len(self.X)))
        for _ in range(np.clip(TOTAL_RESAMPLED_ROWS // len(self.X), MIN_RESAMPLES, MAX_RESAMPLES)):
            mask, seed = is_outlier | (rng.permutation(len(self.X)) < size), resolve_seed(rng)
            weights = mask if self.weights is None else mask * self.weights
            fit = fit_kmedoids(
                self.X, k, self.metric, RESAMPLE_OPTIONS, seed, self.context, weights
            )
            labelings.append(fit.labels[self.uniform_indices])
        return float(np.mean([adjusted_rand_index(*pair) for pair in combinations(labelings, 2)]))


def find_outlier_clusters(sizes: Array) -> Array:
    """Return a mask of the singletons, and of small clusters that are far below the mean size."""
    is_small = (sizes <= MAX_OUTLIER_CLUSTER_SIZE) | (sizes < sizes.sum() / OUTLIER_TOTAL_RATIO)
    return (sizes <= 1) | (is_small & (sizes < sizes.mean() / OUTLIER_MEAN_RATIO))


def is_well_separated(silhouettes: Array) -> bool:
    """Return True if almost no row of a cluster is on a border, where silhouettes are near 0.

    A small cluster needs a wider margin, since gaps between few rows occur by chance.
    """
    margin = min(MIN_MARGIN + SMALL_CLUSTER_MARGIN / len(silhouettes), MAX_MARGIN)
    return bool(np.quantile(silhouettes, BORDER_QUANTILE) > margin)
