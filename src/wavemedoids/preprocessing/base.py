"""The state that the preprocessing stages share."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.time_grid import MONDAY
from wavemedoids.data.views import read_rows
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.parallel.storage import ArrayStore
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.disk import check_scratch_space
from wavemedoids.utils.memory import MIN_CHECKED_BYTES, check_memory
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float


@dataclass
class PreprocessingState:
    """The current curves and quality counts. Each stage replaces `curves` in one batched pass."""

    curves: Curves
    options: PreprocessingOptions
    store: ArrayStore
    counts: Counter[str]

    @property
    def n_points(self) -> int:
        """The current length of the curves."""
        return int(self.curves.values.shape[-1])

    @property
    def channel_shape(self) -> tuple[int, ...]:
        """(n_channels,), or () for 2-D values."""
        return tuple(self.curves.values.shape[1:-1])

    def require_grid(self, option: Option, *, needs_dates: bool = True) -> TimeGrid:
        """Return the time grid, without which `option` is invalid."""
        grid = self.curves.grid
        if grid is None or (needs_dates and not grid.has_dates):
            raise OptionError(
                t"{option} needs timestamps, and {self.curves.description} has none. Date its "
                t"points with {Option('grid_start')} and {Option('grid_step')}."
            )
        return grid

    def iter_batches(self, n_output_points: int = 0) -> Iterator[tuple[slice, Array]]:
        """Yield `(rows, values)`, with a row of `values` per channel, and reject infinity."""
        values = self.curves.values
        n_channels = math.prod(self.channel_shape)
        row_size = n_channels * max(self.n_points, n_output_points)
        for rows in iter_row_batches(0, len(self.curves), row_size):
            batch = convert_to_float(read_rows(values, rows), self.options.resolve_dtype(values))
            batch = batch.reshape(-1, self.n_points)
            if (is_infinite := np.isinf(batch).any(axis=1)).any():
                row = rows.start + is_infinite.argmax() // n_channels
                raise InputError(f"Row {row} contains infinity.")
            yield rows, batch

    def transform_curves(
        self, transform: Callable[[Array], Array], n_points: int, grid: TimeGrid | None, note: str
    ) -> None:
        """Replace each batch by `transform(batch)`, which has `n_points` points on `grid`."""
        curves, shape = self.curves, (*self.channel_shape, n_points)
        description = f"{curves.description}, {note}"
        if n_points < 2:
            raise InputError(f"{description}: n_points={n_points}; at least 2 are required.")
        itemsize = self.options.resolve_dtype(curves.values).itemsize
        if (n_bytes := len(curves) * math.prod(shape) * itemsize) > MIN_CHECKED_BYTES:
            check_space = check_scratch_space if self.store.has_file else check_memory
            check_space(n_bytes, f"{len(curves):,} curves {note} to {n_points:,} points")
        with np.errstate(over="ignore", invalid="ignore"):
            batches = (transform(batch) for _, batch in self.iter_batches(n_points))
            values = self.store.concatenate_batches(batch.reshape(-1, *shape) for batch in batches)
        self.curves = replace(
            curves, values=values, grid=grid, description=description, imputed_bits=None
        )

    def count_dropped(self, cause: str, n_readings: int | np.integer) -> None:
        """Add to the count of dropped readings, and to that of `cause`."""
        self.counts.update(dict.fromkeys(("dropped", cause), int(n_readings)))


def count_readings_outside(batch: Array, first: int, stop: int) -> int:
    """Return the number of readings that `batch[:, first:stop]` omits."""
    return sum(
        int(np.count_nonzero(~np.isnan(part))) for part in (batch[:, :first], batch[:, stop:])
    )


def get_period_offset(grid: TimeGrid, period: timedelta) -> int:
    """Return the index of the grid's first point within its hour, day or week."""
    return (grid.start - MONDAY) % period // grid.step
