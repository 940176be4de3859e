"""Dispatch of files and in-memory tables to the reader that their format and layout require."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from wavemedoids.data import Curves
from wavemedoids.data.curves import Decision
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.preprocessing.cumulative import check_not_cumulative
from wavemedoids.preprocessing.resampling import check_uniform_step
from wavemedoids.readers.concatenation import read_curve_files
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.formats.registry import is_table_file, open_table
from wavemedoids.readers.formats.typed import open_arrow_stream
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.long import read_readings
from wavemedoids.readers.sentinels import remove_sentinels
from wavemedoids.readers.sources import TableInput, TableSource, format_input_names
from wavemedoids.readers.table import Table, add_error_context
from wavemedoids.readers.wide import read_rows
from wavemedoids.utils.text_arrays import find_first_duplicate
from wavemedoids.utils.types import Array

MIN_DIVISIBLE_BYTES = 4 << 20  # A smaller file is opened and parsed by one rank.


def load_files(files: Sequence[InputFile], skipped: Sequence[str], context: ReadContext) -> Curves:
    """Read files of one kind as one input, and name the `skipped` ones. Collective."""
    tables = [file for file in files if is_table_file(file)]
    if len(tables) == len(files):
        curves = _load_tables(
            [_create_table_source(file, len(files), context) for file in files], context
        )
    elif tables:
        other = next(file for file in files if not is_table_file(file))
        raise InputError(f"{other.name} and {tables[0].name} cannot be one input.")
    else:
        curves = context.load_on_each_node(partial(_load_curve_files, files, context))
    if not skipped:
        return curves
    text = f"Skipped as no data files: {', '.join(map(repr, skipped))}"
    is_notice = not all(name.startswith((".", "_")) for name in skipped)
    return replace(curves, decisions=(Decision(text, None, is_notice), *curves.decisions))


def load_frame(frame: Any, context: ReadContext) -> Curves:
    """Read a pandas DataFrame or Series, or any object with `__arrow_c_stream__`. Collective."""
    table: Table
    if hasattr(frame, "iloc"):
        from wavemedoids.readers.formats.dataframe import FrameTable  # pandas is slow to import.

        with add_error_context(FrameTable.name):
            table = FrameTable(frame, context.options.format)
    else:
        table = open_arrow_stream(frame, context.options.format)
    return _load_tables([TableSource(table.name, lambda: table)], context, keeps_id_type=True)


def _create_table_source(file: InputFile, n_files: int, context: ReadContext) -> TableSource:
    # Every rank that shares a compressed file must decompress all of it.
    has_idle_ranks = n_files < context.communicator.size
    is_divisible = file.n_bytes >= MIN_DIVISIBLE_BYTES if file.path else has_idle_ranks
    return TableSource(
        file.name, partial(open_table, file, context.options.format), is_divisible, file
    )


def _load_curve_files(files: Sequence[InputFile], context: ReadContext) -> Curves:
    curves = read_curve_files(files, context.options.preprocessing, context.store)
    if curves.ids is not None and (repeated := find_first_duplicate(curves.ids)) is not None:
        path = format_input_names([file.name for file in files])
        raise InputError(f"the id {repeated!r} is repeated.", path=path)
    names = format_input_names([os.path.basename(file.name) for file in files])
    return replace(curves, description=f"{names}: a curve per row")


def _load_tables(
    sources: Sequence[TableSource], context: ReadContext, keeps_id_type: bool = False
) -> Curves:
    options, log = context.options, context.log
    with (
        add_error_context(format_input_names([each.name for each in sources])),
        log.collect_questions(),
    ):
        source = TableInput(sources, context)
        if source.first.layout.holds_readings:
            curves = read_readings(source, context)
        elif options.format.channel and "channel" not in options.stored_keywords:
            raise OptionError(t"{Option('channel')} needs a column of ids and one of channels.")
        else:
            curves = read_rows(source, context)
        if not options.preprocessing.is_irregular:
            curves = remove_sentinels(curves, context)
        if curves.grid and curves.grid.has_dates and not options.preprocessing.is_irregular:
            for question in context.communicator.run_on_root(
                partial(_find_questions, curves, context)
            ):
                log.ask(question)
    if keeps_id_type:
        curves = replace(curves, ids=_restore_id_type(curves, *source.first))
    description = source.description + (", end timestamps" if curves.timestamps == "end" else "")
    return replace(curves, description=description, decisions=log.decisions + curves.decisions)


def _restore_id_type(curves: Curves, table: Table, layout: Layout) -> Array:
    """Return the ids as numbers if the frame has numbers, so that they join with it."""
    if curves.ids is None:
        return np.arange(len(curves))
    if layout.kind == "columns":
        is_integer = table.integer_names.issuperset(layout.values)
        return curves.ids.astype(np.int64) if is_integer else curves.ids
    if layout.meter is None or (layout.qualifiers and not layout.holds_readings):
        return curves.ids
    id_type = table.get_column_type(layout.meter)
    is_number = pa.types.is_integer(id_type) or pa.types.is_floating(id_type)
    return curves.ids.astype(id_type.to_pandas_dtype()) if is_number else curves.ids


def _find_questions(curves: Curves, context: ReadContext) -> list[InputError]:
    """Return the options that dated curves lack: for registers, and for mixed steps."""
    options, checks = context.options, []
    if not options.preprocessing.registers and not options.is_covariate_table:
        checks.append(partial(check_not_cumulative, curves))
    if curves.grid and not options.preprocessing.step:
        checks.append(partial(check_uniform_step, curves, curves.grid))

    def run_check(index: int) -> InputError | None:
        try:
            return checks[index]()
        except InputError as error:
            return error

    return list(filter(None, run_tasks(run_check, len(checks), context.n_threads)))
