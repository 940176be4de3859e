"""The column of numbers that orders the readings of a table without dates."""

from collections import Counter
from itertools import pairwise

from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.inference.columns import MIN_COUNTER_ROWS, MIN_TIME_ROWS, ColumnProfiler
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.timestamps import (
    PERIODS_PER_DAY,
)
from wavemedoids.utils.formatting import format_name_list

MAX_UNNAMED_INDEX_WIDTH = 5


def find_index_column(columns: ColumnProfiler, options: ReadOptions) -> int | None:
    """Return a column of numbers that orders readings. Ask if it may also be a point of a curve."""
    table, is_requested = columns.table, options.format.layout in ("long", "columns")
    is_requested |= options.preprocessing.is_irregular
    numbers = [c for c in columns.find_kind("number") if not columns.is_numbered(c)]
    numbers = [column for column in numbers if not columns.is_id_column(column)]
    named = [column for column in numbers if not columns.is_metadata_column(column)]
    if options.preprocessing.is_irregular and len(named) > 1:
        # The index of concatenated or filtered frames also increases within each id.
        numbers = [c for c in numbers if c in named or not columns.get_integers(c)]
    keys = [c for c in columns.kinds if columns.kinds[c] == "text" or columns.is_id_column(c)]
    is_narrow = table.width <= MAX_UNNAMED_INDEX_WIDTH
    has_points = max(columns.pattern_counts.values()) >= PERIODS_PER_DAY[0] and bool(keys)
    if has_points or len(columns.get_sample(0)) < MIN_TIME_ROWS:
        return None
    if julian_dates := columns.find_role(numbers, "julian_date"):
        return julian_dates[0]
    for column in numbers[:MAX_UNNAMED_INDEX_WIDTH]:
        is_time = columns.has_role(column, "time") and not columns.has_role(column, "day")
        is_time |= columns.names[column] == "t" and columns.is_row_counter(column)
        if is_time or is_narrow:
            has_ids = any(map(columns.has_repeats, keys)) or (keys and columns.has_repeats(column))
            if has_ids and columns.has_role(column, "time", "index"):
                return column
            groups = keys[:1] or [c for c in numbers[:1] if c < column and columns.get_integers(c)]
            if groups and increases_within_groups(columns, column, groups[0]):
                return column
        is_first = column == numbers[0] and not keys
        is_unnamed_time = is_first and (is_narrow or table.n_index_columns == 1 > column)
        if is_time and not keys and (is_requested or columns.get_integers(column)):
            return column
        if not (is_time and not keys) and not is_unnamed_time:
            continue
        if is_increasing(columns, column) and (
            is_time or columns.has_fractions(column) or is_requested
        ):
            if is_requested:
                return column
            raise InputError(
                t"column {columns.format_names([column])} holds no dates, but increases like a "
                t"time ({format_name_list(columns.get_cells(column)[:3])}). Pass "
                t"{Option('layout', 'columns')} if each other column is a curve, "
                t"{Option('layout', 'wide')} if each row is one, or {Option('periods')} or "
                t"{Option('bin')} for irregular light curves."
            )
    return numbers[0] if numbers and options.preprocessing.is_irregular else None


def is_increasing(columns: ColumnProfiler, column: int) -> bool:
    """Return True if a column increases in all rows, of which there are too many for chance."""
    numbers = columns.get_numbers(column)
    is_known = column < columns.table.n_index_columns or columns.has_role(column, "time")
    is_long = len(numbers) >= (MIN_TIME_ROWS if is_known else MIN_COUNTER_ROWS)
    return is_long and all(a < b for a, b in pairwise(numbers))


def increases_within_groups(columns: ColumnProfiler, column: int, group_column: int) -> bool:
    """Return True if ids repeat, and `column` increases among the rows of each id."""
    previous: dict[str, float] = {}
    is_increase = Counter[bool]()
    for group, number in zip(
        columns.get_sample(group_column), columns.get_numbers(column), strict=False
    ):
        if group in previous:
            is_increase[number > previous[group]] += 1
        previous[group] = number
    is_row_number = columns.is_row_counter(column) and len(previous) > 1
    return is_increase[True] >= MIN_COUNTER_ROWS and not is_increase[False] and not is_row_number
