"""The features of a stratified sample of the curves, which is the same on any number of ranks."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.features import FeatureOverflowError, Recipe
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.pipeline.extraction import DistributedCurves, extract_batch_features
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.hashing import hash_to_uniform
from wavemedoids.utils.types import Array

SAMPLE_STREAM = 0x73616D  # separates the sample's random numbers from the seed's other streams
MIN_VALID_FRACTION = 0.5  # of the requested sample; with fewer valid curves it is drawn again


@dataclass(frozen=True, eq=False)
class FeatureSample:
    """The global `rows` and the `features` of this rank's valid curves, one per `stride` rows."""

    rows: Array
    features: Array
    stride: int


def draw_feature_sample(
    curves: DistributedCurves, recipe: Recipe, stride: int, seed: int
) -> FeatureSample | None:
    """Draw one random curve from each `stride` consecutive rows. Collective.

    If most are excluded, the stride is reduced. Return None if it reaches 1.
    """
    size = curves.n_rows // stride
    while stride > 1:
        rows, features = read_features(curves, recipe, draw_stratified_rows(curves, stride, seed))
        n_valid = sum(curves.communicator.allgather(len(rows)))
        if n_valid >= MIN_VALID_FRACTION * size:
            return FeatureSample(rows, features, stride)
        stride = stride * n_valid // size
    return None


def draw_stratified_rows(curves: DistributedCurves, stride: int, seed: int) -> Array:
    """Return this rank's part of a sample with a random row of each `stride` consecutive rows."""
    key = int(np.random.default_rng([seed, SAMPLE_STREAM]).integers(2**63))
    strata = np.arange(curves.start // stride, -(-curves.local_range.stop // stride))
    rows = strata * stride + (hash_to_uniform(strata, key) * stride).astype(np.int64)
    return rows[curves.is_local(rows)]


def read_features(curves: DistributedCurves, recipe: Recipe, rows: Array) -> tuple[Array, Array]:
    """Return those of the global `rows` that are local and valid, and their features."""
    rows = rows[curves.is_local(rows)]
    schema = curves.schema
    n_threads = curves.context.n_threads
    features = allocate_features(curves, recipe, len(rows))
    valid_mask = np.empty(len(rows), bool)
    slices = list(iter_row_batches(0, len(rows), schema.curve_size))

    def process_batch(index: int) -> None:
        positions = slices[index]
        try:
            batch = extract_batch_features(curves.source.read_batch(rows[positions]), recipe, 1)
        except FeatureOverflowError as error:
            row = int(rows[positions][error.row])
            raise FeatureOverflowError(row, error.kind, error.dtype) from None
        features[positions], valid_mask[positions] = batch.features, batch.valid_mask
        update_progress(len(batch.features))

    with track_progress("Sampling", len(rows)) as update_progress:
        run_tasks(process_batch, len(slices), n_threads)
    return rows[valid_mask], remove_excluded_rows(features, valid_mask)


def allocate_features(curves: DistributedCurves, recipe: Recipe, n_rows: int) -> Array:
    """Return an uninitialized matrix in the array store for the features of `n_rows` curves."""
    schema = curves.schema
    empty, _ = recipe.transform(np.empty((0, schema.n_channels, schema.n_points), schema.dtype), 1)
    return curves.context.store.allocate_array((n_rows, empty.shape[1]), empty.dtype)


def remove_excluded_rows(features: Array, valid_mask: Array) -> Array:
    """Move the valid rows to the front of `features`, in place, and return them."""
    if valid_mask.all():
        return features
    n_valid = 0
    for rows in iter_row_batches(0, len(features), features.shape[1]):
        valid_features = features[rows].compress(valid_mask[rows], axis=0)
        features[n_valid : n_valid + len(valid_features)] = valid_features
        n_valid += len(valid_features)
    return features[:n_valid]
