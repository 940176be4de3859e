"""Reading a list of dates, such as holidays."""

import os
from collections.abc import Iterable
from datetime import date

import pyarrow as pa

from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import get_majority_kind
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.files import find_files
from wavemedoids.readers.formats.registry import open_table
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.timestamps import (
    INVALID_TIME,
    parse_numeric_time,
    parse_timestamps,
    to_datetime,
)
from wavemedoids.utils.formatting import quote_text


def read_dates(path: str | os.PathLike[str], date_order: str | None = None) -> list[date]:
    """Read the one column of dates of a table, which may have a header and other columns."""
    dates = []
    for file in find_files([path]):
        table = open_table(file, FormatOptions())
        all_columns = table.read_text_columns()
        if table.header and any(get_majority_kind([name]) == "timestamp" for name in table.header):
            all_columns = [[name, *all_columns[i]] for i, name in enumerate(table.header)]
        columns = [cells for cells in all_columns if get_majority_kind(cells) == "timestamp"]
        columns = columns or [cells for cells in all_columns if all(map(parse_numeric_time, cells))]
        # A list of dates such as "Jan 1, 2024" looks like a table of their parts.
        columns = columns or [list(map(" ".join, zip(*all_columns, strict=True)))]
        if len(columns) > 1:
            raise InputError(f"expected one column of dates; got {len(columns)}.", path=file.name)
        try:
            dates += parse_dates(filter(None, columns[0]), date_order)
        except InputError as error:
            raise InputError(t"{error}", path=file.name) from None
    return dates


def parse_dates(values: Iterable[object], date_order: str | None = None) -> list[date]:
    """Parse dates, given as text in any format of `read_curves` or as date objects."""
    texts = list(map(str, values))
    if not texts:
        return []
    times = parse_timestamps(pa.array(texts), date_order, DecisionLog()).written.tolist()
    if INVALID_TIME in times:
        raise InputError(f"{quote_text(texts[times.index(INVALID_TIME)])} is not a date.")
    return [to_datetime(time).date() for time in times]
