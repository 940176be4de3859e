"""The step that gives channels in different units equal weight."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.features.energy_plans import CONSTANT_LOG_ENERGY
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer


@dataclass(frozen=True, eq=False)
class ChannelScaling(FeatureStep):
    """Divides each channel's features by their standard deviation in a sample of curves.

    Nothing is scaled if the largest deviation is less than `min_ratio` times the smallest.

    Log energies need no scaling, since a unit only shifts them. Instead, those of a constant
    channel are raised to the channel's lowest other value, so that they dominate no distance.
    """

    name = "channel_scaling"
    fit_sample_size = 2000

    n_channels: int = 1
    is_logarithmic: bool = False
    min_ratio: float = 1.0
    statistics: Array | None = None  # per channel: the standard deviation, or the lowest value

    def __post_init__(self) -> None:
        check_integer("n_channels", self.n_channels)

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Measure each channel."""
        channels = self._split_channels(sample).astype(np.float64)
        if self.is_logarithmic:
            is_varying = channels != sample.dtype.type(CONSTANT_LOG_ENERGY)
            minima = channels.min(axis=(0, 2), where=is_varying, initial=np.inf)
            return replace(self, statistics=np.where(np.isfinite(minima), minima, 0))
        magnitudes = np.abs(channels).max(axis=(0, 2))  # Dividing by them prevents overflow.
        magnitudes[magnitudes == 0] = 1
        deviations = (channels / magnitudes[:, None]).std(axis=(0, 2))
        scales = magnitudes * np.where(deviations > 0, deviations, 1)
        varying = scales[deviations > 0]
        if varying.max(initial=0) / self.min_ratio < varying.min(initial=np.inf):
            return self
        return replace(self, statistics=scales)

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Scale each channel, or apply its floor."""
        if self.statistics is None:
            return values
        channels = self._split_channels(values)
        statistics = self.statistics[:, None]
        if self.is_logarithmic:
            is_constant = channels == values.dtype.type(CONSTANT_LOG_ENERGY)
            result = np.where(is_constant, statistics.astype(values.dtype), channels)
        else:
            result = channels / statistics.astype(values.dtype)
        return result.reshape(values.shape)

    def _split_channels(self, values: Array) -> Array:
        n_features = values.shape[1] * values.shape[2] // self.n_channels
        return values.reshape(len(values), self.n_channels, n_features)
