"""Opening any input: for batched access with `open_curves`, or in memory with `read_curves`."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wavemedoids.data import Curves, CurveSource
from wavemedoids.data.curves import get_ids
from wavemedoids.data.views import create_change_error, get_file_version
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.storage import ArrayStore, open_node_scratch_file
from wavemedoids.preprocessing.api import preprocess_curves, requires_preprocessing
from wavemedoids.preprocessing.imputation import GapImputer
from wavemedoids.preprocessing.normalization import describe_lengths, normalize_curves
from wavemedoids.readers.arrays import is_numeric, wrap_curves
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.decisions import log_notices
from wavemedoids.readers.files import find_files
from wavemedoids.readers.formats.npy import open_npy
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.point_names import POINT_NAMES, find_name_order, reorder_points
from wavemedoids.readers.stored_options import record_options, resolve_options
from wavemedoids.utils.memory import allocate_output

type Loader = Callable[[ReadContext], Curves]


def read_curves(
    source: Any, *, unequal_lengths: bool = False, n_threads: int | None = None, **options: Any
) -> Curves:
    """Read curves from files or a table, on one regular time grid and with their gaps imputed.

    Every option defaults to None unless stated. A format option that is None is inferred from the
    data; if the data are ambiguous, the error names the option to pass.
    See ``docs/reference/inputs.md``.

    Parameters
    ----------
    source : path-like, list of path-like, DataFrame, Curves, array-like or list of curves
        The input. A path may be a file, a directory, a glob pattern or a zip archive. An array has
        the shape (n_curves, n_points) or (n_curves, n_channels, n_points).
    unequal_lengths : bool, default=False
        Accept a file or an array whose curves differ in length: `values` is then padded with NaN,
        and `lengths` is set. A list of curves is always accepted.
    n_threads : int, optional
        The number of threads that parse text. By default, all usable cores.
    **options
        The keywords under "Other Parameters".

    Returns
    -------
    Curves
        The curves, in memory. One whose gaps cannot be imputed keeps its NaN, and `set_aside`
        gives the reason.

    Other Parameters
    ----------------
    layout : {"wide", "long", "days", "columns", "issda"}, optional
        What a row holds: a curve, a reading, one meter's day, one time of all meters, or an ISSDA
        record.
    header : bool, optional
        Whether a text table has a row of column names.
    first_column : {"id", "class", "value"}, optional
        The role of the first column of a wide table.
    meter_column, time_column, value_column : str, optional
        The column with that role: its case-insensitive name, or its number counted from 1.
    sheet : str, optional
        The sheet of a workbook.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy"}, optional
        Whether 01/02/2024 has the day or the month first.
    channel : str or list of str, optional
        A meter's channel: a name, ``"a+b"``, ``"a-b"``, or ``"a,b"`` for curves with two channels.
    channel_column : str, optional
        The column that names the channel of each reading.
    timestamps : {"start", "end"}, optional
        Which end of its interval a timestamp marks.
    timezone : str, optional
        Convert timestamps to this zone's wall-clock time, for example ``"Europe/London"``.
    input_timezone : str, optional
        The zone of timestamps that have no offset, or "local" to keep all times as written.
    hemisphere : {"north", "south"}, optional
        The hemisphere that names the seasons. By default that of the time zone, or else "north".
    step : str or timedelta, optional
        Sum energy, or average power, to this coarser step, for example ``"1h"``.
    unit : str, optional
        The unit of the readings, such as ``"kWh"``, in place of the input's. No value is scaled.
    quantity : {"energy", "power"}, optional
        Whether `step` sums or averages. By default it follows from the unit.
    grid_start : str, date or datetime, optional
        The time of the first point, for an input without timestamps.
    grid_step : str or timedelta, optional
        The time between its points, for example ``"30min"``.
    channel_axis : {1, -1}, optional
        The axis of the channels in a 3-D array: 1 by default, or -1 for tslearn's order.
    periods : path-like or mapping from id to float, optional
        Fold each irregular curve on its period, into `resample` bins of phase (64 by default) that
        start at the brightness minimum. A file has an id and a period in each row.
    bin : str, timedelta or float, optional
        Average irregular readings in bins of this width. A number counts days.
    start, end : str, date or datetime, optional
        The time window. An `end` with a time of day is exclusive; a date alone includes that day.
    days : {"weekdays", "weekends"}, optional
        Keep only these days. The others are removed from the curves, and are not gaps.
    months : sequence of int, optional
        Keep only these months, such as ``[12, 1, 2]``, in the same way.
    registers : {"diff", "keep"}, optional
        Take the differences of cumulative readings, or keep them unchanged. By default,
        clustering excludes a cumulative register among interval meters.
    per : {"day", "week"}, optional
        Segment each meter's readings into daily or weekly curves.
    resample : int, optional
        Interpolate each curve, up to its last reading, to this many points.
    max_gap : int, optional
        The longest gap that is interpolated, in points. By default 2 hours and at least 2 points,
        or 8 points if there are no timestamps.
    max_missing : float, default=0.25
        Exclude a curve that lacks more than this fraction of its points.
    dtype : {"float32", "float64"}, optional
        By default float32 input stays float32, and all other input becomes float64.

    Raises
    ------
    InputError
        If the input is damaged or ambiguous. The message gives the location and the remedy.
    OptionError
        If an option is invalid, or does not apply to the input.
    TypeError
        If a keyword is unknown.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = wm.read_curves([[1, 2, np.nan, 4], [4, 3, 2, 1]])
    >>> curves.values[0].tolist(), curves.faults["filled"]
    ([1.0, 2.0, 3.0, 4.0], 1)
    """
    read_options = ReadOptions.from_keywords(**options)
    resolved = _resolve_source(source, read_options)
    opened = _build_source(resolved, read_options, {}, ExecutionContext(n_threads=n_threads))
    curves, schema = opened.raw_curves, opened.schema
    accepts_lengths = unequal_lengths or (
        isinstance(resolved, Curves) and resolved.lengths is not None
    )
    if curves.lengths is not None and not accepts_lengths:
        raise InputError(
            t"{describe_lengths(curves)} Pass {Option('resample', schema.n_points)} to interpolate "
            t"them to one length, or {Option('unequal_lengths', True)} to keep them.",
            path=str(source) if isinstance(source, str | os.PathLike) else None,
        )
    values, bits, exclusions = curves.values, None, dict[int, str]()
    is_borrowed = isinstance(resolved, Curves) and values is resolved.values
    if is_borrowed or not isinstance(values, np.ndarray) or values.dtype != schema.dtype:
        values = allocate_output(values.shape, schema.dtype, "the curves")
    for raw_batch in opened.iter_batches(check_finite=False):
        batch = opened.impute_missing(raw_batch)
        batch_values, batch_bits = opened.export_batch(batch)
        if batch is not raw_batch or values is not curves.values:
            values[batch.rows] = batch_values
        if batch_bits is not None:
            bits = (
                np.zeros((len(curves), *batch_bits.shape[1:]), np.uint8) if bits is None else bits
            )
            bits[batch.rows] = batch_bits
        exclusions |= {batch.start + row: reason for row, reason in batch.exclusions.items()}
    counts, ids = opened.get_quality_counts(Communicator()), get_ids(curves)
    return replace(
        curves, values=values, ids=ids, set_aside=exclusions, faults=counts, imputed_bits=bits
    )


def open_curves(
    source: Any,
    options: ReadOptions,
    context: ExecutionContext,
    defaults: dict[str, Any] | None = None,
) -> CurveSource:
    """Open any input of `read_curves` for batched access. Collective.

    Arrays and .npy files are read in place. Other inputs are parsed once, each piece by one rank,
    into a scratch file per node that lives as long as the source. `defaults` are a model's stored
    options: they apply unless the caller passed the keyword, or they need dates that the input
    lacks.
    """
    defaults = defaults or {}
    with context.communicator, context.timer.measure_stage("read"):
        resolved = _resolve_source(source, options.apply_defaults(defaults))
        build = partial(_build_source, resolved, options, defaults)
        if isinstance(resolved, Curves):
            effective_options = resolve_options(options, defaults, resolved)
            is_reordered = find_name_order(resolved.point_names, defaults.get(POINT_NAMES))
            if not (
                is_reordered or requires_preprocessing(resolved, effective_options.preprocessing)
            ):
                return build(ExecutionContext())
        with open_node_scratch_file(context.communicator) as file:
            return build(replace(context, store=ArrayStore(file)))


def _resolve_source(source: Any, options: ReadOptions) -> Curves | Loader:
    """Return curves that can be read in place, or else the function that loads them."""
    if _is_paths(source):
        skipped: list[str] = []
        files = find_files(source if isinstance(source, list | tuple) else [source], skipped)
        if len(files) == 1 and files[0].suffix == ".npy" and files[0].path:
            curves = open_npy(files[0], options.preprocessing)
            if not curves.values.is_fortran:  # Its rows are too scattered to read repeatedly.
                return curves
        return partial(_load_unchanged_files, files, skipped)
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):  # a polars LazyFrame
        source = source.collect()
    if hasattr(source, "to_pandas") and not hasattr(source, "__arrow_c_stream__"):
        source = source.to_pandas()
    if not hasattr(source, "iloc") and not hasattr(source, "__arrow_c_stream__"):
        return wrap_curves(source, options.preprocessing.channel_axis)
    if hasattr(source, "iloc") and not options.format.layout and _is_unlabeled_matrix(source):
        return wrap_curves(Curves(source.to_numpy(), source.index.to_numpy()), None)
    from wavemedoids.readers.loading import load_frame

    return partial(load_frame, source)


def _load_unchanged_files(
    files: list[InputFile], skipped: list[str], context: ReadContext
) -> Curves:
    """Load `files`, and reject one that changed meanwhile, even if that made it invalid."""
    from wavemedoids.readers.loading import load_files  # It is slow to import.

    versions = {file.name: get_file_version(file.name) for file in files}
    try:
        return load_files(files, skipped, context)
    finally:
        for name, version in versions.items():
            if get_file_version(name) != version:
                raise create_change_error(name)


def _build_source(
    parsed: Curves | Loader,
    options: ReadOptions,
    defaults: dict[str, Any],
    context: ExecutionContext,
) -> CurveSource:
    """Load the curves on all ranks, and preprocess them on one rank per node. Collective."""
    is_array = isinstance(parsed, Curves) and not parsed.read_options
    known_decisions = parsed.decisions if isinstance(parsed, Curves) else ()
    with ReadContext(options.apply_defaults(defaults), context) as read_context:
        if not isinstance(parsed, Curves):
            parsed = parsed(read_context)
    has_fixed_channels = len(parsed.values.shape) == 3 and (is_array or not parsed.channels)
    if has_fixed_channels and options.explicit_keywords.get("channel") is not None:
        raise OptionError(
            t"{Option('channel')} selects among the channels of a table of readings, and cannot "
            t"change those of {parsed.description}. Pass one of them, such as array[:, 0]."
        )
    options = resolve_options(options, defaults, parsed)

    def preprocess() -> Curves:
        curves = reorder_points(parsed, defaults.get(POINT_NAMES), context.store)
        curves = normalize_curves(curves, options.preprocessing)
        curves = preprocess_curves(curves, options.preprocessing, context.store)
        return replace(curves, read_options=record_options(parsed, curves, options))

    curves = read_context.load_on_each_node(preprocess)
    if context.communicator.rank == 0:
        log_notices(each for each in curves.decisions if each not in known_decisions)
    return _create_source(curves, options)


def _create_source(curves: Curves, options: ReadOptions) -> CurveSource:
    if curves.values.shape[-1] < 2 and curves.description != Curves.description:
        raise InputError(f"A curve needs at least 2 points; got 1 in {curves.description}.")
    imputer = GapImputer.from_options(options.preprocessing, curves.grid)
    dtype = options.preprocessing.resolve_dtype(curves.values)
    return CurveSource(curves, dtype, imputer.impute_curves, options.to_keywords())


def _is_paths(source: Any) -> bool:
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _is_unlabeled_matrix(frame: Any) -> bool:
    """Return True if a DataFrame has one numeric dtype, and default row and column labels."""
    if any(axis.name or not np.array_equal(axis, np.arange(len(axis))) for axis in frame.axes):
        return False
    return frame.ndim == 2 and len(dtypes := set(frame.dtypes)) == 1 and is_numeric(dtypes.pop())
