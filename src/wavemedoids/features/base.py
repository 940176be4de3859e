"""The interface of a feature step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np

from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_finite, convert_to_float


@dataclass(frozen=True)
class FitContext:
    """The inputs of `FeatureStep.fit` other than the sample."""

    rng: np.random.Generator
    n_threads: int | None = None
    n_clusters: int = 2


@dataclass(frozen=True, eq=False)
class FeatureStep(ABC):
    """One stage of a recipe: a frozen dataclass whose fields are its parameters and fitted state.

    A subclass sets `name`, gives each field a default, defines `transform`, and is listed in
    `STEPS`. A fitted step also sets `fit_sample_size` and defines `fit`.

    The first step of a recipe receives the curves, and describes each channel separately. Later
    steps receive the joined features as one channel.

    Attributes
    ----------
    name : str
        The key in `STEPS` and in stored models.
    fit_sample_size : int
        The number of sampled curves that `fit` needs, or 0 if the step is not fitted.
    is_embedding : bool
        Whether the step only prepares features for clustering. Other tasks omit it.
    min_points : int
        The shortest curves that it describes, as a first step. Shorter ones are passed on as is.
    """

    name: ClassVar[str]
    fit_sample_size: ClassVar[int] = 0
    is_embedding: ClassVar[bool] = False
    min_points: ClassVar[int] = 0

    @property
    def is_scale_invariant(self) -> bool:
        """Whether multiplying a curve by a positive factor leaves its features unchanged."""
        return False

    @property
    def excludes_constant_curves(self) -> bool:
        """Whether the features of a constant curve are placeholders that must not be compared."""
        return self.is_scale_invariant

    def get_period_length(self, n_points: int) -> int | None:
        """Return the points in the mean day or week that is compared, or None if there is none."""
        return None

    def get_max_feature_count(self, n_points: int) -> int:
        """Return a bound on one channel's features, for unequal lengths of at most `n_points`."""
        return n_points

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy that is fitted to `sample`, which is an input of `transform`."""
        return self

    @abstractmethod
    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Map (n_curves, n_channels, n_inputs) to (n_curves, n_channels, n_features).

        `values` is finite, C-contiguous, float32 or float64, and may have no curves. It must not
        be modified, and the result has its dtype or float32. A curve's result must have the same
        bits in any batch and for any `n_threads`, which rules out BLAS products.
        """

    def transform_curves(self, values: Array, n_threads: int | None) -> tuple[Array, Array]:
        """Validate and transform curves of any real dtype and layout, as a recipe's first step.

        Return the features, and a mask of the curves whose channels are all constant.
        """
        values = convert_to_float(values)
        check_finite(values, "curves")
        # Comparing two points first rules out most curves without a pass over them.
        is_constant = (values[:, :, 0] == values[:, :, values.shape[2] // 2]).all(axis=1)
        candidates = values[is_constant]
        is_constant[is_constant] = (candidates == candidates[:, :, :1]).all(axis=(1, 2))
        return self.transform(values, n_threads), is_constant

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Return a name for each feature of one channel; by default, the names of the inputs."""
        return input_names

    def get_state(self) -> dict[str, Any]:
        """Return the fields, which must be JSON values or ndarrays."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a step from the result of `get_state`."""
        return cls(**state)
