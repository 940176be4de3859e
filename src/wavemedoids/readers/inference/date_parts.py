"""Columns that each hold a part of a time: a year, a month, a day, or the number of a period."""

from itertools import pairwise

import numpy as np

from wavemedoids.readers.inference.columns import MIN_COUNTER_ROWS, MIN_TIME_ROWS, ColumnProfiler
from wavemedoids.readers.numbered_times import MAX_PERIOD_NUMBER
from wavemedoids.readers.time_patterns import (
    MONTH_NAME,
    PERIOD_LABEL,
)
from wavemedoids.readers.timestamps import (
    DAY,
    HOUR,
    MINUTE,
    PERIODS_PER_DAY,
    parse_month_name,
)

MAX_CLOCK_NUMBER = 2400  # 24:00 without its colon
YEARS, MONTHS, DAYS = range(1900, 2101), range(1, 13), range(1, 32)
MINUTE_SETS = [set(range(0, 60, step)) for step in (5, 10, 15, 30)]
MIN_REGULAR_FRACTION = 0.8
CLOCK_RESOLUTION = 5 * MINUTE  # of times of day that are written as fractions


def find_split_date(columns: ColumnProfiler) -> tuple[int, ...]:
    """Return three adjacent columns that hold a year, a month and a day, in this order."""
    integers = {
        column: set(_get_date_numbers(columns, column))
        for column in columns.kinds
        if not columns.is_numbered(column)
    }
    for year, years in integers.items():
        if (
            not years
            or not years <= set(YEARS)
            or 4 * len(years) > max(4, len(columns.get_cells(year)))
        ):
            continue
        for month, day in ((year + 1, year + 2), (year - 1, year - 2), (year - 2, year - 1)):
            months, days = integers.get(month, set()), integers.get(day, set())
            if not (months and days and months <= set(MONTHS) and days <= set(DAYS)):
                continue
            is_named = columns.has_role(day, "day")
            is_ordered = len(days) > len(months) or (day > year and bool(columns.table.header))
            if is_named or (
                is_ordered
                and not columns.has_role(month, "day")
                and _is_calendar(columns, month, day)
            ):
                return year, month, day
    return ()


def _get_date_numbers(columns: ColumnProfiler, column: int) -> list[int]:
    """Return a column's sampled integers, or the numbers of the months that it names."""
    cells = columns.get_cells(column)
    if all(map(MONTH_NAME.fullmatch, cells)):
        return list(map(parse_month_name, cells))
    return columns.get_whole_numbers(column)


def _is_calendar(columns: ColumnProfiler, month: int, day: int) -> bool:
    """Return True if the dates mostly stay the same or advance by a day from row to row."""
    dates = list(zip(*(_get_date_numbers(columns, c) for c in (month, day)), strict=False))
    n_regular = sum(a[0] == b[0] and abs(a[1] - b[1]) <= 1 for a, b in pairwise(dates))
    return len(dates) >= MIN_TIME_ROWS and 2 * n_regular >= len(dates)


def find_period_columns(columns: ColumnProfiler, date: tuple[int, ...]) -> tuple[int, ...]:
    """Return the column that numbers the hours or periods of each day, with any of minutes."""
    if not columns.has_repeats(*date):
        return ()
    dates = list(zip(*map(columns.get_sample, date), strict=False))
    for column in columns.kinds:
        labels = list(map(PERIOD_LABEL.fullmatch, columns.get_cells(column)))
        numbers = [int(label[1]) for label in labels if label] if all(labels) else []
        if column in date or not numbers or max(numbers) > MAX_CLOCK_NUMBER:
            continue
        if columns.is_id_column(column) or columns.has_role(column, "value"):
            continue
        is_named = columns.has_role(column, "period", "time") and not columns.is_numbered(column)
        may_be_ids = columns.get_cells(column)[0].startswith("H")
        if (is_named and (len(set(numbers)) > 1 or numbers[0] <= 1)) or (
            counts_periods(dates, numbers) and not may_be_ids
        ):
            has_minutes = subdivides_hours(columns, (*date, column), column + 1)
            return (column, column + 1) if has_minutes else (column,)
    return ()


def find_clock_unit(columns: ColumnProfiler, column: int) -> int | None:
    """Return the unit of a time of day in decimal hours (6.5), days (0.25) or minutes (390)."""
    numbers = np.array(columns.get_numbers(column))
    is_named = columns.has_role(column, "period", "time", "minute")
    if not is_named or columns.is_numbered(column) or columns.has_role(column, "value"):
        return None
    if (numbers % 1).any():
        unit = DAY if numbers.max() <= 1 else HOUR
    elif numbers.max(initial=0) > MAX_PERIOD_NUMBER and (numbers % 100 >= 60).any():  # not hhmm
        unit = MINUTE
    else:
        return None
    is_round = (numbers * unit + MINUTE / 2) % CLOCK_RESOLUTION <= MINUTE
    return unit if is_round.all() and 0 <= numbers.min() <= numbers.max() <= DAY / unit else None


def subdivides_hours(columns: ColumnProfiler, hours: tuple[int, ...], column: int) -> bool:
    """Return True if `column` has the minutes, or numbers the periods, within `hours`."""
    numbers = set(columns.get_whole_numbers(column)) if column in columns.kinds else set()
    if not numbers or columns.has_role(column, "minute"):
        return bool(numbers)
    is_plausible = columns.has_role(column, "period") or numbers in MINUTE_SETS
    return is_plausible and columns.count_distinct(*hours, column) > columns.count_distinct(*hours)


def counts_periods(dates: list[tuple[str, ...]], numbers: list[int]) -> bool:
    """Return True if `numbers` count through each date, up to a usual number of periods."""
    rows = list(dict.fromkeys(zip(dates, numbers, strict=False)))
    steps = [abs(a[1] - b[1]) for a, b in pairwise(rows) if a[0] == b[0]]
    if len(steps) < MIN_COUNTER_ROWS or steps.count(1) < MIN_REGULAR_FRACTION * len(steps):
        return False
    is_full_day = any(abs(max(numbers) - count) <= count // 24 for count in PERIODS_PER_DAY)
    return min(numbers) <= 1 and (is_full_day or len(set(dates)) == 1)
