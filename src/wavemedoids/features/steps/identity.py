"""The step that uses a curve's points as its features."""

from dataclasses import dataclass

from wavemedoids.features.base import FeatureStep
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class Identity(FeatureStep):
    """Leaves the curves unchanged."""

    name = "identity"

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return `values` without copying."""
        return values
