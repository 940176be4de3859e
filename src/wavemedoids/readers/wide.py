"""Tables that already hold a curve per row, whose batches are copied into one array."""

from collections import ChainMap, deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.curves import TextArray
from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.arrow_arrays import format_column, from_strings, to_text_array
from wavemedoids.readers.cell_types import normalize_labels
from wavemedoids.readers.context import Loader, ReadContext
from wavemedoids.readers.dictionaries import encode_text, join_columns
from wavemedoids.readers.header_words import is_total_name
from wavemedoids.readers.inference.interval_ends import (
    has_end_span,
    infer_column_convention,
    resolve_convention,
)
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.inference.series import resolve_unit_factors
from wavemedoids.readers.point_names import find_name_order
from wavemedoids.readers.reading_encoder import TimeFormat
from wavemedoids.readers.sources import BatchKey, OpenTable, TableInput, TablePlan
from wavemedoids.readers.table import (
    ColumnRequest,
    Location,
    ParseTask,
    Table,
    TableBatch,
    add_error_context,
)
from wavemedoids.readers.timestamps import parse_times_of_day, to_datetime
from wavemedoids.readers.wall_clock import TimeKeys
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.text_arrays import find_first_duplicate, should_vary_width
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

INDEX_LEVEL_SEPARATOR = "/"  # in the ids of a frame with a MultiIndex


class _Points(NamedTuple):
    """A table's columns of values in the order of a curve, and their times."""

    columns: list[int]
    names: list[str] | None
    grid: TimeGrid | None = None
    convention: str | None = None


class _BatchSummary(NamedTuple):
    """What all ranks need to know of a batch to allocate the curves."""

    shape: tuple[int, ...]
    dtypes: dict[str, np.dtype[Any]]  # of the values, the ids and the labels
    n_id_characters: int
    unit: str | None


type _StoredBatch = tuple[_BatchSummary, Loader[dict[str, Array]]]


def read_rows(source: TableInput, context: ReadContext) -> Curves:
    """Read wide tables into one array, padded with NaN. Collective."""
    first_points = _order_points(source.first, context)
    # Batches of one shape that arrive in order go straight to the result, and are not stored.
    is_sequential = len(source.sources) == context.communicator.size == 1
    values = (
        _allocate_in_advance(source.first.table, first_points, context) if is_sequential else None
    )
    expected_rows = source.first.table.estimate_row_count() if is_sequential else 0

    def parse_batch(table: OpenTable, task: ParseTask) -> tuple[_StoredBatch, Array]:
        with add_error_context(table.table.name):
            batch = task.read()
            matrix = batch.stack_numbers(None if values is None else values[task.rows])
            arrays = _extract_texts(table, batch)
        _check_ids(ids := arrays.get("ids", np.empty(0, str)), batch)
        dtypes = {"values": matrix.dtype} | {name: array.dtype for name, array in arrays.items()}
        n_characters = int(np.count_nonzero(np.ascontiguousarray(ids).view(np.uint32)))
        summary = _BatchSummary(matrix.shape, dtypes, n_characters, table.layout.unit)
        if values is None and not expected_rows:
            arrays["values"] = matrix
        return (summary, context.store_batch(arrays)), matrix

    def plan_table(table: OpenTable) -> TablePlan[tuple[_StoredBatch, Array]]:
        points = first_points if table is source.first else _order_points(table, context)
        columns = _match_points(source.first, first_points, table, points, context)
        return _create_request(table.layout, columns), partial(parse_batch, table)

    def iter_matrices() -> Iterator[Array]:
        for key, (stored, matrix) in source.parse_tables(plan_table):
            parsed[key] = stored
            yield matrix

    parsed: dict[BatchKey, _StoredBatch] = {}
    if expected_rows:
        dtype = np.dtype(context.options.preprocessing.dtype or np.float64)
        matrices = (convert_to_float(matrix, dtype) for matrix in iter_matrices())
        values = context.store.concatenate_batches(matrices, expected_rows)
    else:
        deque(iter_matrices(), maxlen=0)
    batches = dict(zip(source.finish_parsing(list(parsed)), parsed.values(), strict=True))
    curves = _concatenate_batches(batches, values, context)
    if curves.ids is not None:
        context.communicator.run_on_root(partial(_check_unique_ids, curves.ids, source))
    table, layout = source.first
    if layout.kind == "columns":  # with no column of times
        ids = np.array([str(table.get_column_name(column)) for column in layout.values])
        return replace(curves, values=np.ascontiguousarray(curves.values.T), ids=ids)
    _, names, grid, convention = first_points
    is_named = names and not grid and len(names) == curves.values.shape[1]
    return replace(
        curves,
        grid=grid,
        timestamps=convention,
        point_names=tuple(names or ()) if is_named else None,
    )


