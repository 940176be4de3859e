"""What a table's rows and columns stand for, from its header and its first rows."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import repeat

import numpy as np

from wavemedoids.data.units import parse_unit
from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.cell_types import split_unit
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.inference.columns import ColumnProfiler
from wavemedoids.readers.inference.point_columns import (
    find_point_columns,
    find_time_headed_columns,
)
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.inference.time_columns import (
    TimeColumns,
    find_time_columns,
)
from wavemedoids.readers.inference.timed_layout import (
    find_qualifiers,
    infer_day_columns,
    infer_timed_roles,
)
from wavemedoids.readers.inference.value_columns import (
    find_measured_columns,
)
from wavemedoids.readers.inference.wide_layout import infer_wide_roles, is_ucr_table
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.table import Table
from wavemedoids.utils.formatting import format_name_list, quote_text

MIN_ISSDA_CODE_FRACTION = 0.9


def infer_layout(table: Table, options: ReadOptions, log: DecisionLog) -> Layout:
    """Return a table's layout, and record each decision with the option that overrides it."""
    columns = ColumnProfiler(table, log)
    layout = _infer_roles(columns, options)
    for decision in table.decisions:
        log.record(decision.text, decision.option)
    layout = replace(layout, unit=infer_table_unit(columns, layout))
    time, is_kept = layout.time, options.preprocessing.registers == "keep"
    if is_kept and time and not time.convention and has_only_registers(columns, layout):
        layout = replace(layout, time=replace(time, convention="start"))  # read at an instant
    is_unused = np.ones(table.width, bool)
    is_unused[layout.values] = is_unused[layout.key_columns] = False
    unused = np.flatnonzero(is_unused).tolist()
    # Another file may have readings in a column that is left out because of its first cells.
    is_chosen = options.format.value_column or options.format.channel
    is_certain = bool(is_chosen or options.preprocessing.is_irregular) or all(
        columns.kinds.get(column, "number") not in ("number", "missing")
        or columns.is_metadata_column(column)
        for column in unused
    )
    description = _record_roles(columns, layout, unused)
    return replace(
        layout, description=description, is_reusable=layout.holds_readings and is_certain
    )


def is_issda_table(columns: ColumnProfiler) -> bool:
    """Return True if the table has meter numbers, DDDTT codes and values."""
    table = columns.table
    if table.width != 3 or is_ucr_table(table):
        return False
    if table.header and not re.search(r"dddtt|code|day.?time", table.header[1], re.I):
        return False
    cells = columns.get_sample(1)
    codes = [cell for cell in cells if re.fullmatch(r"\d{1,3}([0-4]\d|50)", cell)]
    has_meters = bool(columns.get_integers(0)) and 2 * columns.count_distinct(0) <= len(cells)
    is_mostly_valid = len(codes) >= MIN_ISSDA_CODE_FRACTION * len(cells)
    return is_mostly_valid and (has_meters or set(map(len, codes)) == {5})


def has_only_registers(columns: ColumnProfiler, layout: Layout) -> bool:
    """Return True if the sampled readings of every meter are in order, as cumulative ones are."""
    meters = repeat("") if layout.meter is None else columns.get_sample(layout.meter)
    readings = defaultdict(list)
    for column in layout.values:
        for meter, number in zip(meters, columns.get_numbers(column), strict=False):
            readings[column, meter].append(number)
    return all(len(each) > 2 and sorted(each) in (each, each[::-1]) for each in readings.values())


