"""Conversion of a table's batches into (series, time, value) readings."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.data.units import parse_unit
from wavemedoids.exceptions import InputError
from wavemedoids.readers.arrow_arrays import format_column, from_numpy, from_strings, repeat_strings
from wavemedoids.readers.cell_types import clean_text
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.dictionaries import (
    EncodedColumn,
    cross_with_names,
    encode_text,
    encode_timestamps,
    join_columns,
)
from wavemedoids.readers.header_words import is_summary_name
from wavemedoids.readers.inference.interval_ends import infer_column_convention
from wavemedoids.readers.inference.series import VALUE_NAME
from wavemedoids.readers.inference.time_columns import TimeColumns
from wavemedoids.readers.inference.value_columns import TOTAL_TOLERANCE
from wavemedoids.readers.sources import OpenTable, TableInput
from wavemedoids.readers.table import (
    ColumnRequest,
    Location,
    TableBatch,
    add_error_context,
)
from wavemedoids.readers.time_patterns import DOTTED_TIME, MIDNIGHT, PERIOD_LABEL
from wavemedoids.readers.timestamps import (
    DATE_TIME_SEPARATOR,
    DAY,
    MINUTE,
    format_time_of_day,
    parse_times_of_day,
)
from wavemedoids.utils.formatting import format_count, quote_text
from wavemedoids.utils.types import Array

KEY_SEPARATOR = "\x1f"  # between the meter and the qualifiers in the key of a series
MAX_FOOTER_ROWS = 5


class SeriesFormat(NamedTuple):
    """What the keys of a table's series consist of: a meter or a file's name, and qualifiers."""

    has_meter: bool
    qualifiers: tuple[str, ...]
    unit: str
    value_name: str  # of the one column of values; several are a qualifier
    default_channel: str | None


class TimeFormat(NamedTuple):
    """How the keys of a table's times are parsed. Typed keys with a `stored_zone` are in UTC."""

    encoding: str  # "typed", "text", "period", "index" or "issda"
    convention: str | None = None
    header_zone: str | None = None
    stored_zone: str | None = None


class EncodedBatch(NamedTuple):
    """The readings of a `TableBatch`. The codes broadcast to the shape of `values`."""

    series: EncodedColumn
    times: EncodedColumn
    values: Array
    series_format: SeriesFormat
    time_format: TimeFormat


