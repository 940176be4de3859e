"""The features of every curve, streamed in input order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.exceptions import InputError, Option
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.accumulators.exclusions import ExclusionAccumulator
from wavemedoids.pipeline.extraction import (
    VALUES_PER_ROUND,
    DistributedCurves,
    FeatureBatch,
    fit_recipe,
    map_features,
)
from wavemedoids.pipeline.options import FeatureOptions
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.preprocessing.normalization import describe_lengths
from wavemedoids.utils.types import Array

FEATURE_VALUES_PER_ROUND = 2**23


class FeatureTable:
    """Features with the column `names`. `exclusions` is set once `iter_batches` is exhausted."""

    def __init__(
        self, source: CurveSource, options: FeatureOptions, context: ExecutionContext, seed: int = 0
    ) -> None:
        source = ScreenedSource(source, context, options.points_per_day)
        self.schema = source.schema
        self._curves = DistributedCurves(source, context)
        grid = self.schema.grid
        if self.schema.has_unequal_lengths:
            raise InputError(
                t"{describe_lengths(source.raw_curves)} A table of features needs one length; pass "
                t"{Option('resample', self.schema.n_points)}."
            )
        # Like `wavelet_features`, the table keeps each channel's own unit.
        recipe = replace(options, scale_channels=False).create_recipe(self.schema)
        self.recipe = fit_recipe(recipe, self._curves, seed)
        step = grid.step if grid else None
        self.names = self.recipe.get_feature_names(
            self.schema.n_points, step, self.schema.n_channels, self.schema.channels
        )

    def iter_batches(self) -> Iterator[tuple[Array, Array]]:
        """Yield ids and features, which are NaN for a register or a curve with unfilled gaps."""
        accumulator = ExclusionAccumulator(self._curves)

        def process_batch(batch: FeatureBatch) -> tuple[Array, Array, Any]:
            features = batch.features
            rows = batch.curves.start + np.arange(len(batch.features))
            if batch.curves.exclusions:
                features = features.copy()
                features[list(batch.curves.exclusions)] = np.nan
            ids = self._curves.source.metadata.get_output_ids(rows)
            return ids, features, accumulator.compute_partial(batch)

        # A round's features are held together, and can be far wider than its curves.
        row_values = self.schema.curve_size
        round_values = row_values * max(1, FEATURE_VALUES_PER_ROUND // len(self.names))
        round_values = min(round_values, VALUES_PER_ROUND)
        title = "Extracting features"
        batches = map_features(self._curves, self.recipe, title, process_batch, round_values)
        for ids, features, partial in batches:
            accumulator.add_partial(partial)
            yield ids, features
        self.exclusions = accumulator.finalize()