def infer_table_unit(columns: ColumnProfiler, layout: Layout) -> str | None:
    """Return the unit in the names of the values, in their cells, or else in the preamble."""
    table, middle = columns.table, layout.values[len(layout.values) // 2]
    names = [] if layout.kind == "columns" else [columns.names[middle]]
    names += table.subheader[middle : middle + 1]
    if not layout.holds_readings:
        names += [
            columns.get_sample(c)[0]
            for c in columns.find_role(columns.find_kind("text"), "attribute")
            if columns.count_distinct(c) == 1
        ]
    texts = [cell for cell in table.preamble if not re.search(r"\d ?[kM]?(W|VA)", cell)]
    units_in_cells = [unit for cell in columns.get_cells(middle) if (unit := split_unit(cell)[1])]
    for cells in (names, units_in_cells[:1], [text for text in texts if " " not in text], texts):
        if len(units := set(map(parse_unit, cells)) - {None}) == 1:
            return units.pop()
    return None


def _infer_roles(columns: ColumnProfiler, options: ReadOptions) -> Layout:
    table, choices, kind = columns.table, options.format, options.format.layout
    if kind == "issda" or (not kind and not choices.first_column and is_issda_table(columns)):
        if table.width != 3:
            raise InputError("ISSDA's layout has three columns: meter, DDDTT and kWh.")
        time = TimeColumns((1,), encoding="issda", convention="start", zone="Europe/Dublin")
        return Layout("issda", [2], meter=0, time=time)
    if table.list_columns:
        column = columns.find_requested(choices.value_column, "value")
        values = [columns.select_one(table.list_columns, "value") if column is None else column]
        return infer_wide_roles(columns, values, None, choices)
    if not (numbers := columns.find_numbers()):
        cells = format_name_list(cell for c in columns.kinds for cell in columns.get_sample(c)[:1])
        raise InputError(f"no column holds numbers; the first row has {cells}.")
    headed_by, points = find_time_headed_columns(columns, numbers)
    may_be_days = headed_by == "timestamp" and kind in (None, "days") and not choices.first_column
    if may_be_days and (days := infer_day_columns(columns, points)):
        return days
    if not kind and (choices.first_column or headed_by == "timestamp" or is_ucr_table(table)):
        kind = "wide"
    found_time = None if kind == "wide" else find_time_columns(columns, options)
    if found_time and not (headed_by and found_time.encoding == "index"):
        return infer_timed_roles(columns, found_time, headed_by, points, options)
    if kind == "columns":
        return Layout(kind, find_measured_columns(columns, numbers, False), holds_readings=False)
    if kind not in (None, "wide") or choices.value_column:
        raise InputError(t"found no column of timestamps. Pass {Option('time_column')}.")
    points = points or find_point_columns(columns, numbers)
    layout = infer_wide_roles(columns, points, headed_by, choices)
    # Meters under timestamps may span files, and have clock changes and holes among the columns.
    is_dated = headed_by == "timestamp" and not choices.layout
    has_channels = choices.channel and "channel" not in options.stored_keywords
    if (is_dated or has_channels) and layout.meter is not None and layout.label is None:
        qualifiers = find_qualifiers(columns, {layout.meter, *layout.values}, True, options)
        return replace(layout, holds_readings=True, qualifiers=qualifiers)
    return layout


def _record_roles(columns: ColumnProfiler, layout: Layout, unused: list[int]) -> str:
    """Record the role of each column, and return a one-line description."""
    log, is_wide, notes = columns.log, layout.kind == "wide", []

    def format_column(column: int) -> str:
        name = columns.names[column]
        return quote_text(name) if name else f"column {column + 1}"

    def record_role(role: str, column: int | None, option: str | None) -> None:
        if column is not None:
            option = "first_column" if is_wide and column == 0 else option
            notes.append(f"{role} {format_column(column)}")
            log.record(f"The {role} is {format_column(column)}", Option(option) if option else None)

    log.record(f"The layout is {layout.summary}", Option("layout"))
    record_role("id" if is_wide else "meter", layout.meter, "meter_column")
    record_role("class", layout.label, None)
    for column in layout.time.columns if layout.time else ():
        record_role("time", column, "time_column")
    for column in layout.values if layout.kind == "long" else ():
        record_role("value", column, "value_column")
    for column in unused:
        if columns.names[column] or any(columns.get_sample(column)):
            notes.append(f"{format_column(column)} left out")
            may_be_value = layout.kind == "long" and columns.kinds.get(column) == "number"
            option = Option("value_column") if may_be_value else None
            log.record(f"Left out {format_column(column)}", option)
    details = f" ({', '.join(notes)})" if notes and layout.kind != "issda" else ""
    names = filter(None, (columns.table.format_name, layout.summary))
    return ", ".join(names) + details
