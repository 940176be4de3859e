"""The join of a customer table to the curves, by id or by meter."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.pipeline.associations import MetadataSummary, relate_columns
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.readers.customer_table import CustomerColumn, CustomerTable, read_customer_table
from wavemedoids.readers.options import FormatOptions
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class Customers:
    """The `columns` of a customer table other than its ids, and the table row of each id."""

    id_column: str
    rows_by_id: dict[str, int]
    columns: list[CustomerColumn]


def open_customers(
    metadata: Any, source: CurveSource, communicator: Communicator
) -> Customers | None:
    """Read the table that `metadata=` names, if any, and find its column of ids. Collective."""
    if metadata is None:
        return None
    options = FormatOptions(
        **{name: source.options.get(name) for name in ("decimal", "date_order")}
    )
    return communicator.run_on_root(
        lambda: _index_table(read_customer_table(metadata, options), source)
    )


def relate_customers(
    customers: Customers, data: AssignmentData, curves: DistributedCurves
) -> MetadataSummary:
    """Relate the labels to each column of the table. Collective."""
    pairs = _count_pairs(customers, data, curves)
    return relate_columns(customers.id_column, customers.columns, pairs, len(data.sizes))


def _count_pairs(
    customers: Customers, data: AssignmentData, curves: DistributedCurves
) -> tuple[Array, Array, Array]:
    """Return the table row, the label and the number of curves of each such pair. Collective."""
    n_clusters, get_row, local_parts = len(data.sizes), customers.rows_by_id.get, []
    for rows in curves.iter_local_slices():
        ids, meters = data.metadata.get_join_keys(curves.get_global_slice(rows))
        pairs = zip(ids, meters, strict=True)
        table_rows = np.array([get_row(name, get_row(meter, -1)) for name, meter in pairs])
        labels = data.labels[rows]
        cells = (table_rows * n_clusters + labels)[(table_rows >= 0) & (labels >= 0)]
        local_parts.append(np.stack(np.unique_counts(cells)))
    cells, counts = np.hstack(list(chain(*curves.communicator.allgather(local_parts))))
    cells, inverse_indices = np.unique_inverse(cells)
    table_rows, labels = np.divmod(cells, n_clusters)
    return table_rows, labels, np.bincount(inverse_indices, counts).astype(np.int64)


def _iter_keys(source: CurveSource) -> Iterator[set[str]]:
    for rows in iter_slices(0, source.schema.n_curves, ROW_BATCH_SIZE):
        yield set(chain(*source.metadata.get_join_keys(rows)))


def _index_table(table: CustomerTable, source: CurveSource) -> Customers:
    id_column = _find_id_column(table, source)
    columns = table.columns[:-1] if table.has_row_numbers else table.columns
    columns = [column for column in columns if column is not id_column]
    if not columns:
        raise InputError("expected a column of ids and at least one other.", path=table.name)
    rows_by_id: dict[str, int] = {}
    for row, name in enumerate(id_column.cells):
        if not name or (first := rows_by_id.setdefault(name, row)) == row:
            continue
        for column in columns:
            if column.cells[row] != column.cells[first]:
                cells = " and ".join(quote_text(column.cells[each]) for each in (first, row))
                raise InputError(
                    f"the id {quote_text(name)} has two rows, with {cells} in the column "
                    f"{quote_text(column.name)}.",
                    path=table.name,
                )
    return Customers(id_column.name, rows_by_id, columns)


def _find_id_column(table: CustomerTable, source: CurveSource) -> CustomerColumn:
    """Return the column with most of the curves' ids. A tie goes to one named like an id."""
    columns = sorted(table.columns, key=lambda column: not column.is_named_like_id)
    n_curves = source.schema.n_curves
    cell_sets = [set(each.cells) - {""} for each in columns]
    counts = np.zeros(len(columns), np.int64)
    for keys in _iter_keys(source):
        counts += [len(keys & cells) for cells in cell_sets]
    for index, (column, cells) in enumerate(zip(columns, cell_sets, strict=True)):
        # Other numbers can equal some ids by chance.
        min_count = 1 if column.is_named_like_id else min(len(cells), n_curves) / 2
        if table.has_row_numbers and column is table.columns[-1]:
            min_count = max(len(cells), n_curves)
        is_distinct = len(cells) > sum(map(bool, column.cells)) / 2
        if not is_distinct or counts[index] < min_count:
            counts[index] = 0
    if counts.any():
        return columns[counts.argmax()]
    column, (first_id,) = columns[0], source.metadata.get_join_keys(slice(0, 1))[1]
    example = quote_text(next(filter(None, column.cells), ""))
    raise OptionError(
        t"No column of {Option('metadata')} has the ids of the curves, one to a row. The column "
        t"{quote_text(column.name)} has values like {example}, and the input's first id is "
        t"{quote_text(first_id)}."
    )
