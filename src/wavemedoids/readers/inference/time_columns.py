"""Which columns of a table give the time of a row, and in which form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.arrow_arrays import from_strings
from wavemedoids.readers.cell_types import OBIS_CODE
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.header_words import infer_header_zone, infer_interval_end
from wavemedoids.readers.inference.columns import (
    MAX_NARROW_WIDTH,
    MIN_TIME_ROWS,
    ColumnProfiler,
)
from wavemedoids.readers.inference.date_parts import (
    find_clock_unit,
    find_period_columns,
    find_split_date,
)
from wavemedoids.readers.inference.index_column import (
    find_index_column,
)
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.time_patterns import DOTTED_TIME, MIDNIGHT, TIMESTAMP, are_calendar_names
from wavemedoids.readers.timestamps import (
    DAY,
    MINUTE,
    NO_TIME,
    parse_numeric_time,
    parse_timestamps,
)
from wavemedoids.utils.formatting import format_name_list

AMBIGUOUS_DAY_COUNTS = (50_000, 80_000)  # MJD from 1995 on, or spreadsheet dates from 2036 on

_UNKNOWN_DATE = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d[-/. ]+[^\W\d]{3}|\d\d?[-/.]\d\d?\b")
_UNKNOWN_CLOCK = re.compile(r"(?<![\w:])[0-2]?\d:[0-5]\d(?!\w)")


@dataclass(frozen=True)
class TimeColumns:
    """The columns that together give a row's time."""

    date: tuple[int, ...]  # a timestamp or an index, or the year, the month and the day
    clock: tuple[int, ...] = ()  # a time of day, the number of a period, or hour and minute
    encoding: str = "text"  # or "period", "index" or "issda"
    convention: str | None = None  # "start" or "end", if the columns show it
    zone: str | None = None  # that the header states
    redundant: tuple[
        int, ...
    ] = ()  # the other end of the interval, or the same time in other forms
    has_late_midnight: bool = False  # whether 00:00 ends its date, as 24:00 does
    has_dotted_clock: bool = False  # whether 06:30 is written 06.30
    clock_unit: int | None = None  # in milliseconds, if the time of day is a decimal number

    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that are read."""
        return *self.date, *self.clock


def find_time_columns(columns: ColumnProfiler, options: ReadOptions) -> TimeColumns | None:
    """Return the columns of dates and times of day, or else of an index, if there are any."""
    requested = columns.find_requested(options.format.time_column, "time")
    takes_days = options.preprocessing.is_irregular
    dotted_clocks = [column for column in columns.kinds if has_dotted_times(columns, column)]
    candidates = find_timestamp_columns(columns, takes_days, dotted_clocks)
    clocks = columns.find_kind("time_of_day") or dotted_clocks
    # A constant column holds the duration.
    clocks = [column for column in clocks if columns.count_distinct(column) > 1] or clocks
    if requested is not None and columns.kinds[requested] == "time_of_day":
        clocks, requested = [requested], None
    if requested is not None and requested not in candidates:
        is_number = columns.kinds[requested] == "number"
        if is_number and not has_numeric_times(columns, requested, takes_days):
            return TimeColumns((requested,), encoding="index")
        candidates = [requested]
    interval = find_interval_columns(columns, candidates)
    if requested is not None:
        date: tuple[int, ...] = (requested,)
    elif candidates:
        starts = interval[:1] or columns.find_role(candidates, "start")
        has_two_clocks = len(candidates) == len(clocks) == 2
        date = (columns.select_one(starts or candidates[: 1 if has_two_clocks else None], "time"),)
    elif not (date := find_split_date(columns)):
        if (index := find_index_column(columns, options)) is not None:
            return TimeColumns((index,), encoding="index")
        reject_unknown_dates(columns)
        return None

    time = TimeColumns(date)
    if date[0] in interval:
        time = replace(time, convention="end" if date[0] == interval[1] else "start")
    if len(date) > 1 or not has_times_of_day(columns, date[0]):
        time = _add_clock_columns(columns, time, clocks)
    names = [columns.names[column] for column in (*time.clock[:1], date[0])]
    is_text = time.encoding == "text"
    # With a column of end dates, the time of day beside it is an end too.
    date_convention = "end" if is_text and infer_interval_end(names[-1]) == "end" else None
    return replace(
        time,
        convention=time.convention or infer_interval_end(names[0]) or date_convention,
        zone=infer_header_zone(" ".join(names)) or find_preamble_zone(columns),
        redundant=(*set(interval) - set(date), *find_redundant_times(columns, time.columns)),
        has_late_midnight=is_text and has_late_midnight(columns, time.columns),
        has_dotted_clock=is_text and not set(time.clock).isdisjoint(dotted_clocks),
    )


def _add_clock_columns(
    columns: ColumnProfiler, time: TimeColumns, clocks: list[int]
) -> TimeColumns:
    """Complete a date with one of `clocks`, or else with the columns that number its periods."""
    if clocks:
        start = min(clocks, key=lambda column: infer_interval_end(columns.names[column]) == "end")
        return replace(time, clock=(start,), convention="start" if len(clocks) > 1 else None)
    for column in columns.find_kind("number") if columns.has_repeats(*time.date) else ():
        if column not in time.date and (unit := find_clock_unit(columns, column)):
            return replace(time, clock=(column,), clock_unit=unit, convention=None)
    if periods := find_period_columns(columns, time.date):
        return replace(time, clock=periods, encoding="period", convention=None)
    reject_unknown_clocks(columns)
    return time


def find_redundant_times(columns: ColumnProfiler, time_columns: tuple[int, ...]) -> list[int]:
    """Return the other columns that hold Unix time, or the name of the weekday or the month."""

    def is_redundant(column: int) -> bool:
        if columns.kinds[column] == "number":
            return columns.has_role(column, "time") and has_regular_dates(columns, column)
        if columns.is_id_column(column) or not are_calendar_names(columns.get_cells(column)):
            return False
        n_times = columns.count_distinct(*time_columns)
        follows_time = columns.count_distinct(*time_columns, column) == n_times
        is_named = columns.has_role(column, "day", "calendar")
        return follows_time and (is_named or columns.count_distinct(column) > 1)

    others = (*columns.find_kind("number"), *columns.find_kind("text"))
    return [column for column in others if column not in time_columns and is_redundant(column)]


def has_dotted_times(columns: ColumnProfiler, column: int) -> bool:
    """Return True for times such as 06.30, if a padded hour or a suffix rules out numbers."""
    cells = columns.get_cells(column)
    is_valid = len(cells) >= MIN_TIME_ROWS and all(map(DOTTED_TIME.fullmatch, cells))
    # A full hour, which is no valid month, rules out dates such as 01.05.00.
    pattern = r"0\d\.00|\d\d?\.00."
    if columns.has_role(column, "time", "period") and not columns.is_numbered(column):
        pattern += r"|\d\d?\.30$"  # Decimal hours would have .5.
    return is_valid and any(re.match(pattern, cell) for cell in cells)


def reject_unknown_dates(columns: ColumnProfiler) -> None:
    """Reject timestamps in an unknown form, which would otherwise be the ids of short curves."""
    for column in columns.find_kind("text"):
        cells = columns.get_cells(column)
        is_named = columns.has_role(column, "time") and not columns.is_id_column(column)
        has_dates = all(map(_UNKNOWN_DATE.search, cells))
        has_clocks = all(map(_UNKNOWN_CLOCK.search, cells))
        if has_dates and (has_clocks or is_named) and columns.table.width <= MAX_NARROW_WIDTH:
            raise InputError(
                t"column {columns.format_names([column])} has dates in an unknown form or language "
                t"({format_name_list(cells[:3])}). Write them as in 2024-01-31 06:30, or pass "
                t"{Option('first_column', 'id')} if they name curves."
            )


def reject_unknown_clocks(columns: ColumnProfiler) -> None:
    """Reject times of day in an unknown form, which would otherwise name meters."""
    for column in columns.find_kind("text"):
        cells = columns.get_cells(column)
        has_clocks = all(map(_UNKNOWN_CLOCK.search, cells))
        is_name = columns.is_id_column(column) or any(map(OBIS_CODE.fullmatch, cells))
        if has_clocks and not is_name and len(set(cells)) >= MIN_TIME_ROWS:
            raise InputError(
                f"column {columns.format_names([column])} has times of day in an unknown form "
                f"({format_name_list(cells[:3])}). Write them as in 06:30."
            )


def has_late_midnight(columns: ColumnProfiler, time_columns: tuple[int, ...]) -> bool:
    """Return True if the first date's own 00:00 follows its last time, in either order of rows."""
    rows = zip(*map(columns.get_sample, time_columns), strict=False)
    cells = list(dict.fromkeys(map(" ".join, rows)))
    row = next((row for row, cell in enumerate(cells) if MIDNIGHT.search(cell)), None)
    if row is None or len(cells) < MIN_TIME_ROWS or 0 < row < MIN_TIME_ROWS:
        return False
    texts = from_strings(cells[row - 2 : row + 1] if row else cells[2::-1])
    earlier, last, midnight = parse_timestamps(texts, "dmy", DecisionLog()).written.tolist()
    return NO_TIME < midnight < earlier and 0 < last - earlier == midnight + DAY - last