def locate_key(
    source: TableInput, context: ReadContext, field: str, is_match: Callable[[str], bool]
) -> tuple[Location, str]:
    """Read the tables again, and return the first matching key of "series" or "times"."""
    for table in source.iter_all_tables():
        encoder = ReadingEncoder(table, context)
        for task in table.table.iter_tasks(encoder.request):
            if not (batch := encoder.encode_batch(read := functools.cache(task.read))):
                continue
            codes, keys = getattr(batch, field)
            texts = [str(key) for key in keys.to_pylist()]
            matches = np.array([is_match(text) for text in texts])[codes] & ~np.isnan(batch.values)
            if matches.any():
                index, n_columns = int(matches.argmax()), len(table.layout.values)
                code = np.broadcast_to(codes, matches.shape).flat[index]
                return read().locate_row(index // n_columns), texts[code]
    return Location(source.name), ""


class ReadingEncoder:
    """Gives each value of one table its series and its time, from its row or from its column."""

    def __init__(self, open_table: OpenTable, context: ReadContext) -> None:
        self._table, self._layout = table, layout = open_table
        self._log, self._time = context.log, layout.time
        self._names = [str(table.get_column_name(column)) for column in layout.values]
        time_columns = self._time.columns if self._time else ()
        self._n_time_columns = len(time_columns)
        is_text = self._time and self._time.encoding == "text" and not self._time.has_late_midnight
        self._is_timestamp = bool(is_text) and layout.kind != "days" and len(time_columns) == 1
        timestamp = time_columns[0] if self._is_timestamp else None
        unit = layout.unit
        if unit and not {*map(parse_unit, self._names)} <= {None, unit}:
            unit = None  # Each column is scaled by the unit in its name.
        self.request = ColumnRequest(layout.key_columns, layout.values, True, timestamp, unit)

        qualifiers = tuple(str(table.get_column_name(column)) for column in layout.qualifiers)
        self._has_value_names = layout.kind == "long" and len(self._names) > 1
        if layout.kind == "columns":
            self._check_meter_names()
            units = [parse_unit(name) for name in self._names]
            self._has_value_names = 2 * units.count(None) < len(units)
        self._series_format = SeriesFormat(
            layout.meter is not None or layout.kind == "columns",
            (*qualifiers, VALUE_NAME) if self._has_value_names else qualifiers,
            layout.unit or "",
            self._names[0] if layout.kind == "long" and table.header else "",
            table.default_channel,
        )

    def encode_batch(self, read: Callable[[], TableBatch]) -> EncodedBatch | None:
        """Read and encode a batch, or return None if it has no rows."""
        with add_error_context(self._table.name):
            batch = read()
            values = batch.stack_numbers().astype(np.float64, copy=False)
            n_rows = len(values) - self._count_footer_rows(batch, values)
            if not n_rows:
                return None
            columns, values = [column[:n_rows] for column in batch.keys], values[:n_rows]
            times, time_format = self._encode_times(batch, columns[: self._n_time_columns], values)
            series = self._encode_series(batch, columns[self._n_time_columns :], n_rows)
        if values.shape[1] == 1:  # The kernels' inner loop runs along a row.
            series, times = (each._replace(codes=each.codes.T) for each in (series, times))
            values = values.T
        return EncodedBatch(series, times, values, self._series_format, time_format)

    def _encode_series(
        self, batch: TableBatch, columns: list[pa.Array], n_rows: int
    ) -> EncodedColumn:
        if self._layout.kind == "columns":
            keys = (f"{n}{KEY_SEPARATOR}{n}" if self._has_value_names else n for n in self._names)
            return EncodedColumn(np.arange(len(self._names))[None], from_strings(keys))
        parts = [_encode_keys(batch, column) for column in columns]
        if self._layout.meter is None:
            parts.insert(
                0, encode_text(batch.stems or repeat_strings([self._table.stem], [n_rows]))
            )
        series = join_columns(parts, KEY_SEPARATOR)
        if self._layout.kind == "wide":
            _check_unique_rows(series, batch)
        if self._has_value_names:
            return cross_with_names(series, from_strings(self._names), KEY_SEPARATOR)
        return EncodedColumn(series.codes[:, None], series.keys)

    def _encode_times(
        self, batch: TableBatch, columns: list[pa.Array], values: Array
    ) -> tuple[EncodedColumn, TimeFormat]:
        time, positions = self._time, np.arange(len(self._names))
        if time is None:
            is_dated = self._layout.headed_by == "timestamp"
            keys = from_strings(self._names if is_dated else map(str, positions))
            return EncodedColumn(positions[None], keys), TimeFormat("text" if is_dated else "index")
        time_format, column = TimeFormat(time.encoding, time.convention, time.zone), columns[0]
        if self._is_timestamp and pa.types.is_timestamp(column.type) and not column.null_count:
            times = encode_timestamps(column)
            time_format = time_format._replace(encoding="typed", stored_zone=column.type.tz)
        else:
            times = _join_time_parts([_encode_keys(batch, column) for column in columns], time)
        if self._layout.kind != "days":
            return EncodedColumn(times.codes[:, None], times.keys), time_format
        if self._layout.has_day_columns:
            times = cross_with_names(times, from_strings(self._names), DATE_TIME_SEPARATOR)
            return _replace_in_keys(times, r"^(.*)(\|)(.*)$", r"\3\2\1"), time_format
        if time.encoding == "period":
            return _number_periods(times, values), time_format._replace(convention=None)
        clock = positions * (DAY // len(positions))
        if self._layout.headed_by:
            clock = parse_times_of_day(self._names)
        time_format = time_format._replace(convention=infer_column_convention(clock))
        clock_keys = from_strings(map(format_time_of_day, clock.tolist()))
        return cross_with_names(times, clock_keys, DATE_TIME_SEPARATOR), time_format

    def _count_footer_rows(self, batch: TableBatch, values: Array) -> int:
        """Count the last rows that have no time, if one of them holds totals, and report them."""
        if self._time is None or not len(values):
            return 0
        if pa.types.is_timestamp(batch.keys[0].type) and not batch.keys[0].null_count:
            return 0
        if batch.stems is not None:
            self._reject_inner_footers(batch)
            return 0
        times = format_column(batch.keys[0][-MAX_FOOTER_ROWS:]).to_pylist()
        n_rows = next(
            (n for n, time in enumerate(reversed(times)) if re.search(r"\d", time)), len(times)
        )
        last_rows = slice(-max(1, n_rows), None)
        labels = (
            cell for keys in batch.keys for cell in format_column(keys[last_rows]).to_pylist()
        )
        # An index may be summed as well, and then the label and the sum must both show it.
        is_labeled = (n_rows or self._time.encoding == "index") and any(
            map(is_summary_name, labels)
        )
        if not (n_rows or is_labeled):
            return 0
        if not (n_rows and is_labeled):
            footer = values[last_rows]
            others = self._column_sums - np.nansum(footer, axis=0)
            if not (np.isclose(footer, others, TOTAL_TOLERANCE) & (footer != 0)).any():
                return 0
        n_rows = max(1, n_rows)
        text = f"Left out {format_count(n_rows, 'last row')} with totals"
        self._log.record(text, is_notice=True)
        return n_rows

    def _reject_inner_footers(self, batch: TableBatch) -> None:
        """Reject joined files if one may end in a row of totals, which has a label or no time."""
        times, *others = (encode_text(column).keys for column in batch.keys)
        is_index = self._time and self._time.encoding == "index"
        labels = (key for keys in others if is_index for key in keys.to_pylist())
        has_times = pc.all(pc.match_substring_regex(times, r"\d")).as_py()
        if not has_times or any(map(is_summary_name, labels)):
            raise InputError("a joined file may end in a row of totals.")

    @functools.cached_property
    def _column_sums(self) -> Array:
        tasks = self._table.iter_tasks(self.request)
        return np.sum([np.nansum(task.read().stack_numbers(), axis=0) for task in tasks], axis=0)

    def _check_meter_names(self) -> None:
        seen = set()
        for name in self._names:
            if name in seen:
                raise InputError(
                    f"the id {quote_text(name)} heads two columns.", path=self._table.name
                )
            seen.add(name)


def _encode_keys(batch: TableBatch, column: pa.Array) -> EncodedColumn:
    encoded = encode_text(column)
    batch.check_key_lengths(encoded.keys, encoded.codes)
    return encoded


def _join_time_parts(parts: list[EncodedColumn], time: TimeColumns) -> EncodedColumn:
    """Join the cells of a date and of a time of day, in the forms that `TimeKeys` parses."""
    if time.has_dotted_clock:
        parts[-1] = _replace_in_keys(parts[-1], f"^{DOTTED_TIME.pattern}$", r"\1:\2")
    if unit := time.clock_unit:
        keys = (_format_decimal_clock(key, unit) for key in parts[-1].keys.to_pylist())
        parts[-1] = parts[-1]._replace(keys=from_strings(keys))
    if len(parts) > 1:
        for index in range(len(parts) if time.encoding == "period" else len(time.date)):
            parts[index] = _replace_in_keys(parts[index], f"^{PERIOD_LABEL.pattern}$", r"\1")
    times = join_columns(parts[: len(time.date)], "-")
    if time.clock:
        clock = join_columns(parts[len(time.date) :], ":")
        times = join_columns([times, clock], DATE_TIME_SEPARATOR)
    if time.has_late_midnight:
        times = _replace_in_keys(times, MIDNIGHT.pattern, r"\124:00")
    return times


def _number_periods(dates: EncodedColumn, values: Array) -> EncodedColumn:
    """Join dates with their columns' numbers. Empty cells must not lengthen a day."""
    numbers = from_strings(map(str, range(1, values.shape[1] + 1)))
    codes, keys = cross_with_names(dates, numbers, DATE_TIME_SEPARATOR)
    used, codes = np.unique(np.where(np.isnan(values), codes[:, :1], codes), return_inverse=True)
    return EncodedColumn(codes, keys.take(from_numpy(used)))


def _format_decimal_clock(text: str, unit: int) -> str:
    """Write 6.5 as 6:30, to the nearest minute. Leave other text, which is then an invalid time."""
    try:
        return format_time_of_day(round(float(text.replace(",", ".")) * unit / MINUTE) * MINUTE)
    except ValueError, OverflowError:
        return text or "?"


def _replace_in_keys(column: EncodedColumn, pattern: str, replacement: str) -> EncodedColumn:
    return column._replace(keys=pc.replace_substring_regex(column.keys, pattern, replacement))


def _check_unique_rows(series: EncodedColumn, batch: TableBatch) -> None:
    is_repeat = np.ones(len(series.codes), bool)
    is_repeat[np.unique(series.codes, return_index=True)[1]] = False
    if is_repeat.any():
        row = int(is_repeat.argmax())
        name = clean_text(series.keys[series.codes[row]].as_py().partition(KEY_SEPARATOR)[0])
        raise batch.locate_row(row).create_error(f"the id {quote_text(name)} is repeated.")