def _concatenate_batches(
    batches: dict[int, _StoredBatch], values: Array | None, context: ReadContext
) -> Curves:
    """Copy the batches of all ranks, by position, into the arrays of each node. Collective."""
    local_summaries = {position: summary for position, (summary, _) in batches.items()}
    summary_map = ChainMap(*context.communicator.allgather(local_summaries))
    summaries = [summary_map[position] for position in range(len(summary_map))]
    offsets = np.cumsum([0, *(summary.shape[0] for summary in summaries)]).tolist()
    if not offsets[-1]:
        raise InputError("no rows of data.")
    units = list(dict.fromkeys(summary.unit for summary in summaries if summary.unit))
    unit, factors = resolve_unit_factors(units, context.options, context.log)
    outputs = _allocate_outputs(summaries, offsets[-1], values, context)

    def load_batch(position: int) -> tuple[int, dict[str, Array]]:
        return position, batches[position][1]()

    def copy_batch(item: tuple[int, dict[str, Array]]) -> None:
        position, arrays = item
        rows = slice(*offsets[position : position + 2])
        factor = factors.get(summaries[position].unit or "")
        for name in arrays.keys() - {"values"}:
            outputs[name][rows] = arrays[name]
        if (matrix := arrays.get("values")) is not None:
            with np.errstate(over="ignore"):
                outputs["values"][rows, : matrix.shape[1]] = matrix * factor if factor else matrix
            outputs["values"][rows, matrix.shape[1] :] = np.nan

    loaders = context.copy_to_all_nodes([partial(load_batch, position) for position in batches])
    context.map_batches(copy_batch, loaders)
    context.communicator.check_errors()  # Wait for the writes of the other ranks.
    return Curves(**outputs, unit=unit)


