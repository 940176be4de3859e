"""Numbers such as -9999 that a table has in place of missing readings."""

from collections import Counter
from dataclasses import replace

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.readers.context import ReadContext
from wavemedoids.utils.formatting import format_count
from wavemedoids.utils.types import Array

SENTINELS = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999)
MIN_SENTINEL_RATIO = 10  # to the lowest other reading of the curve; a net meter can read -999


def remove_sentinels(curves: Curves, context: ReadContext) -> Curves:
    """Replace the sentinels in `curves.values` by NaN in place, and count them. Collective."""
    values = curves.values
    sentinels = np.array(SENTINELS, values.dtype)
    axes = tuple(range(1, values.ndim))

    def find_sentinels(rows: slice) -> tuple[Array, Array, int]:
        """Return the rows that have a sentinel, the sentinel of each, and the number of cells."""
        batch = values[rows]
        if not np.fmin.reduce(batch, axis=None) <= sentinels.max():
            return np.empty(0, np.intp), sentinels[:0], 0
        minima = np.fmin.reduce(batch, axes, keepdims=True)
        is_minimum = batch == minima
        has_other_lows = ((batch <= minima / MIN_SENTINEL_RATIO) & ~is_minimum).any(axes)
        indices = np.flatnonzero(np.isin(minima.ravel(), sentinels) & ~has_other_lows)
        return rows.start + indices, minima[indices], int(np.count_nonzero(is_minimum[indices]))

    n_removed = 0
    # Every rank writes all rows, since `values` may be its private array.
    for rows, row_sentinels, n_cells in context.map_rows(find_sentinels, values):
        if n_cells:
            values[rows] = np.where(values[rows] == row_sentinels, np.nan, values[rows])
            n_removed += n_cells
    if not n_removed:
        return curves
    text = f"Read {format_count(n_removed, 'value')} such as -999 or -9999 as missing"
    context.log.record(text, is_notice=True)
    faults = Counter(curves.faults)
    faults.update(dropped=n_removed, sentinels=n_removed)
    return replace(curves, faults=dict(faults))
