"""The first stage for tables of readings: parsing them into (series, time, value) batches."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wavemedoids._kernels import pivot as kernel
from wavemedoids.exceptions import InputError
from wavemedoids.readers.context import Loader, ReadContext
from wavemedoids.readers.dictionaries import (
    KeyTable,
)
from wavemedoids.readers.inference.time_step import OFF_GRID
from wavemedoids.readers.reading_encoder import ReadingEncoder, SeriesFormat, TimeFormat
from wavemedoids.readers.sources import OpenTable, TableInput, TablePlan
from wavemedoids.readers.table import (
    ParseTask,
)
from wavemedoids.utils.types import Array

NO_INDEX = np.iinfo(np.int64).max
FIRST_POINT, LAST_POINT, N_READINGS, N_OFF_GRID, FIRST_INDEX = range(5)  # the columns of spans
EMPTY_SPAN = np.array([NO_INDEX, -1, 0, 0, NO_INDEX])
INDEX_BITS = 32  # of a reading within its batch, in its position within the input


class _StoredBatch(NamedTuple):
    """The loader of a batch's codes and values, and its keys with their formats."""

    load: Loader[tuple[Array, Array, Array]]
    series: tuple[SeriesFormat, pa.Array]
    times: tuple[TimeFormat, pa.Array]


class ReadingBatch(NamedTuple):
    """Readings, with the global index of each of the batch's series and times."""

    series_codes: Array
    time_codes: Array
    values: Array
    series_indices: Array
    time_indices: Array
    position: int  # of the batch within the input

    def broadcast_codes(self) -> tuple[Array, Array, Array]:
        """Return the arguments that all kernels start with."""
        series, times = (np.broadcast_to(each, self.values.shape) for each in self[:2])
        return series, times, self.values


@dataclass(frozen=True, eq=False)
class Readings:
    """The batches of this rank, and the keys of all ranks, indexed across formats."""

    loaders: Sequence[Loader[ReadingBatch]]
    series_keys: dict[SeriesFormat, pa.Array]
    time_keys: dict[TimeFormat, pa.Array]

    def summarize(self, rows: Array, points: Array, context: ReadContext) -> tuple[Array, Array]:
        """Return each series' span, and each time's numbers of readings and blanks. Collective.

        Series with a negative entry in `rows` are skipped.
        """
        spans, counts = np.tile(EMPTY_SPAN, (len(rows), 1)), np.zeros((len(points), 2), np.int64)
        lock = threading.Lock()

        def add_batch(batch: ReadingBatch) -> None:
            series, times = batch.series_indices, batch.time_indices
            local_spans = np.tile(EMPTY_SPAN, (len(series), 1))
            local_counts = np.zeros((len(times), 2), np.int64)
            kernel.summarize_readings(
                *batch.broadcast_codes(),
                rows[series],
                points[times],
                OFF_GRID,
                local_spans,
                local_counts,
            )
            local_spans[:, FIRST_INDEX] |= batch.position << INDEX_BITS
            with lock:
                _merge_spans(spans, series, local_spans)
                for column in range(2):
                    np.add.at(counts[:, column], times, local_counts[:, column])

        context.map_batches(add_batch, self.loaders)
        if context.communicator.size > 1:
            read = np.flatnonzero(spans[:, FIRST_INDEX] != NO_INDEX)
            for rank, others in enumerate(context.communicator.allgather((read, spans[read]))):
                if rank != context.communicator.rank:
                    _merge_spans(spans, *others)
        return spans, context.communicator.allreduce_sum(counts)


def reduce_spans(spans: Array, groups: Array, n_groups: int) -> Array:
    """Return the span of each group of series."""
    result = np.tile(EMPTY_SPAN, (n_groups, 1))
    _merge_spans(result, groups, spans)
    return result


def _merge_spans(spans: Array, indices: Array, others: Array) -> None:
    for column, ufunc in enumerate((np.minimum, np.maximum, np.add, np.add, np.minimum)):
        ufunc.at(spans[:, column], indices, others[:, column])


def collect_readings(source: TableInput, context: ReadContext) -> Readings:
    """Parse this rank's pieces once, and number the series and times of all ranks. Collective."""
    series_table, time_table = KeyTable[SeriesFormat](context), KeyTable[TimeFormat](context)

    def parse_batch(encoder: ReadingEncoder, task: ParseTask) -> _StoredBatch | None:
        if not (batch := encoder.encode_batch(task.read)):
            return None
        is_narrow = max(len(batch.series.keys), len(batch.times.keys)) <= 1 << 16
        codes = [column.codes.astype(np.uint16 if is_narrow else np.int32) for column in batch[:2]]
        return _StoredBatch(
            context.store_batch((codes[0], codes[1], batch.values)),
            (batch.series_format, batch.series.keys),
            (batch.time_format, batch.times.keys),
        )

    def plan_table(table: OpenTable) -> TablePlan[_StoredBatch | None]:
        encoder = ReadingEncoder(table, context)
        return encoder.request, partial(parse_batch, encoder)

    loaders, keys = [], []
    for key, stored in source.parse_tables(plan_table):
        if stored:
            loaders.append(stored.load)
            keys.append(key)
            series_table.add_batch(*stored.series)
            time_table.add_batch(*stored.times)
    positions = source.finish_parsing(keys)
    series_table.merge_ranks()
    time_table.merge_ranks()
    pa.default_memory_pool().release_unused()
    if not time_table.keys:
        raise InputError("no rows of data.")

    def load_batch(index: int) -> ReadingBatch:
        indices = series_table.get_indices(index), time_table.get_indices(index)
        return ReadingBatch(*loaders[index](), *indices, positions[index])

    batch_loaders = [partial(load_batch, index) for index in range(len(loaders))]
    return Readings(batch_loaders, series_table.keys, time_table.keys)
