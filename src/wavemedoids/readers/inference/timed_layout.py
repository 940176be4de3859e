"""The roles of the columns of a table with a time in each row."""

import re
from dataclasses import replace

from wavemedoids.data.units import parse_unit
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.readers.inference.channels import match_channels, record_possible_channels
from wavemedoids.readers.inference.columns import ColumnProfiler, remove_columns
from wavemedoids.readers.inference.meter_columns import (
    find_candidate_texts,
    find_meter_column,
    find_qualifier_columns,
)
from wavemedoids.readers.inference.point_columns import find_point_columns
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.inference.time_columns import TimeColumns, has_times_of_day
from wavemedoids.readers.inference.value_columns import (
    are_channel_columns,
    find_measured_columns,
    has_alternating_columns,
)
from wavemedoids.readers.inference.wide_layout import infer_wide_roles
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.timestamps import DAY, PERIODS_PER_DAY, SECOND

POINTS_PER_DAY = (*PERIODS_PER_DAY, 1440)


def infer_timed_roles(
    columns: ColumnProfiler,
    time: TimeColumns,
    headed_by: str | None,
    points: list[int],
    options: ReadOptions,
) -> Layout:
    """Return the layout "long", "days" or "columns", or "wide" if the time is an attribute."""
    choices, kind = options.format, options.format.layout
    used = {*time.columns, *time.redundant}
    numbers = remove_columns(columns.find_numbers(), used)
    if options.is_covariate_table:
        kind, numbers = "columns", [c for c in numbers if columns.names[c]] or numbers
    points = points or find_point_columns(columns, numbers)
    meter = columns.find_requested(choices.meter_column, "meter")
    if meter is None and kind != "columns":
        meter = find_meter_column(columns, time, points)
    value = columns.find_requested(choices.value_column, "value")
    if value is not None and value in time.columns:
        raise OptionError(t"{Option('value_column', choices.value_column)} holds the times.")
    used |= {column for column in (meter, value) if column is not None}
    qualifiers = []
    if kind != "columns":
        qualifiers = find_qualifiers(columns, used, meter is not None, options)
    numbers = remove_columns(numbers, [meter, *qualifiers])
    points = remove_columns(points, [meter, *qualifiers])
    has_meter = meter is not None or bool(find_candidate_texts(columns, qualifiers))
    layout = Layout("long", [], meter, time=time, qualifiers=qualifiers)
    if value is not None and kind in (None, "long"):
        return replace(layout, values=[value])
    if not numbers:
        raise InputError(t"no column holds readings. Pass {Option('value_column')}.")

    if kind == "days" or (
        not kind and (headed_by or is_day_table(columns, time, points, has_meter))
    ):
        divides_day = points and (headed_by or DAY // SECOND % len(points) == 0)
        if time.encoding == "index" or not divides_day:
            raise InputError(f"{len(points)} columns of readings do not make a dated day.")
        is_numbered = not headed_by and has_spare_periods(columns, points)
        day = TimeColumns(time.date, encoding="period" if is_numbered else "text", zone=time.zone)
        return replace(layout, kind="days", values=points, time=day, headed_by=headed_by)
    is_static = has_meter and has_only_dates(columns, time)
    if not kind and is_static and len(points) > POINTS_PER_DAY[0]:
        return infer_wide_roles(columns, points, None, choices)
    return _infer_value_roles(columns, layout, numbers, has_meter, options)


def _infer_value_roles(
    columns: ColumnProfiler,
    layout: Layout,
    numbers: list[int],
    has_meter: bool,
    options: ReadOptions,
) -> Layout:
    """Complete a long `layout`: `numbers` hold one value, channels, or a meter per column."""
    choices, kind, time = options.format, options.format.layout, layout.time
    if options.is_covariate_table:
        return Layout("columns", numbers, time=time)
    measured = find_measured_columns(columns, numbers, has_meter)
    if len(measured) > 1 and choices.channel and not choices.channel_column:
        channels = match_channels(choices.channel, list(map(columns.get_label, numbers)))
        names = {name for terms in channels.values() for name in terms}
        if selected := [column for column in numbers if columns.get_label(column) in names]:
            return replace(layout, kind=kind or "long", values=selected)
    if kind == "columns":
        return Layout(kind, measured, time=time)
    is_long = kind or has_meter or len(measured) == 1 or options.preprocessing.is_irregular
    if is_long or are_channel_columns(columns, measured):
        value = _select_value_column(columns, measured, layout.meter, options)
        return replace(layout, values=[value])
    if time and may_be_times_of_day(columns, time, measured):
        question = (
            t"the columns {columns.format_names(measured)} may be times of day or meters. "
            t"Pass {Option('layout', 'days')} or {Option('layout', 'columns')}."
        )
        columns.log.ask(question, columns.table.name)
    record_possible_channels(list(map(columns.get_label, measured)), "The columns", columns.log)
    return Layout("columns", measured, time=time)


def infer_day_columns(columns: ColumnProfiler, points: list[int]) -> Layout | None:
    """Return the layout with a day per column, if a time of day or a period names each row."""
    if clocks := columns.find_kind("time_of_day"):
        time = TimeColumns((clocks[0],))
    elif columns.has_role(0, "period") and columns.is_row_counter(0):
        time = TimeColumns((0,), encoding="period")
    else:
        return None
    meter = next((column for column in columns.kinds if columns.is_id_column(column)), None)
    names_rows = time.date == (0,) if meter is None else columns.has_repeats(meter)
    return Layout("days", points, meter, time=time, headed_by="timestamp") if names_rows else None


def has_only_dates(columns: ColumnProfiler, time: TimeColumns) -> bool:
    """Return True if the rows have no time of day."""
    return not time.clock and not has_times_of_day(columns, time.date[0])


def has_spare_periods(columns: ColumnProfiler, points: list[int]) -> bool:
    """Return True for 25, 50 or 100 columns whose last is mostly empty: it is for the long day."""
    if len(points) not in [count + count // 24 for count in PERIODS_PER_DAY]:
        return False
    return 2 * len(columns.get_cells(points[-1])) <= len(columns.get_cells(points[0]))


def is_day_table(
    columns: ColumnProfiler, time: TimeColumns, points: list[int], has_meter: bool
) -> bool:
    """Return True if as many columns as a day has periods are one meter's periods."""
    if time.clock or not (len(points) in POINTS_PER_DAY or has_spare_periods(columns, points)):
        return False
    if has_meter or columns.has_role(points[0], "period"):
        return True
    names = [re.sub(r"(?i)^h ?|h$", "", columns.names[column]) for column in points]
    numbers = [int(name) for name in names if re.fullmatch(r"\d{1,4}", name)]
    is_counted = numbers in ([*range(len(points))], [*range(1, len(points) + 1)])
    if not (is_counted and time.encoding == "text" and has_only_dates(columns, time)):
        return False
    text = f"The {len(points)} numbered columns are read as the periods of a day, not as meters"
    columns.log.record(text, Option("layout", "columns"), is_notice=True)
    return True


def may_be_times_of_day(columns: ColumnProfiler, time: TimeColumns, measured: list[int]) -> bool:
    """Return True if columns beside a date are numbered alike, and as many as a day has points."""
    is_alike = len({columns.patterns[column] for column in measured}) == 1
    is_day = len(measured) in POINTS_PER_DAY and not columns.has_role(measured[0], "meter")
    return time.encoding == "text" and has_only_dates(columns, time) and is_alike and is_day


def _select_value_column(
    columns: ColumnProfiler, measured: list[int], meter: int | None, options: ReadOptions
) -> int:
    if options.preprocessing.is_irregular:  # A light curve has its errors after its values.
        measured = [c for c in measured if not columns.has_role(c, "uncertainty")] or measured
        return (
            columns.find_role(measured, "magnitude")
            or columns.find_role(measured, "value")
            or measured
        )[0]
    with_units = [column for column in measured if parse_unit(columns.names[column])]
    named = columns.find_role(measured, "value", "import", "export", "register", "electrical")
    is_alone = len(with_units) == 1 and set(named) <= set(with_units)
    if is_alone and not has_alternating_columns(columns, measured):
        return with_units[0]
    hint = t", or sum the channels of a meter as in {Option('channel', 'a+b')}"
    if meter is None:
        hint += t", or pass {Option('layout', 'columns')} if each is a meter"
    if columns.find_role(measured, "magnitude"):
        hint = t", or pass {Option('periods')} or {Option('bin')} for irregular light curves"
    return columns.select_one(measured, "value", hint)


def find_qualifiers(
    columns: ColumnProfiler, used: set[int], has_meter: bool, options: ReadOptions
) -> list[int]:
    """Return the columns that may tell series apart, with `channel_column` first."""
    qualifiers = find_qualifier_columns(columns, used, has_meter)
    requested = options.format.channel_column
    is_absent = str(requested).lower() not in map(str.lower, columns.names)
    if is_absent and "channel_column" in options.stored_keywords:
        return qualifiers
    channel = columns.find_requested(requested, "channel")
    return qualifiers if channel is None else [channel, *remove_columns(qualifiers, [channel])]
