"""Splitting of the keys of series into their meters and qualifiers."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.data.curves import TextArray
from wavemedoids.exceptions import InputError
from wavemedoids.readers.arrow_arrays import from_numpy, to_text_array
from wavemedoids.readers.cell_types import clean_text
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.inference.series import VALUE_NAME, SeriesTable
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.reading_encoder import KEY_SEPARATOR, SeriesFormat, locate_key
from wavemedoids.readers.readings import FIRST_INDEX, FIRST_POINT, LAST_POINT, N_READINGS, NO_INDEX
from wavemedoids.readers.sources import OpenTable, TableInput
from wavemedoids.utils.types import Array


def tabulate_series(
    keys: dict[SeriesFormat, pa.Array],
    spans: Array,
    get_step: Callable[[], int | None],
    source: TableInput,
    context: ReadContext,
) -> tuple[SeriesTable, Array]:
    """Return the series that occur, in order of appearance, and their global indices."""
    ids, qualifiers = _split_keys(keys)
    if ((ids == "") & (spans[:, N_READINGS] > 0)).any():
        location, _ = locate_key(source, context, "series", _has_empty_id)
        raise location.create_error("the meter's id is empty.")
    order = np.flatnonzero((spans[:, FIRST_INDEX] != NO_INDEX) & (ids != ""))
    order = order[np.argsort(spans[order, FIRST_INDEX])]
    if not len(order):
        raise InputError("no rows of data.")
    format_indices = np.repeat(range(len(keys)), list(map(len, keys.values())))[order]
    default_channel = next(filter(None, (each.default_channel for each in keys)), None)
    channel_column = _get_requested_channel_column(source.first, context.options)
    if default_channel and "channel" in qualifiers:
        channel_column = channel_column or "channel"
    series = SeriesTable(
        meters=ids[order],
        is_named_by_file=~np.array([each.has_meter for each in keys])[format_indices],
        qualifiers={name: column[order] for name, column in qualifiers.items()},
        units=np.array([each.unit for each in keys])[format_indices],
        firsts=spans[order, FIRST_POINT],
        lasts=spans[order, LAST_POINT],
        counts=spans[order, N_READINGS],
        get_step=get_step,
        default_channel=default_channel,
        channel_column=channel_column,
    )
    return series, order


def _split_keys(keys: dict[SeriesFormat, pa.Array]) -> tuple[TextArray, dict[str, TextArray]]:
    """Return the meter of each key, and each qualifier's value, which is empty if it has none."""
    names = [*(name for each in keys for name in each.qualifiers), VALUE_NAME]
    meters, columns = [], {name: list[TextArray]() for name in names}
    for series_format, format_keys in keys.items():
        meter, *values = _split_fields(format_keys, len(series_format.qualifiers) + 1)
        meters.append(meter)
        found = dict(zip(series_format.qualifiers, values, strict=True))
        for name, column in columns.items():
            default = series_format.value_name if name == VALUE_NAME else ""
            column.append(found.get(name, np.full(len(meter), default)))
    return np.concatenate(meters), {name: np.concatenate(each) for name, each in columns.items()}


def _split_fields(keys: pa.Array, n_fields: int) -> list[TextArray]:
    if n_fields == 1:
        return [to_text_array(keys)]
    cells = pc.split_pattern(keys, KEY_SEPARATOR, max_splits=n_fields - 1, reverse=True).flatten()
    indices = np.arange(len(cells)).reshape(-1, n_fields).T
    return [to_text_array(cells.take(from_numpy(each))) for each in indices]


def _has_empty_id(key: str) -> bool:
    return not clean_text(key.partition(KEY_SEPARATOR)[0])


def _get_requested_channel_column(first: OpenTable, options: ReadOptions) -> str | None:
    """Return the name of `channel_column`, unless it is a model's and the input lacks it."""
    requested, qualifiers = options.format.channel_column, first.layout.qualifiers
    if not (requested and qualifiers):
        return None
    name = str(first.table.get_column_name(qualifiers[0]))
    is_stored = "channel_column" in options.stored_keywords
    return None if is_stored and name.lower() != str(requested).lower() else name
