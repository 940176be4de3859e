"""A fitted classifier as plain, picklable data: a recipe and the training curves' features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavemedoids.features import Recipe
from wavemedoids.neighbors import NeighborIndex
from wavemedoids.neighbors.voting import (
    VoteWeights,
    compute_vote_fractions,
    compute_vote_weights,
    predict_for_each_k,
)
from wavemedoids.pipeline.accumulators.exclusions import (
    ExclusionAccumulator,
    Partial,
    check_exclusions,
)
from wavemedoids.pipeline.compatibility import MIN_COMPARED_CURVES
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch, map_features
from wavemedoids.utils.tuning import BATCH_VALUES
from wavemedoids.utils.types import Array


class CandidateBatch(NamedTuple):
    """Consecutive curves. `valid_mask` is False for those that neither vote nor get a class."""

    rows: Array
    features: Array
    valid_mask: Array


def iter_candidates(
    curves: DistributedCurves, recipe: Recipe, title: str
) -> Iterator[CandidateBatch]:
    """Yield the features of the curves, holding one batch at a time."""
    accumulator = ExclusionAccumulator(curves)

    def process_batch(batch: FeatureBatch) -> tuple[CandidateBatch, Partial]:
        rows = batch.curves.start + np.arange(len(batch.features))
        valid_mask = batch.valid_mask & ~_find_zero_curves(batch)
        return CandidateBatch(rows, batch.features, valid_mask), accumulator.compute_partial(batch)

    for candidates, partial in map_features(curves, recipe, title, process_batch, BATCH_VALUES):
        accumulator.add_partial(partial)
        yield candidates
    if curves.n_rows >= MIN_COMPARED_CURVES:
        check_exclusions(accumulator.finalize(), curves)


def _find_zero_curves(batch: FeatureBatch) -> Array:
    """Return a mask of the curves with only zeros, which a disconnected meter reports."""
    values = batch.curves.values
    is_zero = values[:, 0, 0] == 0  # rules out most curves without a pass over them
    is_zero[is_zero] = ~values[is_zero].any(axis=(1, 2))
    return is_zero


@dataclass(frozen=True, eq=False)
class VotingModel:
    """Row i of `index` holds the features of a training curve of class `codes[i]`.

    `elastic_features` are the same features, if the recipe and the metric take any lengths.
    """

    recipe: Recipe
    index: NeighborIndex
    codes: Array
    n_classes: int
    n_neighbors: int
    weights: VoteWeights
    elastic_features: Array | None = None

    def find_neighbors(
        self, features: Array, query_mask: Array, n_threads: int | None
    ) -> tuple[Array, Array]:
        """Return distances and indices, which are NaN and 0 outside `query_mask`."""
        shape = len(features), self.n_neighbors
        distances = np.full(shape, np.nan, np.result_type(features, self.index.dtype))
        indices = np.zeros(shape, np.int64)
        neighbors = self.index.search(features[query_mask], self.n_neighbors, n_threads)
        distances[query_mask], indices[query_mask] = neighbors
        return distances, indices

    def predict_codes(self, distances: Array, indices: Array) -> tuple[Array, Array]:
        """Return the class that wins the vote of each row's neighbors, and its fraction."""
        votes = self.codes[indices]
        weights = compute_vote_weights(distances, self.weights)
        codes = predict_for_each_k(votes, weights, self.n_classes)[:, -1]
        return codes, np.average(votes == codes[:, None], axis=1, weights=weights)

    def compute_probabilities(self, curves: DistributedCurves) -> Array:
        """Return each class's fraction of the vote; for an excluded curve, of the training set."""
        priors = np.bincount(self.codes, minlength=self.n_classes) / len(self.codes)
        probabilities = np.tile(priors, (curves.n_rows, 1))
        for rows, features, valid_mask in iter_candidates(curves, self.recipe, "Classifying"):
            queries, n_threads = features[valid_mask], curves.context.n_threads
            distances, indices = self.index.search(queries, self.n_neighbors, n_threads)
            weights = compute_vote_weights(distances, self.weights)
            fractions = compute_vote_fractions(self.codes[indices], weights, self.n_classes)
            probabilities[rows[valid_mask]] = fractions
        return probabilities
