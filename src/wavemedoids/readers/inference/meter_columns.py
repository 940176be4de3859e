"""Which columns of a table name meters, or may tell their series apart."""

import re
from itertools import pairwise

from wavemedoids.readers.inference.columns import (
    ColumnProfiler,
    remove_columns,
)
from wavemedoids.readers.inference.time_columns import TimeColumns

MIN_NOTE_VALUES = 20  # distinct texts in the sample


def find_meter_column(columns: ColumnProfiler, time: TimeColumns, points: list[int]) -> int | None:
    """Return the column that surely names meters: by its name, or by the structure of integers.

    Whether other text is a meter, a channel or a flag is decided once all rows are read.
    """
    others = remove_columns(columns.find_filled(), (*time.columns, *time.redundant))
    others = [column for column in others if not columns.is_record_column(column)]
    named = [column for column in others if columns.is_id_column(column)]
    has_texts = bool(find_candidate_texts(columns, others))
    if has_texts or len(named) > 1 or columns.count_distinct(*time.columns) > 1:
        named = [
            column
            for column in named
            if not columns.is_row_counter(column)
            or (columns.has_repeats(*time.columns) and not has_texts and len(named) == 1)
        ]
    if named:
        return select_id_column(columns, named)
    if has_texts:
        return None
    others = [
        c for c in others if columns.kinds[c] == "number" and not columns.is_metadata_column(c)
    ]
    return next((c for c in others if is_integer_meter(columns, c, others, time, points)), None)


def find_candidate_texts(columns: ColumnProfiler, candidates: list[int]) -> list[int]:
    """Return the columns of text whose names do not rule out meters."""
    texts = [column for column in candidates if columns.kinds[column] == "text"]
    return [c for c in texts if not columns.is_metadata_column(c) or not columns.names[c]]


def select_id_column(columns: ColumnProfiler, named: list[int]) -> int:
    """Choose among columns that are named like ids. Of equivalent ones, the first is the id."""
    for pattern in (r"^(meter|o|obj|object|source|star).?(id|no|number)?$", "id$", "^(?!.*seri)"):
        if matches := [c for c in named if re.search(pattern, columns.names[c], re.I)]:
            named = matches
            break
    n_combinations = columns.count_distinct(*named)
    finest = [column for column in named if columns.count_distinct(column) == n_combinations]
    return finest[0] if finest else columns.select_one(named, "meter")


def is_integer_meter(
    columns: ColumnProfiler, column: int, others: list[int], time: TimeColumns, points: list[int]
) -> bool:
    """Return True if integers act as ids: they lead the row, or stay the same beside one value."""
    if not (numbers := columns.get_integers(column)) or columns.has_role(
        column, "value", "channel"
    ):
        return False
    is_steady = columns.has_repeats(*time.columns) or 4 * len(set(numbers)) <= len(numbers)
    is_leading = column == others[0] < time.date[0] and len(others) > 1
    is_beside_value = len(others) == 2 and 0 not in numbers and not columns.is_numbered(column)
    if is_beside_value and not is_leading and not columns.has_repeats(*time.columns):
        runs = sum(a != b for a, b in pairwise(numbers)) + 1
        is_beside_value = runs == len(set(numbers))  # The values of a flag interleave.
    return (is_leading or is_beside_value) if is_steady else (is_leading and column not in points)


def find_qualifier_columns(columns: ColumnProfiler, used: set[int], has_meter: bool) -> list[int]:
    """Return the columns that may tell series apart, as meters, channels or units."""

    def is_qualifier(column: int) -> bool:
        if columns.is_record_column(column):
            return False
        if columns.kinds[column] == "number":
            is_channel = columns.has_role(column, "channel") and not columns.has_fractions(column)
            return is_channel or (
                columns.is_id_column(column) and not columns.is_row_counter(column)
            )
        is_free_text = has_meter and columns.count_distinct(column) > MIN_NOTE_VALUES
        return columns.kinds[column] == "text" and not (
            is_free_text or columns.has_role(column, "note")
        )

    return [column for column in columns.kinds if column not in used and is_qualifier(column)]
