"""Standardization of features, with equal weights for blocks of any width."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.utils.types import Array

MIN_RELATIVE_DEVIATION = 1e-4  # of the mean magnitude of all features; less is rounding noise


@dataclass(frozen=True, eq=False)
class Standardization(FeatureStep):
    """Centers each feature, and scales it so that each block has a total variance of 1.

    The columns cycle through blocks of `block_sizes`. A constant feature becomes 0.
    """

    name = "standardization"
    fit_sample_size = 1500

    block_sizes: Sequence[int] = (1,)
    means: Array | None = None
    factors: Array | None = None

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy with the `means` and the `factors` of the sample's columns."""
        centered = sample - sample[0]  # A constant column then has no rounding error.
        offsets = centered.mean(axis=0)
        centered -= offsets
        means = sample[0] + offsets
        deviations = np.sqrt(np.einsum("icf,icf->cf", centered, centered) / len(sample))
        is_varying = deviations > MIN_RELATIVE_DEVIATION * np.abs(means).mean()
        cycle = np.repeat(np.arange(len(self.block_sizes)), self.block_sizes)
        blocks = np.resize(cycle, means.shape)[is_varying]
        factors = np.zeros_like(means)
        factors[is_varying] = 1 / (deviations[is_varying] * np.sqrt(np.bincount(blocks)[blocks]))
        return replace(self, means=means, factors=factors)

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the scaled features."""
        scaled = values - np.asarray(self.means, values.dtype)
        scaled *= np.asarray(self.factors, values.dtype)
        return scaled
