"""The file formats of tables, which a file's suffix selects."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import BinaryIO

from wavemedoids.output.csv_writer import Column, write_csv
from wavemedoids.output.parquet_writer import write_parquet
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.utils.atomic import open_atomic_file
from wavemedoids.utils.validation import check_choice

TABLE_FORMATS = ("csv", "parquet")
PER_CURVE_TABLES = ("labels.csv", "set_aside.csv", "quality.csv")


def get_file_name(name: str, table_format: str) -> str:
    """Return the name of a result file if the per-curve tables have `table_format`."""
    check_choice("format", table_format, TABLE_FORMATS)
    return f"{PurePath(name).stem}.{table_format}" if name in PER_CURVE_TABLES else name


def write_table(
    name: str,
    file: BinaryIO | None,
    header: Sequence[str],
    batches: Iterable[Sequence[Column]],
    communicator: Communicator | None = None,
    n_threads: int | None = None,
) -> None:
    """Write the file `name` with `write_parquet` or `write_csv`, which describe the arguments."""
    if PurePath(name).suffix.lower() == ".parquet":
        write_parquet(file, header, batches, communicator)
    else:
        write_csv(file, header, batches, communicator, n_threads)


def write_table_file(
    path: Path, header: Sequence[str], batches: Iterable[Sequence[Column]]
) -> None:
    """Write batches of columns as CSV or Parquet, by the suffix of `path`."""
    with open_atomic_file(path) as file:
        write_table(path.name, file, header, batches)
