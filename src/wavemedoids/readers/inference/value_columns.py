"""Which columns beside a time hold readings, and whether they are meters or channels."""

import math
import re
from contextlib import suppress
from itertools import islice, pairwise

from wavemedoids.data.units import UNITS, parse_unit
from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import PADDING, get_cell_kind, get_majority_kind
from wavemedoids.readers.dictionaries import encode_text
from wavemedoids.readers.header_words import is_channel_name, is_statistic_name
from wavemedoids.readers.inference.columns import (
    MAX_INSPECTED_COLUMNS,
    MIN_COUNTER_ROWS,
    ColumnProfiler,
)
from wavemedoids.readers.table import ColumnRequest

MAX_CHANNEL_COLUMNS = 12
MIN_ALTERNATIONS = 2
MIN_IDLE_FRACTION = 0.2
TOTAL_TOLERANCE = 1e-2  # relative, since the readings may be rounded


def find_measured_columns(
    columns: ColumnProfiler, numbers: list[int], has_meter: bool
) -> list[int]:
    """Return the columns of readings: not flags, prices, the weather, or empty ones."""
    measured = [column for column in numbers if not columns.is_metadata_column(column)]
    if len(measured) <= MAX_CHANNEL_COLUMNS:
        measured = [
            c for c in measured if not is_auxiliary_column(columns, c, measured)
        ] or measured
    series = [column for column in measured if not is_statistic_name(columns.names[column])]
    statistics = {columns.names[column] for column in set(measured) - set(series)}
    if len(series) > 1 and statistics != {"Max"}:  # Alone, it may be a customer.
        measured = series
    if has_meter or len(measured) == 2:
        measured = [c for c in measured if not is_empty_column(columns, c)] or measured
    if (value := find_lone_value_column(columns, measured)) is not None:
        flags = [column for column in measured if is_flag_beside(columns, column, value)]
        if not (has_meter or columns.has_role(value, "value")):
            # A constant column may be a meter that is idle at first.
            flags = [column for column in flags if columns.count_distinct(column) > 1]
        return [column for column in measured if column not in flags]
    if is_sum_of_others(columns, measured):
        return measured[:-1]
    if measured:
        return measured
    return [c for c in numbers if columns.names[c] and not columns.has_flag_values(c)] or numbers


def find_lone_value_column(columns: ColumnProfiler, measured: list[int]) -> int | None:
    """Return the only column with fractions, or else the only one with many distinct values."""
    inspected = [column for column in measured[:MAX_CHANNEL_COLUMNS] if column in columns.kinds]
    found = list(filter(columns.has_fractions, inspected))
    if not found and len(columns.get_sample(0)) >= MIN_COUNTER_ROWS:
        found = [column for column in inspected if not columns.has_flag_values(column)]
    return found[0] if len(found) == 1 else None


def is_sum_of_others(columns: ColumnProfiler, measured: list[int]) -> bool:
    """Return True if the last column is the sum of the others, and is named unlike them."""
    patterns = [columns.patterns[column] for column in measured]
    if not 2 < len(measured) <= MAX_INSPECTED_COLUMNS or patterns[-1] in patterns[:-1]:
        return False
    rows = list(zip(*(columns.get_numbers(column) for column in measured), strict=False))
    is_sum = all(math.isclose(sum(row[:-1]), row[-1], rel_tol=TOTAL_TOLERANCE) for row in rows)
    return is_sum and len(set(rows)) >= MIN_COUNTER_ROWS


def is_auxiliary_column(columns: ColumnProfiler, column: int, measured: list[int]) -> bool:
    """Return True for row numbers before the time, and for volts or hertz beside watts."""
    if column == 0 and columns.find_kind("timestamp") and columns.is_row_counter(0):
        return True
    units = [UNITS[unit] for c in measured if (unit := parse_unit(columns.names[c]))]
    has_watts = any(unit.base in ("W", "Wh") for unit in units)
    return has_watts and bool(re.search(r"[(\[](V|A|Hz|%)[])]", columns.names[column]))


def is_flag_beside(columns: ColumnProfiler, column: int, value_column: int) -> bool:
    """Return True if a column has a few distinct integers, and is not named like readings."""
    is_named = columns.has_role(column, "value") or is_channel_name(columns.names[column])
    is_alike = columns.patterns[column] == columns.patterns[value_column] != ""
    return columns.has_flag_values(column) and not is_named and not is_alike


def is_empty_column(columns: ColumnProfiler, column: int) -> bool:
    """Return True if a column has no numbers in the first piece, or in all if it names values."""
    if column not in columns.kinds or columns.get_cells(column):
        return False
    with suppress(InputError):
        tasks = [*islice(columns.table.iter_tasks(ColumnRequest([column], (), True)), 2)]
        if len(tasks) == 1 or (tasks and not columns.has_role(column, "value")):
            cells = encode_text(tasks[0].read().keys[0]).keys.to_pylist()
            return get_majority_kind(cell.strip(PADDING) for cell in cells) != "number"
    return False


def are_channel_columns(columns: ColumnProfiler, measured: list[int]) -> bool:
    """Return True if columns beside the time are channels of one meter, and not meters."""
    if len(measured) > MAX_CHANNEL_COLUMNS:
        return False
    # As in "House A (kWh)" and "House B (kWh)".
    is_alike = len({re.sub(r"\b[A-Z]\b(?![])])", "0", columns.patterns[c]) for c in measured}) == 1
    n_named = sum(
        is_channel_name(columns.names[c])
        or columns.has_role(c, "channel")
        or is_statistic_name(columns.names[c])
        or (not is_alike and columns.has_role(c, "value"))
        for c in measured
    )
    with_units = [columns.names[c] for c in measured if parse_unit(columns.names[c])]
    has_lone_unit = len(with_units) == 1 and with_units[0].endswith((")", "]"))
    has_quantities = has_lone_unit or len(columns.find_role(measured, "electrical")) > 1
    has_quantities |= len({UNITS[unit].base for unit in map(parse_unit, with_units) if unit}) > 1
    is_named = has_quantities or 2 * n_named >= len(measured)
    return is_named or has_alternating_columns(columns, measured)


def has_alternating_columns(columns: ColumnProfiler, measured: list[int]) -> bool:
    """Return True if two columns take turns, as tariff registers, or import and export, do."""
    masks = {
        tuple(get_cell_kind(cell) == "number" and bool(re.search("[1-9]", cell)) for cell in sample)
        for sample in map(columns.get_sample, measured)
    }
    masks = {m for m in masks if sum(a != b for a, b in pairwise(m)) >= MIN_ALTERNATIONS}
    if any(tuple(not is_active for is_active in mask) in masks for mask in masks):
        return True
    # Import and export overlap in the intervals in which the flow reverses.
    are_idle = all(mask.count(False) >= MIN_IDLE_FRACTION * len(mask) for mask in masks)
    return (
        len(masks) == len(measured) == 2 and are_idle and all(map(any, zip(*masks, strict=False)))
    )
