"""Times that are written as the number of a period within a day, or as an index."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wavemedoids.exceptions import InputError
from wavemedoids.readers import time_zones as zones
from wavemedoids.readers.cell_types import to_number
from wavemedoids.readers.timestamps import (
    DAY,
    HOUR,
    INVALID_TIME,
    MAX_TIME,
    MIN_TIME,
    MINUTE,
    NO_TIME,
    PERIODS_PER_DAY,
    ParsedTimes,
)
from wavemedoids.utils.types import Array

INDEX_STEP = HOUR  # An index is scaled to this step, so that the rules for timestamps apply.
MAX_PERIOD_NUMBER = 300  # A larger number is a time of day without its colon.
PERIODS_PER_HOUR = (2, 4, 6, 12)  # that a column after the hour may number from 1


def add_periods(dates: ParsedTimes, periods: tuple[str, ...], zone_name: str | None) -> ParsedTimes:
    """Add numbered hours or periods to their dates. Numbers that start at 1 count ends."""
    matches = [re.fullmatch(r"\s*(\d{1,4})\s*(?::\s*(\d\d?)\s*)?", text) for text in periods]
    numbers, minutes = np.array([(int(m[1]), int(m[2] or 0)) if m else (-1, 0) for m in matches]).T
    is_valid = (numbers >= 0) & (dates.written > NO_TIME)
    days, first, last = dates.written, numbers[is_valid].min(initial=1), numbers.max()
    if (
        is_valid.any()
        and (n_parts := minutes.max()) in PERIODS_PER_HOUR
        and minutes[is_valid].all()
    ):
        numbers, first = (numbers - first) * n_parts + minutes, 1
        last = numbers.max()
    elif last > MAX_PERIOD_NUMBER or minutes.any():
        hours, minutes = (numbers, minutes) if minutes.any() else np.divmod(numbers, 100)
        is_valid &= minutes < 60
        clock = hours * HOUR + minutes * MINUTE
        has_2400 = (clock == DAY).any() and not (clock == 0).any()
        return replace(
            dates, written=np.where(is_valid, days + clock, INVALID_TIME), has_2400=has_2400
        )
    n_periods = next(n for n in PERIODS_PER_DAY if last <= n + n // 24)
    length = DAY // n_periods
    starts = days + (numbers - first) * length
    rows_by_day = defaultdict(list)
    for row in np.flatnonzero(is_valid).tolist():
        rows_by_day[int(days[row])].append(row)
    for midnight, rows in rows_by_day.items():
        excess = (numbers[rows].max() + 1 - first - n_periods) * length
        if abs(excess) == HOUR:  # The periods of a short or long day count elapsed time.
            starts[rows] = zones.convert_elapsed_times(starts[rows], midnight, excess, zone_name)
    written = np.where(is_valid, starts + first * length, INVALID_TIME)
    return replace(dates, written=written, convention="end" if first else "start", has_2400=False)


def parse_index_numbers(keys: pa.Array) -> Array:
    """Return the number of each key, or NaN."""
    numbers = np.full(len(keys), np.nan)
    for index, text in enumerate(keys.to_pylist()):
        with suppress(InputError):
            numbers[index] = to_number(text.strip().replace(",", "."), ".")
    return numbers


def parse_index(keys: pa.Array, all_keys: Collection[pa.Array]) -> Array:
    """Scale the numbers of an index so that their usual interval is `INDEX_STEP`."""
    numbers = parse_index_numbers(keys)
    everything = (
        np.concatenate([*map(parse_index_numbers, all_keys)]) if len(all_keys) > 1 else numbers
    )
    distinct = np.unique(everything[~np.isnan(everything)])
    if len(distinct) < 2:
        return np.where(np.isnan(numbers), INVALID_TIME, 0)
    with np.errstate(all="ignore"):
        intervals = np.diff(distinct)
        median = np.quantile(intervals, 0.5, method="lower")
        unit = intervals[np.abs(intervals - median) <= median / 4].mean()  # despite rounding
        scaled = np.nan_to_num((numbers - distinct[len(distinct) // 2]) / unit * INDEX_STEP)
    return np.where(
        np.isnan(numbers),
        INVALID_TIME,
        scaled.clip(MIN_TIME - 1, MAX_TIME + 1).round().astype(np.int64),
    )
