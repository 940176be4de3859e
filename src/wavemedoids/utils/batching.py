"""Splitting a range of rows into slices."""

from collections.abc import Iterator

from wavemedoids.utils.tuning import BATCH_VALUES


def iter_slices(start: int, stop: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` items that cover `range(start, stop)`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def iter_row_batches(start: int, stop: int, values_per_row: int) -> Iterator[slice]:
    """Yield slices of rows with about `BATCH_VALUES` values each, and at least one row."""
    return iter_slices(start, stop, max(1, BATCH_VALUES // values_per_row))
