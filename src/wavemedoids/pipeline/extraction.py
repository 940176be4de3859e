"""Threaded passes over a rank's curves, and the extraction of their features."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from wavemedoids.data import CurveBatch, CurveSource
from wavemedoids.exceptions import InputError, NonFiniteError
from wavemedoids.features import FeatureOverflowError, Recipe
from wavemedoids.parallel.buffers import enable_buffer_reuse
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.types import Array

VALUES_PER_ROUND = 2**26  # The ranks check for errors between rounds.
MAX_FIT_VALUES, MIN_FIT_CURVES = 2**25, 100  # limit the memory of a sample of long curves
FIT_STREAM = 0x666974  # separates the random numbers of fitting from the seed's other streams


class DistributedCurves(RowPartition):
    """A source whose rows are split evenly among the ranks. Collective."""

    def __init__(self, source: CurveSource, context: ExecutionContext) -> None:
        self.source, self.schema, self.context = source, source.schema, context
        communicator, n_curves = context.communicator, source.schema.n_curves
        super().__init__(RowPartition.split_evenly(n_curves, communicator).row_counts, communicator)
        if communicator.size > 1:
            checksum = zlib.crc32(source.read_batch([0, n_curves - 1]).values.tobytes())
            if len(set(communicator.allgather((n_curves, checksum)))) > 1:
                raise InputError(
                    "The ranks were given different curves. Pass the whole input on every rank."
                )

    def get_local_slice(self, batch: CurveBatch) -> slice:
        """Return the position of `batch` in an array with an entry per local row."""
        return slice(batch.rows.start - self.start, batch.rows.stop - self.start)

    def read_curves(self, rows: Array | list[int]) -> Array:
        """Return the curves at the global `rows`, each of `curve_shape` and padded with NaN."""
        return self.source.export_batch(self.source.read_batch(rows))[0]

    def map_local_slices[T](self, task: Callable[[slice], T]) -> list[T]:
        """Return `task(rows)` for the slices of `iter_local_slices`, computed on threads."""
        slices = list(self.iter_local_slices())
        return run_tasks(lambda index: task(slices[index]), len(slices), self.context.n_threads)

    def map_batches[T](
        self, title: str, process: Callable[[CurveBatch], T], round_values: int | None = None
    ) -> Iterator[T]:
        """Yield `process(batch)` for the local batches in order. Collective.

        The batches of a round of `round_values` values are processed on threads. They are not
        scanned for gaps: if `process` raises NonFiniteError, it is called on the imputed batch.
        """
        enable_buffer_reuse()
        row_values = self.schema.curve_size
        rows_per_round = max(1, (round_values or VALUES_PER_ROUND) // row_values)
        with track_progress(title, len(self.local_range)) as update_progress:

            def process_batch(slices: list[slice], index: int) -> T:
                batch = self.source.read_batch(slices[index], check_finite=False)
                try:
                    result = process(batch)
                except NonFiniteError:
                    result = process(self.source.impute_missing(batch))
                update_progress(len(batch.values))
                return result

            for offset in range(0, max(self.row_counts), rows_per_round):
                rows = self.local_range[offset : offset + rows_per_round]
                slices = list(iter_row_batches(rows.start, rows.stop, row_values))
                task = partial(process_batch, slices)
                yield from run_tasks(task, len(slices), self.context.n_threads)
                self.communicator.check_errors()


@dataclass(frozen=True)
class FeatureBatch:
    """Imputed `curves` and their features. `valid_mask` is False for the excluded curves."""

    curves: CurveBatch
    features: Array
    valid_mask: Array
    is_constant: Array


def fit_recipe(
    recipe: Recipe, curves: DistributedCurves, seed: int, n_clusters: int | None = None
) -> Recipe:
    """Fit the recipe's steps on rank 0, on a sample drawn by global row index. Collective.

    Without `n_clusters`, the steps that serve only clustering are removed.
    """
    if not recipe.fit_sample_size:
        return recipe
    schema = curves.schema
    recipe = (recipe if n_clusters else recipe.remove_embedding()).adapt_to_length(schema.n_points)
    max_size = max(MIN_FIT_CURVES, MAX_FIT_VALUES // schema.curve_size)
    size = min(recipe.fit_sample_size, max_size)

    def fit_on_sample() -> Recipe:
        rng = np.random.default_rng([seed, FIT_STREAM])
        sample = curves.source.read_batch(draw_sorted_indices(curves.n_rows, size, rng))
        values = np.delete(sample.values, list(sample.exclusions), axis=0)
        if sample.lengths is not None and len(values):  # Join the curves, without their padding.
            lengths = np.delete(sample.lengths, list(sample.exclusions))
            values = values.swapaxes(0, 1)[None, :, np.arange(schema.n_points) < lengths[:, None]]
        if recipe.excludes_constant_curves:
            values = values[(values != values[:, :, :1]).any(axis=(1, 2))]
        if len(values) == 0:
            raise InputError(
                f"Cannot fit the recipe {recipe.by}: all sampled curves are excluded, as "
                "constant or for their gaps."
            )
        return recipe.fit(values, rng, curves.context.n_threads, n_clusters or 1)

    return curves.communicator.run_on_root(fit_on_sample)


def extract_batch_features(
    batch: CurveBatch, recipe: Recipe, n_threads: int | None
) -> FeatureBatch:
    """Compute the features of one batch. Raise NonFiniteError if it has gaps."""
    try:
        features, is_constant = recipe.transform(batch.values, n_threads, batch.lengths)
    except FeatureOverflowError as error:
        raise FeatureOverflowError(batch.start + error.row, error.kind, error.dtype) from None
    valid_mask = ~is_constant if recipe.excludes_constant_curves else np.ones(len(features), bool)
    rows_with_gaps = list(batch.exclusions)
    valid_mask[rows_with_gaps] = is_constant[rows_with_gaps] = False
    return FeatureBatch(batch, features, valid_mask, is_constant)


def map_features[T](
    curves: DistributedCurves,
    recipe: Recipe,
    title: str,
    process: Callable[[FeatureBatch], T],
    round_values: int | None = None,
) -> Iterator[T]:
    """Yield `process(feature_batch)` for the local batches, as `map_batches` does. Collective."""

    def process_batch(batch: CurveBatch) -> T:
        return process(extract_batch_features(batch, recipe, curves.context.n_threads))

    return curves.map_batches(title, process_batch, round_values)
