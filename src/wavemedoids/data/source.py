"""Batched, repeatable access to the curves of an input of any size."""

import bisect
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.data.curves import Curves, Decision, TextArray, restore_gaps, unpack_imputed_mask
from wavemedoids.data.time_grid import TimeGrid, format_duration
from wavemedoids.data.units import get_quantity
from wavemedoids.data.views import Rows, RowView, read_rows
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.formatting import format_count, list_channel_names
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

# Maps curves with NaN and their grid to:
# imputed curves, imputed points per curve, {excluded row: reason}.
type Imputer = Callable[[Array, TimeGrid | None], tuple[Array, Array, dict[int, str]]]


@dataclass(frozen=True, eq=False)
class CurveBatch:
    """The curves from row `start` on, with `values` of shape (n_curves, n_channels, n_points).

    `lengths` is None if all curves have `n_points` points; otherwise `values` is zero past them.
    `exclusions` maps a row of the batch to the reason why its gaps could not be imputed; such a row
    contains zeros. `raw_values` is None unless points were missing or imputed: now, before
    segmentation or by `convert`.
    """

    start: int
    values: Array
    lengths: Array | None = None
    exclusions: dict[int, str] = field(default_factory=dict)
    raw_values: Array | None = None

    @property
    def readings(self) -> Array:
        """The values before imputation, with NaN at the points that had no reading."""
        return self.values if self.raw_values is None else self.raw_values

    @property
    def rows(self) -> slice:
        """The rows of the input that the batch covers, if it was read by a slice."""
        return slice(self.start, self.start + len(self.values))


