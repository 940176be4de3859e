"""The fitted state that labels new curves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wavemedoids.data import TimeGrid
from wavemedoids.distances import Metric
from wavemedoids.features import Recipe
from wavemedoids.utils.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """The fields of `wavemedoids.Model`, which documents them."""

    recipe: Recipe
    metric: Metric
    n_points: int
    grid: TimeGrid | None
    read_options: dict[str, Any]
    medoids: Array
    medoid_ids: list[str]
    centers: Array
    exclude_suspect: bool = False
    is_cropped: bool = False
    unit: str | None = None
    channels: tuple[str, ...] | None = None
    typical_norm: float | None = None
    limits_exclusions: bool = True
    directory: Path | None = None

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return len(self.centers)
