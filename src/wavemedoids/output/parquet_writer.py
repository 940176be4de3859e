"""Batched Parquet output, with the columns of the CSV file and text that is never escaped."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO

from wavemedoids.output.csv_writer import Column, convert_to_matrix
from wavemedoids.parallel.communicator import Communicator


def write_parquet(
    file: BinaryIO | None,
    header: Sequence[str],
    batches: Iterable[Sequence[Column]],
    communicator: Communicator | None = None,
) -> None:
    """Write each batch of columns as a row group. NaN becomes null.

    With a `communicator` the call is collective: rank 0 writes the batches of all ranks to `file`
    in rank order. The other ranks pass `file=None`.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    from wavemedoids.pipeline.arrow_columns import convert_column

    with ExitStack() as stack:
        writer = None
        for columns in _gather_batches(batches, communicator or Communicator()):
            vectors = chain(*(convert_to_matrix(column).T for column in columns))
            table = pa.Table.from_arrays(list(map(convert_column, vectors)), list(header))
            if writer is None:
                # Dictionary encoding shrinks labels and text, but not row indices or floats.
                has_few_values = (pa.int32(), pa.string())
                encoded = [field.name for field in table.schema if field.type in has_few_values]
                writer = pq.ParquetWriter(file, table.schema, use_dictionary=encoded)
                stack.enter_context(writer)
            writer.write_table(table.cast(writer.schema))
        if file and writer is None:
            pq.write_table(pa.table([pa.array([], pa.string())] * len(header), list(header)), file)


def _gather_batches(
    batches: Iterable[Sequence[Column]], communicator: Communicator
) -> Iterator[Sequence[Column]]:
    """Yield the non-empty batches of all ranks on rank 0, one at a time. Collective."""
    local_batches = (columns for columns in batches if len(columns[0]))
    if communicator.rank == 0:
        yield from local_batches
    for sender in range(1, communicator.size):
        while True:
            columns = next(local_batches, None) if communicator.rank == sender else None
            messages = communicator.gather(columns)
            if communicator.broadcast(not messages or messages[sender] is None):
                break
            if messages and (columns := messages[sender]):
                yield columns
