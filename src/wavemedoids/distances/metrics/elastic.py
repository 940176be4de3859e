"""Elastic metrics: the minimum cost of a warping path within a Sakoe-Chiba band."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from wavemedoids.distances.base import KernelMetric, KernelSpec, Pruning
from wavemedoids.distances.layout import PLAIN_LAYOUT
from wavemedoids.distances.metrics.minkowski import EuclideanMetric, ManhattanMetric
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer, convert_to_float

MAX_FLOAT32_POINTS = 1600  # the sum along a longer path can have a relative error above 1e-4
WINDOW_TOLERANCE = 1e-7  # relative; 0.07 * 100 exceeds 7 in floating point
MAX_PENALTY = 1e30  # sums of penalties must not overflow in float32


@dataclass(frozen=True)
class ElasticMetric(KernelMetric):
    """A metric that elastic_band.h computes.

    The radius of the band is `radius` points, or the fraction `window` of the longer curve, rounded
    up. For curves of unequal length, the band is widened on one side by their difference.
    """

    is_expensive = True
    supports_unequal_length = True
    default_window: ClassVar[float] = 1.0
    lockstep_metric: ClassVar[type[KernelMetric]] = EuclideanMetric  # the metric for radius 0
    cost_per_cell: ClassVar[float] = 4e-11

    window: float | None = None
    radius: int | None = None

    def __post_init__(self) -> None:
        if self.radius is not None:
            if self.window is not None:
                raise OptionError(t"{Option('radius')} and {Option('window')} exclude each other.")
            object.__setattr__(self, "radius", check_integer("radius", self.radius, minimum=0))
            return
        window = self.default_window if self.window is None else self.window
        if not isinstance(window, Real) or not 0 <= window <= 1:
            raise OptionError(
                t"{Option('window')} must be a float in [0, 1] (a fraction of n_points); "
                t"got {window!r}."
            )
        object.__setattr__(self, "window", float(window))

    def get_penalty(self) -> float:
        """Return the fixed cost of a step off the diagonal."""
        return 0.0

    @abstractmethod
    def compute_step_costs(
        self, x: Array, x_previous: Array, y: Array, y_previous: Array
    ) -> list[Array]:
        """Return the costs of reaching pairs of points by advancing both curves, only x, or only y.

        The arguments have the shape (n_channels, n_pairs).
        """

    def get_parameters(self) -> dict[str, Any]:
        """Return the parameters, with only one of `window` and `radius`."""
        return {key: value for key, value in super().get_parameters().items() if value is not None}

    def get_radius(self, n_points: int) -> int:
        """Return the maximum offset of a warping path from the diagonal, in points."""
        if self.window is None:
            return min(n_points - 1, self.radius or 0)
        return min(n_points - 1, math.ceil(self.window * n_points * (1 - WINDOW_TOLERANCE)))

    def transform_rows(self, rows: Array, n_threads: int | None) -> Array:
        """Make the channels of a point adjacent, and convert long curves to float64."""
        if self._is_lockstep(rows.shape[1]):
            return rows
        if self.layout.n_channels > 1 and not self.layout.has_lengths:
            rows = self.layout.unpack_rows(rows)[0].transpose(0, 2, 1).reshape(rows.shape)
        is_long = self.layout.get_point_count(rows.shape[1]) > MAX_FLOAT32_POINTS
        return convert_to_float(rows, np.float64) if is_long else rows

    def get_pruning(self, n_features: int) -> Pruning:
        """Return the declared bounds, which hold for one channel and equal lengths."""
        if self._is_lockstep(n_features):
            return self.lockstep_metric.pruning
        return self.pruning if self.layout == PLAIN_LAYOUT else Pruning.NONE

    def get_kernel_spec(self, n_features: int) -> KernelSpec:
        """Return the arguments of the elastic kernel, or those of `lockstep_metric`."""
        if self._is_lockstep(n_features):
            return KernelSpec(self.lockstep_metric.kernel_kind, n_features)
        radius, window = self.get_radius(self.layout.get_point_count(n_features)), 0.0
        if self.layout.has_lengths and self.window is not None:  # Each pair has its own radius.
            radius, window = 0, self.window * (1 - WINDOW_TOLERANCE)
        return KernelSpec(
            self.kernel_kind,
            n_features,
            radius=radius,
            window=window,
            penalty=self.get_penalty(),
            n_channels=self.layout.n_channels,
            has_lengths=self.layout.has_lengths,
        )

    def estimate_pair_cost(self, n_features: int) -> float:
        """Return a cost proportional to the number of cells in the band."""
        if self._is_lockstep(n_features):
            return super().estimate_pair_cost(n_features)
        n_points = self.layout.get_point_count(n_features)
        radius = self.get_radius(n_points)
        if self.layout.has_lengths:  # The difference of the lengths widens the band.
            radius = max(radius, n_points // 4)
        n_cells = n_points * (2 * radius + 3) - radius**2
        return self.cost_per_cell * (n_cells * self.layout.n_channels)

    def _is_lockstep(self, n_features: int) -> bool:
        """Return True if the only path in the band is the diagonal."""
        has_band = (self.window or self.radius) and n_features > self.layout.n_channels
        return not has_band and not self.layout.has_lengths


@dataclass(frozen=True)
class DTWMetric(ElasticMetric):
    """The root of the minimum sum of squared differences along a warping path.

    All channels share one path (dependent DTW).
    """

    name = kernel_kind = "dtw"
    pruning = Pruning.LB_KEOGH
    default_window = 0.1

    def compute_step_costs(
        self, x: Array, x_previous: Array, y: Array, y_previous: Array
    ) -> list[Array]:
        """Return the squared distance of the points, plus the penalty for a warping step."""
        cost = np.square(x - y).sum(axis=0)
        return [cost, cost + self.get_penalty(), cost + self.get_penalty()]


@dataclass(frozen=True)
class ADTWMetric(DTWMetric):
    """Amerced DTW, which adds a penalty for each warping step.

    It is never less than DTW in the same band, so DTW's lower bound holds.
    """

    name = kernel_kind = "adtw"
    default_window = 1.0
    cost_per_cell = 6e-11

    penalty: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "penalty", _check_penalty("penalty", self.penalty))

    def get_penalty(self) -> float:
        """Return `penalty`, which is in the unit of the squared differences."""
        return self.penalty


@dataclass(frozen=True)
class MSMMetric(ElasticMetric):
    """Move-split-merge, an edit distance in which a split or merge costs at least c.

    Each channel has its own path, and the channels' distances are added.
    """

    name = kernel_kind = "msm"
    lockstep_metric = ManhattanMetric
    cost_per_cell = 1.2e-10

    c: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "c", _check_penalty("c", self.c))

    def get_penalty(self) -> float:
        """Return `c`, which is in the unit of the values."""
        return self.c

    def compute_step_costs(
        self, x: Array, x_previous: Array, y: Array, y_previous: Array
    ) -> list[Array]:
        """Return the cost of a move, and of a split or merge in each curve, for one channel."""

        def compute_split_cost(point: Array, a: Array, b: Array) -> Array:
            return self.c + np.abs(point - point.clip(np.minimum(a, b), np.maximum(a, b)))[0]

        move_cost = np.abs(x - y)[0]
        return [
            move_cost,
            compute_split_cost(x, x_previous, y),
            compute_split_cost(y, y_previous, x),
        ]


def _check_penalty(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= MAX_PENALTY:
        raise OptionError(
            t"{Option(name)} must be a number in [0, {MAX_PENALTY:g}]; got {value!r}."
        )
    return float(value)