@dataclass(frozen=True)
class CurveSchema:
    """The shape, dtype and times of an input's curves."""

    n_curves: int
    n_channels: int
    n_points: int
    dtype: np.dtype[Any]
    grid: TimeGrid | None
    per: str | None
    unit: str | None = None
    quantity: str | None = None
    channels: tuple[str, ...] | None = None
    timestamps: str | None = None
    has_unequal_lengths: bool = False
    hemisphere: str | None = None

    @property
    def curve_shape(self) -> tuple[int, ...]:
        """The shape of one curve in results: (n_points,), or (n_channels, n_points)."""
        return (self.n_points,) if self.n_channels == 1 else (self.n_channels, self.n_points)

    @property
    def curve_size(self) -> int:
        """The number of values in one curve, over all channels."""
        return self.n_channels * self.n_points

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The name of each channel, by default its index."""
        return self.channels or list_channel_names(self.n_channels)

    def format_shape(self) -> str:
        """Return, for example, "48 points" or "up to 29 points in 12 channels"."""
        text = f"{'up to ' if self.has_unequal_lengths else ''}{self.n_points:,} points"
        return text if self.n_channels == 1 else f"{text} in {self.n_channels:,} channels"


@dataclass(frozen=True, eq=False)
class CurveMetadata:
    """The strings per curve, which may be memory-mapped. Without `ids`, row indices are the ids."""

    ids: TextArray | None
    labels: TextArray | None
    meters: TextArray | None
    description: str
    decisions: tuple[Decision, ...] = ()

    def get_ids(self, rows: slice | ArrayLike) -> TextArray:
        """Return the ids of `rows`: indices, or a slice with a start and a stop."""
        if self.ids is not None:
            return np.asarray(self.ids[rows if isinstance(rows, slice) else np.asarray(rows, int)])
        indices = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else np.asarray(rows)
        return indices.astype(f"U{len(str(indices.max(initial=0)))}")

    def get_output_ids(self, rows: Array) -> Array:
        """Return the ids of `rows`; without ids, the integers, which format faster than text."""
        return rows if self.ids is None else self.get_ids(rows)

    def get_join_keys(self, rows: slice) -> tuple[list[str], list[str]]:
        """Return the ids and the meters of `rows`. An unsegmented curve is its own meter."""
        keys = range(rows.start, rows.stop) if self.ids is None else self.get_ids(rows).tolist()
        ids = list(map(str, keys))
        return ids, ids if self.meters is None else list(map(str, self.meters[rows].tolist()))


class CurveSource:
    """An open input, from which any rank can read any rows repeatedly.

    `raw_curves` holds the curves before imputation, and `options` the keywords of `read_curves`
    that are in effect.
    """

    def __init__(
        self, curves: Curves, dtype: np.dtype[Any], imputer: Imputer, options: dict[str, Any]
    ) -> None:
        self.raw_curves, self.options, self._imputer = curves, options, imputer
        n_curves, *channel_shape, n_points = map(int, curves.values.shape)
        self.schema = CurveSchema(
            n_curves=n_curves,
            n_channels=channel_shape[0] if channel_shape else 1,
            n_points=n_points,
            dtype=dtype,
            grid=curves.grid,
            per=curves.per,
            unit=curves.unit,
            quantity=curves.quantity or get_quantity(curves.unit),
            channels=curves.channels,
            timestamps=curves.timestamps,
            has_unequal_lengths=curves.lengths is not None,
            hemisphere=curves.read_options.get("hemisphere"),
        )
        self.metadata = CurveMetadata(
            curves.ids, curves.labels, curves.meters, curves.description, curves.decisions
        )
        self._imputed_counter = _RowCounter()

    @property
    def description(self) -> str:
        """One line on the shape of the curves, their origin and their times."""
        n_points, grid = self.schema.n_points, self.schema.grid
        text = f"{format_count(self.schema.n_curves, 'curve')} of {self.schema.format_shape()}"
        text += f" from {self.metadata.description}"
        if grid:
            text += f"; step {format_duration(grid.step)}"
            if grid.has_dates:
                text += f", {grid.format_span(n_points)}"
        return text

    def read_batch(self, rows: slice | ArrayLike, *, check_finite: bool = True) -> CurveBatch:
        """Read a slice of rows, or rows by index, and impute their gaps.

        With `check_finite=False` the rows are not scanned for gaps: a caller that then finds a
        non-finite value in a slice calls `impute_missing`. Rows read by index have `start=0` and
        do not add to the quality counts.
        """
        if isinstance(rows, slice):
            batch = self._read_raw_batch(rows, rows.start or 0)
            return self.impute_missing(batch) if check_finite else batch
        indices = np.asarray(rows, np.intp)
        batch = self._read_raw_batch(indices, 0)
        if not check_finite or np.isfinite(batch.values).all():
            return batch
        return self._impute_rows(batch, indices)[0]

    def iter_batches(self, *, check_finite: bool = True) -> Iterator[CurveBatch]:
        """Yield all rows in order."""
        schema = self.schema
        for rows in iter_row_batches(0, schema.n_curves, schema.curve_size):
            yield self.read_batch(rows, check_finite=check_finite)

    def impute_missing(self, batch: CurveBatch) -> CurveBatch:
        """Impute gaps, exclude curves where that fails, and reject infinity.

        A batch of finite values is returned itself.
        """
        if np.isfinite(batch.values).all():
            return batch
        batch, counts = self._impute_rows(batch, np.arange(batch.rows.start, batch.rows.stop))
        self._imputed_counter.add_counts(batch.start, counts)
        return batch

    def export_batch(self, batch: CurveBatch) -> tuple[Array, Array | None]:
        """Return an imputed batch as `Curves.values` and `Curves.imputed_bits` hold it.

        Excluded rows keep their gaps, and the points past a curve's length are NaN.
        """
        values, bits, shape = batch.values, None, (len(batch.values), *self.schema.curve_shape)
        if batch.exclusions:
            rows = list(batch.exclusions)
            values = values.copy()
            values[rows] = batch.readings[rows]
        if batch.raw_values is not None:
            is_imputed = np.isnan(batch.raw_values) & ~np.isnan(values)
            bits = np.packbits(is_imputed.reshape(shape), axis=-1)
        if batch.lengths is not None:
            values = fill_padding(values, batch.lengths, np.nan)
        return values.reshape(shape), bits

    def select_points(self, first_point: int, n_points: int) -> CurveSource:
        """Return a source of the same curves, limited to `n_points` from `first_point` on."""
        if not 0 <= first_point < first_point + n_points <= self.schema.n_points:
            raise InputError(
                f"Cannot select {n_points} of {self.schema.n_points} points from {first_point} on."
            )
        curves = restore_gaps(self.raw_curves)
        points = slice(first_point, first_point + n_points)
        row_shape = (*curves.values.shape[1:-1], n_points)
        values = RowView(curves.values, row_shape, lambda batch, _: batch[..., points])
        grid = self.schema.grid and self.schema.grid.shift_start(first_point)
        return self.replace_curves(replace(curves, values=values, grid=grid))

    def replace_curves(self, curves: Curves) -> CurveSource:
        """Return a source of `curves`, with the dtype, the imputer and the options of this one."""
        return CurveSource(curves, self.schema.dtype, self._imputer, self.options)

    def get_quality_counts(self, communicator: Communicator) -> dict[str, int]:
        """Return the quality counts, with the points imputed in the rows read. Collective."""
        counts = dict(self.raw_curves.faults)
        n_imputed = sum(communicator.allgather(self._imputed_counter.total))
        counts["filled"] = counts.get("filled", 0) + n_imputed
        counts.setdefault("dropped", 0)
        counts.setdefault("duplicates", 0)
        return counts

    def _read_raw_batch(self, rows: Rows, start: int) -> CurveBatch:
        curves, schema = self.raw_curves, self.schema
        values = convert_to_float(read_rows(curves.values, rows), schema.dtype)
        values = values[:, np.newaxis] if values.ndim == 2 else values
        lengths = raw_values = None
        if curves.lengths is not None:
            lengths = np.asarray(curves.lengths[rows])
            values = fill_padding(values, lengths, 0)
        if curves.imputed_bits is not None and (bits := curves.imputed_bits[rows]).any():
            raw_values = values.copy()
            np.putmask(raw_values, unpack_imputed_mask(bits, schema.n_points), np.nan)
        return CurveBatch(start, values, lengths, raw_values=raw_values)

    def _impute_rows(self, batch: CurveBatch, rows: Array) -> tuple[CurveBatch, Array]:
        """Return the imputed batch, which holds the input's `rows`, and the counts per row."""
        values = batch.values.copy()
        counts = np.zeros(len(rows), np.intp)
        incomplete = np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))
        if (is_infinite := np.isinf(values[incomplete])).any():
            position, _, point = np.argwhere(is_infinite)[0]
            row, ids = rows[incomplete[position]], self.metadata.ids
            name = f"Row {row}" if ids is None else f"Row {row} (id {str(ids[row])!r})"
            raise InputError(f"{name} is infinite, or overflows {values.dtype}, at point {point}.")
        _, n_channels, n_points = values.shape
        lengths = np.full(len(rows), n_points) if batch.lengths is None else batch.lengths
        exclusions: dict[int, str] = {}
        for length in np.unique(lengths[incomplete]).tolist():
            indices = incomplete[lengths[incomplete] == length]
            channels = values[indices, :, :length].reshape(-1, length)
            imputed, channel_counts, reasons = self._imputer(channels, self.schema.grid)
            values[indices, :, :length] = imputed.reshape(-1, n_channels, length)
            counts[indices] = channel_counts.reshape(-1, n_channels).sum(axis=1)
            exclusions |= {int(indices[i // n_channels]): text for i, text in reasons.items()}
        exclusions = dict(sorted(exclusions.items()))
        values[list(exclusions)] = counts[list(exclusions)] = 0
        imputed_batch = replace(batch, values=values, exclusions=exclusions)
        return replace(imputed_batch, raw_values=batch.readings), counts


def fill_padding(values: Array, lengths: Array, fill_value: float) -> Array:
    """Return a copy of (n_curves, n_channels, n_points) values with `fill_value` past `lengths`."""
    return np.where(np.arange(values.shape[2]) < lengths[:, None, None], values, fill_value)


def resample_to_longest(batch: CurveBatch) -> Array:
    """Return the values, with each shorter curve stretched by nearest-neighbor interpolation."""
    if batch.lengths is None:
        return batch.values
    n_points = batch.values.shape[2]
    points = np.arange(n_points) * batch.lengths[:, None].astype(np.int64) // n_points
    return np.take_along_axis(batch.values, points[:, None], axis=2)


class _RowCounter:
    """A thread-safe sum over rows, to which a row that is read again adds nothing."""

    def __init__(self) -> None:
        self.total = 0
        self._lock = threading.Lock()
        self._bounds: list[int] = []  # start, stop, start, stop... of the rows already counted

    def add_counts(self, start: int, counts: Array) -> None:
        rows = np.arange(start, start + len(counts))
        with self._lock:
            first = bisect.bisect_left(self._bounds, start)
            last = bisect.bisect_right(self._bounds, start + len(counts))
            positions = first + np.searchsorted(self._bounds[first:last], rows, side="right")
            self.total += int(counts[positions % 2 == 0].sum())
            new_bounds = [(first, start), (last, start + len(counts))]
            self._bounds[first:last] = [row for position, row in new_bounds if position % 2 == 0]
