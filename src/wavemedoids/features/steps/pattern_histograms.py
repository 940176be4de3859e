"""The distribution of a curve's undecimated Haar coefficients at each scale."""

from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import product
from typing import Self

import numpy as np

from wavemedoids._kernels import patterns as kernels
from wavemedoids._kernels.wavelets import MAX_LANES
from wavemedoids.exceptions import InputError
from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array

BAND_NAMES = ("smooth", "slope", "curvature")
QUANTILES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
SIGN_WORD_BANDS = (("curvature", "slope"), ("slope", "smooth"))
BLOCK_SIZES = kernels.BLOCK_SIZES  # the features of one scale, by kind
# The thresholds are quantiles of the coefficients at this many points of this many curves.
THRESHOLD_CURVES, THRESHOLD_POINTS = 100, 256
# In standard deviations. Quantized readings give coefficients that equal a threshold or 0 exactly;
# with this margin, rounding errors do not decide on which side they are counted.
TIE_MARGIN = 2.0**-18
SECONDS_PER_POINT = 2e-9  # for each scale


@dataclass(frozen=True, eq=False)
class PatternHistograms(FeatureStep):
    """Describes the smooth, the slope and the curvature of a z-normalized curve at each scale.

    A scale has five blocks of features: the fractions of each band above its thresholds; the same
    in each of 8 segments; each band's extremes; and two histograms of sign words.
    `thresholds` has shape (n_channels, n_scales, 3, len(QUANTILES)).
    """

    name = "pattern_histograms"
    fit_sample_size = 1500
    min_points = kernels.SEGMENT_COUNT

    thresholds: Array | None = None

    @property
    def is_scale_invariant(self) -> bool:
        """True, because of the z-normalization."""
        return True

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy whose thresholds are the QUANTILES of each band of each channel."""
        n_curves, n_channels, n_points = sample.shape
        curves = sample[context.rng.permutation(n_curves)[:THRESHOLD_CURVES]]
        points = context.rng.permutation(n_points)[:THRESHOLD_POINTS]
        ranks = (np.array(QUANTILES) * len(curves) * len(points)).astype(int)
        thresholds = [
            np.sort(kernels.sample_bands(curves, channel, points))[:, :, ranks] + TIE_MARGIN
            for channel in range(n_channels)
        ]
        return replace(self, thresholds=np.array(thresholds))

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the float32 features of each channel, from the finest scale to the coarsest."""
        n_curves, n_channels, n_points = values.shape
        n_scales = kernels.count_scales(n_points)
        thresholds = np.ascontiguousarray(self.thresholds, np.float32)
        shape = (n_channels, n_scales, len(BAND_NAMES), len(QUANTILES))
        if thresholds.shape != shape:
            raise InputError(
                f"Curves of {n_channels} channel(s) and {n_points:,} points need thresholds of "
                f"shape {shape}; the fitted ones have shape {thresholds.shape}."
            )
        features = np.empty((n_curves, n_channels, n_scales * sum(BLOCK_SIZES)), np.float32)

        def transform_range(start: int, stop: int) -> None:
            for channel in range(n_channels):
                kernels.compute_histograms(
                    values[start:stop],
                    channel,
                    thresholds[channel],
                    TIE_MARGIN,
                    features[start:stop],
                )

        seconds_per_curve = n_channels * n_points * n_scales * SECONDS_PER_POINT
        run_ranges(transform_range, n_curves, seconds_per_curve, n_threads, MAX_LANES)
        return features

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name each feature by its scale in points, its band and its statistic."""
        segments = range(1, kernels.SEGMENT_COUNT + 1)
        names = [f"{band} above q{q:.0%}" for band, q in product(BAND_NAMES, QUANTILES)]
        names += [
            f"{band} above q{q:.0%} in segment {segment}"
            for band, segment, q in product(BAND_NAMES, segments, QUANTILES[1::2])
        ]
        names += [f"{band} {extreme}" for band, extreme in product(BAND_NAMES, ("min", "max"))]
        words = ["".join(reversed(signs)) for signs in product("-+", repeat=3)]
        names += [
            f"{first} {first_word} {second} {second_word}"
            for (first, second), second_word, first_word in product(SIGN_WORD_BANDS, words, words)
        ]
        scales = range(kernels.count_scales(len(input_names)))
        return [f"scale {2**scale}: {name}" for scale, name in product(scales, names)]
