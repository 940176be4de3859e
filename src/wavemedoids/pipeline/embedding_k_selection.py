"""The selection of k for a recipe whose embedding depends on k.

An embedding separates almost any clusters, so its own silhouettes favor the largest k. Each k is
therefore clustered in its own embedding, and scored in the features that precede the embedding.
"""

from dataclasses import replace

import numpy as np

from wavemedoids.distances import Metric
from wavemedoids.evaluation import KSelectionResult, silhouette
from wavemedoids.evaluation.k_selection import describe_edge
from wavemedoids.evaluation.stability import EvaluationSample, KScore
from wavemedoids.features import FeatureStep, Recipe
from wavemedoids.features.base import FitContext
from wavemedoids.medoids import KMedoidsOptions, fit_kmedoids
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.progress import track_progress
from wavemedoids.pipeline.extraction import DistributedCurves, fit_recipe
from wavemedoids.pipeline.sampling import read_features
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.types import Array

SAMPLE_STREAM = 0x656D62  # separates the sample's random numbers from the seed's other streams
MIN_SILHOUETTE = 0.07  # to prefer a split to k = 1; splits of white noise stay below it


def select_embedding_k(
    curves: DistributedCurves, recipe: Recipe, metric: Metric, ks: list[int], seed: int
) -> KSelectionResult | None:
    """Select among `ks` on a sample. None if all exceed its distinct curves. Collective."""
    *steps, embedding = fit_recipe(recipe, curves, seed, ks[0]).steps
    size = min(embedding.fit_sample_size, curves.n_rows)
    rows = draw_sorted_indices(curves.n_rows, size, np.random.default_rng([seed, SAMPLE_STREAM]))
    _, local_features = read_features(curves, replace(recipe, steps=tuple(steps)), rows)
    features = np.concatenate(curves.communicator.allgather(local_features))
    n_distinct = len(np.unique(features, axis=0))
    if not (ks := [k for k in ks if k <= n_distinct]):
        return None

    def score_candidates() -> list[KScore]:
        context = ExecutionContext(n_threads=curves.context.n_threads)
        table = []
        with track_progress("Choosing k", len(ks), "values") as update_progress:
            for k in ks:
                score = _score_k(features, embedding, k, metric, seed, context)
                weight = curves.n_rows / size  # the curves that a sampled one represents
                distortion = score.distortion * weight
                smallest = round(score.smallest * weight)
                table.append(replace(score, distortion=distortion, smallest=smallest))
                update_progress(1)
        return table

    table = curves.communicator.run_on_root(score_candidates)
    best = max(table, key=lambda score: score.silhouette)
    if ks[0] == 1 and best.silhouette < MIN_SILHOUETTE:
        return KSelectionResult(1, 1, "k = 1: no larger k gives separate clusters.", table)
    reason = (
        f"k = {best.k}: its clusters have the highest silhouette in the features before the "
        f"embedding (stability {best.stability:.2f}, silhouette {best.silhouette:.2f})."
    )
    return KSelectionResult(best.k, best.k, reason + describe_edge(best.k, table), table)


def _score_k(
    features: Array,
    embedding: FeatureStep,
    k: int,
    metric: Metric,
    seed: int,
    context: ExecutionContext,
) -> KScore:
    """Cluster the embedding for `k`. Only the stability is measured there, not in `features`."""
    n_threads = context.n_threads
    values = features[:, None]
    indices = np.arange(len(features))
    step = embedding.fit(values, FitContext(np.random.default_rng(seed), n_threads, k))
    embedded = np.ascontiguousarray(step.transform(values, n_threads)[:, 0])
    fit = fit_kmedoids(embedded, k, metric, KMedoidsOptions(n_init=1), seed, context)
    differences = features - features[fit.medoids[fit.labels]]
    distortion = float(np.linalg.norm(differences, axis=1).sum(dtype=np.float64))
    sample = EvaluationSample(metric, embedded, indices, None, indices, seed, context)
    sizes = np.bincount(fit.labels, minlength=k)
    score = sample.evaluate_labels(fit.labels, sizes, distortion).score
    is_split = 1 < len(np.unique(fit.labels)) < len(features)
    mean_silhouette = silhouette(features, fit.labels, n_threads=n_threads) if is_split else 0.0
    return replace(score, silhouette=mean_silhouette)