def find_preamble_zone(columns: ColumnProfiler) -> str | None:
    """Return the offset in a statement such as "Time zone: UTC" above the data."""
    text = " ".join([*columns.table.preamble, *columns.table.subheader])
    match = re.search(
        r"(?i)(?:time ?zone|zeitzone|\btz|times?(?:tamps)? (?:are )?in)\W+(\S+)", text
    )
    return infer_header_zone(match[1] if match else " ".join(columns.table.subheader))


def find_timestamp_columns(
    columns: ColumnProfiler, takes_days: bool, clocks: Sequence[int] = ()
) -> list[int]:
    """Return the columns of timestamps that vary most. A date of installation hardly varies."""
    candidates = [c for c in columns.find_kind("timestamp") if c not in clocks] or [
        column
        for column in columns.find_kind("number")
        if not columns.is_numbered(column)
        and (
            columns.has_role(column, "time", "start", "end", "until")
            or has_regular_dates(columns, column)
        )
        and has_numeric_times(columns, column, takes_days)
    ]
    if len(candidates) < 2:
        return candidates
    most = max(map(columns.count_distinct, candidates))
    return [column for column in candidates if 2 * columns.count_distinct(column) > most]


def has_regular_dates(columns: ColumnProfiler, column: int) -> bool:
    """Return True if integers such as 20240131 or Unix times advance by one step of minutes."""
    cells = columns.get_cells(column)
    if not all(len(cell) >= len("YYYYMMDD") and cell.isdecimal() for cell in cells):
        return False
    times = [parse_numeric_time(cell) for cell in set(cells)]
    if None in times or columns.is_id_column(column):
        return False
    steps = set(np.diff(sorted(time[0] for time in times if time)).tolist())
    return len(steps) == 1 and steps.pop() % MINUTE == 0


