"""The long table that formats with blocks of interval readings are read as."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wavemedoids.readers.arrow_arrays import from_numpy, from_strings
from wavemedoids.readers.formats.typed import BatchTable, get_batch_row_count
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.utils.types import Array

COLUMN_NAMES = ("meter", "channel", "unit", "start", "value")


class IntervalBlock(NamedTuple):
    """Readings of one channel. `starts` are milliseconds since 1970, in UTC."""

    meter: str
    channel: str
    unit: str
    starts: Array
    values: Array


def open_block_table(
    file: InputFile,
    format_name: str,
    iter_blocks: Callable[[], Iterator[IntervalBlock]],
    zone: str,
    options: FormatOptions,
) -> BatchTable:
    """Return the blocks as a table with a reading per row, whose times are shown in `zone`."""

    def iter_batches() -> Iterator[pa.RecordBatch]:
        blocks, n_rows = [], 0
        for block in iter_blocks():
            blocks.append(block)
            if (n_rows := n_rows + len(block.values)) >= get_batch_row_count(len(COLUMN_NAMES)):
                yield _create_batch(blocks, zone)
                blocks, n_rows = [], 0
        if n_rows:
            yield _create_batch(blocks, zone)

    return BatchTable(file.name, file.stem, format_name, iter_batches, options)


def _create_batch(blocks: list[IntervalBlock], zone: str) -> pa.RecordBatch:
    *texts, starts, values = zip(*blocks, strict=True)
    indices = from_numpy(np.repeat(np.arange(len(blocks)), list(map(len, values))))
    keys = [from_strings(column).dictionary_encode().take(indices) for column in texts]
    times = from_numpy(np.concatenate(starts)).view(pa.timestamp("ms", zone))
    return pa.record_batch([*keys, times, from_numpy(np.concatenate(values))], list(COLUMN_NAMES))
