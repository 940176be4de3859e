"""Reading the customer table of `metadata=`, whose columns hold categories, numbers or dates."""

import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.readers.cell_types import (
    AMBIGUOUS_NUMBER,
    get_cell_kind,
    infer_decimal_mark,
    to_number,
)
from wavemedoids.readers.classes import UNKNOWN_LABELS
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.files import find_files
from wavemedoids.readers.formats.registry import open_table
from wavemedoids.readers.header_words import matches_role
from wavemedoids.readers.options import FormatOptions
from wavemedoids.utils.types import Array

MIN_PARSED_FRACTION = 0.9  # of a column's distinct cells; the others then count as missing
ZERO_PADDED_CODE = re.compile(r"0\d+")
ZERO_FRACTION = re.compile(r"(?<=\d)[.,]00?$")
UNIT_SUFFIX = re.compile(r"(?<=\d)(?: [^\d\s]{1,12}\d?|[%€])$")  # as in "80 m2" or "15%"


@dataclass(frozen=True)
class CustomerColumn:
    """A column as `cells` of text, with "" if missing. `kind` is "category", "number" or "date".

    `numbers` has the values of a column of numbers, or the days since 1970 of one of dates.
    """

    name: str
    cells: list[str]
    kind: str = "category"
    numbers: Array | None = None
    is_named_like_id: bool = False


@dataclass(frozen=True)
class CustomerTable:
    """The columns of a table. `has_row_numbers` says that the last is a frame's default index."""

    name: str
    columns: list[CustomerColumn]
    has_row_numbers: bool = False


def read_customer_table(source: Any, options: FormatOptions) -> CustomerTable:
    """Read a file with a header, a DataFrame, a Series or a mapping from names to columns.

    The `decimal` and `date_order` of `options` apply to a column whose cells leave them open.
    """
    is_path = isinstance(source, str | os.PathLike)
    table = _read_file(source, options) if is_path else _read_frame(source)
    if not table.columns:
        raise InputError("the table has no columns.", path=table.name)
    return table


def _read_file(path: str | os.PathLike[str], options: FormatOptions) -> CustomerTable:
    from wavemedoids.readers.table import add_error_context  # pyarrow is slow to import.

    file, *other_files = find_files([path])
    if other_files:
        raise OptionError(t"{Option('metadata')} must name one file; {path} matches several.")
    table = open_table(file, FormatOptions(header=True))
    texts, columns = table.read_text_columns(), []
    if table.decimal == ",":  # Then 21.000 has a thousands separator.
        options = replace(options, decimal=",")
    for index, name in enumerate(table.header or []):
        markers = () if matches_role(name, "meter") else UNKNOWN_LABELS  # NA may be an id.
        cells = ["" if cell.lower() in markers else cell for cell in texts[index]]
        if name or any(cells):
            with add_error_context(file.name):
                columns.append(_parse_column(name or f"column {index + 1}", cells, options))
    return CustomerTable(file.name, columns)


def _parse_column(name: str, cells: list[str], options: FormatOptions) -> CustomerColumn:
    distinct = [cell for cell in sorted(set(cells)) if get_cell_kind(cell) != "missing"]
    is_named_like_id = matches_role(name, "meter")
    for kind, parse_cells in (("date", _parse_dates), ("number", _parse_numbers)):
        values = parse_cells(distinct, options)
        if values and len(values) >= MIN_PARSED_FRACTION * len(distinct):
            numbers = np.array([values.get(cell, np.nan) for cell in cells])
            cells = [ZERO_FRACTION.sub("", cell) for cell in cells]  # The id 1001.0 is 1001.
            return CustomerColumn(name, cells, kind, numbers, is_named_like_id)
    return CustomerColumn(name, cells, is_named_like_id=is_named_like_id)


def _parse_dates(cells: list[str], options: FormatOptions) -> dict[str, float]:
    """Return the days since 1970 of each cell that is a date."""
    import pyarrow as pa

    from wavemedoids.readers import timestamps

    dates = [cell for cell in cells if get_cell_kind(cell) == "timestamp"]
    if 2 * len(dates) <= len(cells):
        return {}
    try:
        times = timestamps.parse_timestamps(pa.array(dates), None, DecisionLog())
    except timestamps.AmbiguousDateError:
        times = timestamps.parse_timestamps(pa.array(dates), options.date_order, DecisionLog())
    pairs = zip(dates, times.written.tolist(), strict=True)
    return {cell: ms // timestamps.DAY for cell, ms in pairs if ms != timestamps.INVALID_TIME}


def _parse_numbers(cells: list[str], options: FormatOptions) -> dict[str, float]:
    """Return the value of each cell that is a number. A unit that all cells end in is ignored."""
    texts = {cell: unicodedata.normalize("NFKC", cell) for cell in cells}
    units = {match[0] if (match := UNIT_SUFFIX.search(text)) else "" for text in texts.values()}
    if len(units) == 1:
        texts = {cell: text.removesuffix(*units) for cell, text in texts.items()}
    texts = {cell: text for cell, text in texts.items() if get_cell_kind(text) == "number"}
    if 2 * len(texts) <= len(cells) or any(map(ZERO_PADDED_CODE.fullmatch, texts.values())):
        return {}
    marked = [text for text in texts.values() if "." in text or "," in text]
    is_stated = options.decimal is not None and all(map(AMBIGUOUS_NUMBER.fullmatch, marked))
    decimal = (options.decimal if is_stated else infer_decimal_mark(texts.values(), ",")) or "."
    values = {}
    for cell, text in texts.items():
        with suppress(InputError):  # A code such as 1.2.3 is not a number.
            values[cell] = to_number(text, decimal, is_stated)
    return values


def _read_frame(source: Any) -> CustomerTable:
    import pandas as pd

    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.DataFrame | pd.Series):
        source = pd.DataFrame.from_arrow(source)
    if not isinstance(source, pd.DataFrame | pd.Series | dict):
        raise OptionError(
            t"{Option('metadata')} must be a path or a DataFrame; got {type(source).__name__}."
        )
    try:
        frame = pd.DataFrame(source)
    except ValueError as error:
        raise OptionError(t"{Option('metadata')} must map names to columns: {error}") from None
    index = frame.index
    has_row_numbers = index.names == [None] and index.equals(pd.RangeIndex(len(frame)))
    columns = [_convert_series(str(name), series) for name, series in frame.items()]
    for level, name in enumerate(index.names):
        cells = _format_cells(index.get_level_values(level).to_series())
        name = "index" if name is None else str(name)
        columns.append(CustomerColumn(name, cells, is_named_like_id=not has_row_numbers))
    return CustomerTable("the metadata", columns, has_row_numbers)


def _convert_series(name: str, series: Any) -> CustomerColumn:
    kind, numbers, series = "category", None, series.infer_objects()
    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(float, na_value=np.nan)
        kind, numbers = "number", np.where(np.isfinite(numbers), numbers, np.nan)
    elif series.dtype.kind == "M":
        dates = series.astype("M8[s]") if series.dt.tz is None else series.dt.tz_localize(None)
        dates = dates.to_numpy("M8[D]")
        kind, numbers = "date", np.where(np.isnat(dates), np.nan, dates.astype(float))
    return CustomerColumn(name, _format_cells(series), kind, numbers, matches_role(name, "meter"))


def _format_cells(series: Any) -> list[str]:
    """Return each value as text. pandas stores integers as floats where some are missing."""
    return [
        "" if is_missing else str(int(v) if isinstance(v, float) and v.is_integer() else v)
        for v, is_missing in zip(series.tolist(), series.isna().tolist(), strict=True)
    ]
