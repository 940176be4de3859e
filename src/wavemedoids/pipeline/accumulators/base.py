"""The interface of an accumulator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from wavemedoids.data import CurveBatch
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class LabeledBatch:
    """Imputed `curves` in the second pass, with their labels, distances and smallest value."""

    curves: CurveBatch
    labels: Array
    distances: Array
    minimum: float


class Accumulator[Batch, Partial](ABC):
    """A reduction over batches: `FeatureBatch` in the first pass, `LabeledBatch` in the second."""

    @abstractmethod
    def compute_partial(self, batch: Batch) -> Partial:
        """Reduce one batch. Threads call this concurrently, so it must not modify `self`."""

    @abstractmethod
    def add_partial(self, partial: Partial) -> None:
        """Merge a result of `compute_partial`. One thread calls this, in row order."""

    @abstractmethod
    def finalize(self) -> Any:
        """Combine the ranks, and return picklable data without curves. Collective."""