def _allocate_outputs(
    summaries: list[_BatchSummary], n_rows: int, values: Array | None, context: ReadContext
) -> dict[str, Any]:
    n_characters, outputs = sum(summary.n_id_characters for summary in summaries), {}
    for name in summaries[0].dtypes:
        dtype = np.result_type(*{summary.dtypes[name] for summary in summaries})
        is_private_id = name == "ids" and context.communicator.size == 1
        if name == "values" and values is not None:
            outputs[name] = values
        elif name == "values":
            shape = n_rows, max(summary.shape[1] for summary in summaries)
            outputs[name] = context.allocate_shared_array(
                shape, context.options.preprocessing.dtype or dtype
            )
        elif is_private_id and should_vary_width(n_rows, n_characters, dtype.itemsize // 4):
            outputs[name] = np.empty(n_rows, np.dtypes.StringDType())
        else:
            outputs[name] = context.allocate_shared_array((n_rows,), dtype)
    return outputs


def _allocate_in_advance(table: Table, points: _Points, context: ReadContext) -> Array | None:
    """Return the array of values if its shape and dtype are known before parsing."""
    if table.n_rows is None or table.list_columns:
        return None
    is_float32 = all(table.get_column_type(column) == pa.float32() for column in points.columns)
    dtype = context.options.preprocessing.dtype or (np.float32 if is_float32 else np.float64)
    return context.allocate_shared_array((table.n_rows, len(points.columns)), dtype)


def _create_request(layout: Layout, columns: list[int]) -> ColumnRequest:
    return ColumnRequest(layout.key_columns, columns, unit=layout.unit)


def _extract_texts(table: OpenTable, batch: TableBatch) -> dict[str, Array]:
    """Return a batch's ids and labels."""
    layout, texts = table.layout, {}
    columns = [format_column(column) for column in batch.keys]
    for column in columns:
        batch.check_key_lengths(column)
    if layout.label is not None:
        texts["labels"] = normalize_labels(to_text_array(columns.pop()))
    if len(columns) > 1:
        codes, keys = join_columns([*map(encode_text, columns)], INDEX_LEVEL_SEPARATOR)
        texts["ids"] = to_text_array(keys)[codes]
    elif columns:
        texts["ids"] = to_text_array(columns[0])
    return texts


def _check_ids(ids: TextArray, batch: TableBatch) -> None:
    if (is_empty := ids == "").any():
        raise batch.locate_row(int(is_empty.argmax())).create_error("the id is empty.")
    if len(ids) and is_total_name(str(ids[-1])):
        message = f"{quote_text(ids[-1])} is a row of totals."
        raise batch.locate_row(len(ids) - 1).create_error(message)


def _check_unique_ids(ids: TextArray, source: TableInput) -> None:
    if (name := find_first_duplicate(ids)) is None:
        return
    batches = (
        (table, task.read())
        for table in source.iter_all_tables()
        for task in table.table.iter_tasks(_create_request(table.layout, table.layout.values))
    )
    locations: list[Location] = []
    for table, batch in batches:
        rows = np.flatnonzero(_extract_texts(table, batch)["ids"] == name)
        locations += map(batch.locate_row, rows[:2].tolist())
        if len(locations) > 1:
            break
    raise InputError(
        t"the id {quote_text(name)} is repeated ({' and '.join(map(str, locations[:2]))}). If the "
        t"first column holds classes, pass {Option('first_column', 'class')}; if the rows are "
        t"channels, pass {Option('channel')}. Rows of readings need timestamps."
    )


def _order_points(open_table: OpenTable, context: ReadContext) -> _Points:
    """Sort columns that are named by times, and return their grid if it is regular."""
    table, layout = open_table
    names = table.header and [table.header[column] for column in layout.values]
    if not names or not layout.headed_by:
        return _Points(layout.values, names)
    has_dates = layout.headed_by == "timestamp"
    with add_error_context(table.name):
        if has_dates:
            keys = TimeKeys(
                {TimeFormat("text"): from_strings(names)},
                context,
                lambda _: (Location(table.name), ""),
            )
            keys.check_valid(is_used := np.ones(len(names), bool))
            keys.resolve_zones(is_used)
            times = keys.convert_times(is_used)[0]
        else:
            times = parse_times_of_day(names)
    order = np.argsort(times, kind="stable")
    steps = np.unique(np.diff(times[order])).tolist()
    if steps[0] == 0:
        return _Points(layout.values, names)
    points = _Points([layout.values[i] for i in order], [names[i] for i in order])
    if len(steps) > 1:
        return points
    evidence = None if has_dates else infer_column_convention(times)
    convention = resolve_convention(
        evidence, False, has_end_span(times, steps[0]), context.options, context.log
    )
    start = to_datetime(times.min() - steps[0] * (convention == "end"))
    grid = TimeGrid(start, timedelta(milliseconds=steps[0]), has_dates)
    return points._replace(grid=grid, convention=convention)


def _match_points(
    first: OpenTable, expected: _Points, other: OpenTable, points: _Points, context: ReadContext
) -> list[int]:
    """Return the columns of `other` in the order of `first`, by name where the names agree."""
    is_any_length = context.options.preprocessing.resample and not expected.grid
    differences = {
        "number of points": len(expected.columns) != len(points.columns) and not is_any_length,
        "times": expected.grid != points.grid,
        "ids": (first.layout.meter is None) != (other.layout.meter is None),
        "classes": (first.layout.label is None) != (other.layout.label is None),
    }
    if noun := next((noun for noun, differs in differences.items() if differs), None):
        raise InputError(
            f"its {len(expected.columns)} points and the {len(points.columns)} points of "
            f"{other.table.name} differ in their {noun}.",
            path=first.table.name,
        )
    if not expected.names or not points.names or expected.names == points.names:
        return points.columns
    if order := find_name_order(points.names, expected.names):
        return [points.columns[index] for index in order]
    if other is not first:
        context.log.record(
            "Columns with other names than the first file's are matched by position", is_notice=True
        )
    return points.columns
