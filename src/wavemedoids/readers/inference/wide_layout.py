"""The roles of the columns of a table with a curve per row."""

import re

from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.inference.columns import ColumnProfiler, remove_columns
from wavemedoids.readers.inference.meter_columns import find_candidate_texts
from wavemedoids.readers.inference.point_columns import infer_first_column_role
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import Table


def is_ucr_table(table: Table) -> bool:
    """Return True if the table has no header, and is named as the UCR archive's files are."""
    return not table.header and bool(re.search(r"_(TRAIN|TEST)", table.stem))


def infer_wide_roles(
    columns: ColumnProfiler, values: list[int], headed_by: str | None, options: FormatOptions
) -> Layout:
    """Return the layout with the points `values`, less those that hold ids or classes."""
    table = columns.table
    first = options.first_column or ("class" if is_ucr_table(table) else None)
    meter = columns.find_requested(options.meter_column, "meter")
    index = list(range(table.n_index_columns))
    if (
        meter is None
        and len(index) > 1
        and not first
        and not any(columns.is_id_column(c) and not columns.has_repeats(c) for c in columns.kinds)
    ):
        values = remove_columns(values, index)
        return Layout(
            "wide", values, 0, qualifiers=index[1:], headed_by=headed_by, holds_readings=False
        )
    if meter is None:
        meter = next(
            (c for c in columns.kinds if columns.is_id_column(c) and (c or not first)), None
        )
    if first is None and table.list_columns:
        first = "value" if values == [0] else "id" if meter is None else None
    elif first is None and meter is None:
        first = infer_first_column_role(columns, is_point=0 in values)
    elif first is None and meter and 0 in values and not index:
        first = "value"

    extras = sorted(set(columns.find_filled()).difference([0], values))
    classes = columns.find_role((column for column in extras if column != meter), "class")
    label = 0 if first == "class" else next(iter(classes), None)
    if first == "id":
        meter = 0
    elif meter is None:
        meter = next((c for c in find_candidate_texts(columns, extras) if c != label), None)
    excluded = {meter, label, *index, *([] if first == "value" else [0])}
    values = remove_columns(values, excluded)
    if first == "value" and 0 not in values:
        values.insert(0, 0)
    if not values or (meter is not None and (meter == label or meter in values)):
        raise InputError(
            t"the columns do not make an id and a curve. See {Option('first_column')}."
        )
    return Layout("wide", values, meter, label, headed_by=headed_by, holds_readings=False)
