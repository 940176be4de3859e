"""Readings that fall into one cell of the grid: exact duplicates, repeated hours and conflicts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.readers.context import Loader, ReadContext
from wavemedoids.readers.readings import ReadingBatch
from wavemedoids.readers.time_zones import find_repeated_times
from wavemedoids.readers.timestamps import HOUR, NO_OFFSET
from wavemedoids.readers.wall_clock import TimeKeys, Timeline
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

# Takes a cell's row and point, and two of its values.
type ConflictFactory = Callable[[int, int, float, float], InputError]


@dataclass(frozen=True, eq=False)
class Placement:
    """The row and scale of each series, and the point of each time. Negative ones are left out."""

    loaders: Sequence[Loader[ReadingBatch]]
    rows: Array
    scales: Array
    points: Array


def find_repeatable_points(
    keys: TimeKeys, timeline: Timeline, points: Array, is_suspect: Array
) -> Array:
    """Mark the suspect points that the wall clock shows twice, when daylight saving ends."""
    is_repeatable = np.zeros(len(is_suspect), bool)
    if timeline.step > HOUR or not keys.has_dates:
        return is_repeatable
    indices = np.flatnonzero((points >= 0) & is_suspect[points.clip(0)])
    is_known = timeline.clock_offsets[indices] != NO_OFFSET
    known, naive = indices[is_known], indices[~is_known]
    distinct = np.unique(np.stack([points[known], timeline.clock_offsets[known]]), axis=1)
    is_repeatable[points[naive[find_repeated_times(keys.written[naive], keys.local_zone)]]] = True
    if not keys.local_zone and timeline.step < HOUR:  # Some zone changes on many nights.
        is_repeatable &= np.roll(is_repeatable, 1) | np.roll(is_repeatable, -1)
    return is_repeatable | (np.bincount(distinct[0], minlength=len(is_suspect)) > 1)


def resolve_duplicates(
    grid: Array,
    placement: Placement,
    n_excess: Array,
    is_repeatable: Array,
    clock_offsets: Array,
    create_conflict: ConflictFactory,
    context: ReadContext,
) -> Counter[str]:
    """Average the two passes of a repeated hour, and reject other differing readings. Collective.

    Each cell of `grid` holds any one of its readings. `n_excess` counts the others, per point.
    """
    n_points = grid.shape[1]

    def inspect_batch(batch: ReadingBatch) -> tuple[list[tuple[Any, ...]], tuple[Array, ...]]:
        points = placement.points[batch.time_indices]
        is_suspect = (points >= 0) & (n_excess[points.clip(0)] > 0)
        series_codes, time_codes, values = batch.broadcast_codes()
        selection = np.nonzero(np.broadcast_to(is_suspect[batch.time_codes], values.shape))
        series = batch.series_indices[series_codes[selection]]
        times = batch.time_indices[time_codes[selection]]
        is_stored = (placement.rows[series] >= 0) & ~np.isnan(values[selection])
        series, times = series[is_stored], times[is_stored]
        values = convert_to_float(
            values[selection][is_stored] * placement.scales[series], grid.dtype
        )
        cells = placement.rows[series] * n_points + placement.points[times]
        is_repeated, stored = is_repeatable[cells % n_points], grid.reshape(-1)[cells]
        differing = np.flatnonzero(~is_repeated & (values != stored))
        first = differing[np.argsort(cells[differing], kind="stable")[:1]]
        conflicts = [(cells[i], *sorted((values[i], stored[i]))) for i in first]
        return conflicts, (
            cells[is_repeated],
            values[is_repeated],
            clock_offsets[times[is_repeated]],
        )

    results = context.gather_on_node(context.map_batches(inspect_batch, placement.loaders))
    cells, values, offsets = map(np.concatenate, zip(*(each for _, each in results), strict=True))
    order = np.lexsort((values, offsets, cells))
    cells, values, offsets = cells[order], values[order], offsets[order]
    conflicts = [conflict for each, _ in results for conflict in each]
    distinct, starts, counts = np.unique(cells, return_index=True, return_counts=True)
    lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    is_conflict = (values != np.repeat(lows, counts)) & (values != np.repeat(highs, counts))
    # Two readings of one known instant must be equal.
    is_conflict[1:] |= (
        (np.diff(cells) == 0)
        & (offsets[1:] == offsets[:-1])
        & (offsets[1:] != NO_OFFSET)
        & (values[1:] != values[:-1])
    )
    conflicts += [
        (cells[i], np.repeat(lows, counts)[i], values[i]) for i in np.flatnonzero(is_conflict)[:1]
    ]
    if conflicts:
        cell, low, high = min(conflicts)
        raise create_conflict(int(cell // n_points), int(cell % n_points), low, high)
    grid.reshape(-1)[distinct] = lows / 2 + highs / 2
    n_repeated = int(np.count_nonzero(counts > 1))
    return Counter(duplicates=int(n_excess.sum()) - n_repeated, repeated_hour=n_repeated)
