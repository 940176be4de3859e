"""The vote among nearest neighbors.

`neighbor_classes` has shape (n_queries, n_neighbors): encoded classes, nearest neighbor first.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids._kernels import neighbors as kernels
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_choice

type VoteWeights = str | Callable[[Array], ArrayLike] | None

VOTE_WEIGHTS = ("uniform", "distance")


def check_vote_weights(weights: VoteWeights) -> None:
    """Reject a `weights` option that is not None, a callable or one of `VOTE_WEIGHTS`."""
    if weights is not None and not callable(weights):
        check_choice("weights", weights, VOTE_WEIGHTS)


def compute_vote_weights(distances: Array, weights: VoteWeights) -> Array | None:
    """Return each neighbor's weight, or None for uniform weights.

    "distance" gives 1 / distance, scaled by the smallest distance so that it cannot overflow.
    If some neighbors are at distance 0, only they vote.
    """
    if weights is None or weights == "uniform":
        return None
    check_vote_weights(weights)
    if callable(weights):
        values = np.ascontiguousarray(weights(distances), np.float64)
        if values.shape != distances.shape:
            raise OptionError(
                t"{Option('weights')} must return shape {distances.shape}; got {values.shape}."
            )
        is_valid = (np.isfinite(values) & (values >= 0)).all(axis=1) & values.any(axis=1)
        if not is_valid.all():
            query = is_valid.argmin()
            raise OptionError(
                t"{Option('weights')} must return finite values >= 0 that are not all 0; "
                t"query {query} has {values[query]}."
            )
        return values
    distances = distances.astype(np.float64, copy=False)
    return np.divide(distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0)


def predict_for_each_k(neighbor_classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Return a matrix whose column k - 1 is the class predicted from the k nearest neighbors.

    Ties are broken by the nearest neighbor, so the result does not depend on the class order.
    """
    neighbor_classes = np.ascontiguousarray(neighbor_classes, np.int64)
    return kernels.predict_for_each_k(neighbor_classes, weights, n_classes)


def compute_vote_fractions(neighbor_classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Return each class's fraction of the vote.

    In a tie, the predicted class gets one ulp more, so that it is the argmax.
    """
    queries = np.arange(len(neighbor_classes))
    cell_indices = (neighbor_classes + queries[:, None] * n_classes).ravel()
    flat_weights = None if weights is None else weights.ravel()
    votes = np.bincount(cell_indices, flat_weights, len(queries) * n_classes).reshape(-1, n_classes)
    fractions = votes / votes.sum(axis=1, keepdims=True)
    predictions = predict_for_each_k(neighbor_classes, weights, n_classes)[:, -1]
    is_tied = (fractions >= fractions[queries, predictions, None]).sum(axis=1) > 1
    fractions[is_tied, predictions[is_tied]] = np.nextafter(fractions[is_tied].max(axis=1), np.inf)
    return fractions