def has_numeric_times(columns: ColumnProfiler, column: int, takes_days: bool) -> bool:
    """Return True if a column's numbers are dates. Reject day counts that may be Julian dates."""
    cells, (low, high) = columns.get_cells(column), AMBIGUOUS_DAY_COUNTS
    n_times = sum(parse_numeric_time(cell) is not None for cell in set(cells) - {"0"})
    if columns.has_role(column, "julian_date") or 2 * n_times <= len(set(cells)):
        return False
    if not all(low <= number < high for number in columns.get_numbers(column) or [0]):
        return True
    if takes_days:
        return False
    raise InputError(
        t"column {columns.format_names([column])} is ambiguous: {cells[0]} may be a Modified "
        t"Julian date (MJD) or a spreadsheet date. For light curves pass {Option('periods')} or "
        t"{Option('bin')}; otherwise name the column MJD, or write its dates as text."
    )


def has_times_of_day(columns: ColumnProfiler, column: int) -> bool:
    """Return True if a sampled timestamp is not a date alone, or midnight."""
    for cell in columns.get_cells(column):
        if match := TIMESTAMP.fullmatch(cell):
            if int(match["hour"] or 0) or int(match["minute"] or 0):
                return True
        elif re.match(r"\d{9}|\d{5}[.,]\d*[1-9]", cell):
            return True
    return False


def find_interval_columns(columns: ColumnProfiler, candidates: list[int]) -> list[int]:
    """Return a start and an end column: two columns of timestamps that are one step apart."""
    if len(candidates) < 2:
        return []
    samples = [columns.get_sample(column) for column in candidates]
    n_rows = min(map(len, samples))
    texts = from_strings(cell for sample in samples for cell in sample[:n_rows])
    try:
        parsed = parse_timestamps(texts, None, DecisionLog())
    except InputError:
        parsed = parse_timestamps(texts, "dmy", DecisionLog())
    times = dict(zip(candidates, parsed.written.reshape(-1, n_rows), strict=True))
    for start, end in permutations(candidates, 2):
        is_valid = (times[start] > NO_TIME) & (times[end] > NO_TIME)
        durations = (times[end] - times[start])[is_valid]
        steps = np.diff(np.unique(times[start][is_valid]))
        zones = {infer_header_zone(columns.names[column]) for column in (start, end)}
        if len(zones) == 1 and len(durations) and (duration := np.median(durations)) > 0:
            is_one_step = not len(steps) or abs(duration - np.median(steps)) <= duration / 10
            if is_one_step:
                return [start, end]
    return []
