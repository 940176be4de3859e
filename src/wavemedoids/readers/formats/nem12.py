"""NEM12, the Australian market's format for interval readings.

A 200 record names a meter (NMI) and a channel, each 300 record after it holds a day of readings,
and 400 records give the quality of ranges of that day.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import get_cell_kind, to_number
from wavemedoids.readers.formats.interval_blocks import IntervalBlock, open_block_table
from wavemedoids.readers.formats.typed import BatchTable
from wavemedoids.readers.inference.dialect import split_rows
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.text_pieces import LINE_BATCH_BYTES, iter_text_batches
from wavemedoids.readers.timestamps import DAY, MINUTE, parse_utc_offset, to_milliseconds
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

MARKET_ZONE, MARKET_OFFSET = "Australia/Brisbane", "+10:00"  # Market time has no daylight saving.
IMPORT_CHANNEL = "E1"
NULL_QUALITY = "N"
IGNORED_RECORDS = ("100", "500", "900")  # header, business details, end


def open_nem12(file: InputFile, options: FormatOptions) -> BatchTable:
    """Open a NEM12 file as a table of readings."""
    table = open_block_table(file, "NEM12", partial(_iter_blocks, file), MARKET_ZONE, options)
    table.default_channel = IMPORT_CHANNEL
    return table


def _iter_blocks(file: InputFile) -> Iterator[IntervalBlock]:
    separator, details, block = "", None, None  # A block is yielded after its 400 records.
    for first_line, text in iter_text_batches(file, LINE_BATCH_BYTES):
        separator = separator or next(
            (each for each in ";\t" if each in text[:9].decode("latin1")), ","
        )
        for line, cells in split_rows(text.decode(), separator, first_line, file.name):
            record = cells[0].strip()
            if block and record != "400":
                yield block
                block = None
            try:
                if record == "200":
                    details = _parse_details(cells)
                elif record == "300" and details:
                    block = _parse_day(cells, *details)
                elif record == "400" and block:
                    if cells[3].startswith(NULL_QUALITY):
                        block.values[max(0, int(cells[1]) - 1) : int(cells[2])] = np.nan
                elif record not in IGNORED_RECORDS:
                    raise InputError("it is unknown, or lacks the record that must precede it.")
            except (ValueError, IndexError) as error:
                message = t"the NEM12 record {quote_text(record)} is invalid: {error}"
                raise InputError(message, path=file.name, line=line) from None
    if block:
        yield block


def _parse_details(cells: list[str]) -> tuple[str, str, str, int]:
    """Return the meter, the channel, the unit and the step of a 200 record."""
    step = int(cells[8]) * MINUTE
    if step <= 0 or DAY % step:
        raise InputError(f"an interval of {cells[8]} minutes does not divide a day.")
    return cells[1], cells[4], cells[7], step


def _parse_day(cells: list[str], meter: str, channel: str, unit: str, step: int) -> IntervalBlock:
    stop = 2 + DAY // step
    if len(cells) <= stop or get_cell_kind(cells[stop]) == "number":
        raise InputError(f"it must have {DAY // step} readings and then their quality.")
    values = _parse_values(cells[2:stop])
    if cells[stop].startswith(NULL_QUALITY):
        values.fill(np.nan)
    midnight = to_milliseconds(datetime.strptime(cells[1].strip(), "%Y%m%d"))
    starts = midnight - parse_utc_offset(MARKET_OFFSET) + np.arange(0, DAY, step)
    return IntervalBlock(meter, channel, unit, starts, values)


def _parse_values(cells: list[str]) -> Array:
    with suppress(ValueError):
        return np.array(cells, float)
    return np.array([to_number(cell.strip().replace(",", "."), ".") for cell in cells])
