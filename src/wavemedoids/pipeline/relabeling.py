"""The pass that labels all curves by a sample's medoids, and its repetition with better ones."""

from typing import Any

from wavemedoids.features import Recipe
from wavemedoids.medoids.streaming import RowSelector
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.pipeline.aggregation import run_first_pass
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch, map_features
from wavemedoids.pipeline.labeling import CurveLabeler
from wavemedoids.pipeline.sampling import allocate_features
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

MIN_CACHED_REDUCTION = 8  # of the values per curve; wider features are computed again


class LabelingPasses:
    """Passes of `labeler`. Features that are narrow, or come from a fitted recipe, are stored."""

    def __init__(self, curves: DistributedCurves, recipe: Recipe, labeler: CurveLabeler) -> None:
        self._curves, self._recipe, self._labeler = curves, recipe, labeler
        self._features: Array | None = None

    def label_curves(self, selector: RowSelector | None) -> dict[str, Any]:
        """Run the first pass, and return its statistics. Collective."""
        curves, recipe, schema = self._curves, self._recipe, self._curves.schema
        n_features = allocate_features(curves, recipe, 0).shape[1]
        is_narrow = MIN_CACHED_REDUCTION * n_features <= schema.curve_size
        if selector and (is_narrow or recipe.fit_sample_size):
            self._features = allocate_features(curves, recipe, len(curves.local_range))

        def label_batch(rows: slice, batch: FeatureBatch) -> None:
            self._labeler.label_rows(rows, batch.features, batch.valid_mask, selector)
            if self._features is not None:
                self._features[rows] = batch.features

        return run_first_pass(curves, recipe, "Labeling", label_batch)

    def relabel_curves(self) -> None:
        """Label the curves again, after the labeler has received other medoids. Collective."""
        curves, labeler = self._curves, self._labeler
        if self._features is not None:
            self._relabel_features(self._features)
            return

        def label_batch(batch: FeatureBatch) -> None:
            rows = curves.get_local_slice(batch.curves)
            labeler.label_rows(rows, batch.features, batch.valid_mask)

        for _ in map_features(curves, self._recipe, "Relabeling", label_batch):
            pass

    def _relabel_features(self, features: Array) -> None:
        slices = list(iter_row_batches(0, *features.shape))
        labeler = self._labeler

        def label_slice(index: int) -> None:
            rows = slices[index]
            labeler.label_rows(rows, features[rows], labeler.labels[rows] >= 0)
            update_progress(rows.stop - rows.start)

        with track_progress("Relabeling", len(features)) as update_progress:
            run_tasks(label_slice, len(slices), self._curves.context.n_threads)
