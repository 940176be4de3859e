"""Reading the labels of an earlier result directory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids._kernels.csv_lines import parse_numbered_labels
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.output.csv_writer import escape_formula
from wavemedoids.output.directory import read_summary
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.transitions import LabelReader
from wavemedoids.utils.types import Array

LABEL_FILES = ("labels.csv", "labels.parquet")
HEADER_PREFIX = b"id,cluster,"
MAX_HEADER_BYTES = 1024
ARROW_BLOCK_BYTES = 2**22
KERNEL_BLOCK_BYTES, BLOCKS_PER_ROUND = 2**21, 64


def create_label_reader(
    model: ModelData, directory: str | os.PathLike[str] | None
) -> LabelReader | None:
    """Return the reader of the labels in `directory`; by default, of those beside the model."""
    path = model.directory if directory is None else Path(directory).absolute()
    return partial(_iter_labels, path, model, is_required=directory is not None) if path else None


def _iter_labels(
    directory: Path, model: ModelData, n_threads: int | None, *, is_required: bool
) -> Iterator[tuple[Any, Array]]:
    path = _find_label_file(directory, model)
    if path is None and is_required:
        raise OptionError(t"{Option('previous')} must be a result of this model; got {directory}.")
    for ids, labels in _iter_file_labels(path, n_threads) if path else ():
        if ((labels < -1) | (labels >= model.n_clusters)).any():
            raise InputError(f"a cluster is not in -1..{model.n_clusters - 1}.", path=path)
        yield ids, labels


def _find_label_file(directory: Path, model: ModelData) -> Path | None:
    """Return the file of labels, if the summary in `directory` has the model's medoids."""
    with suppress(OSError, KeyError, TypeError):
        summary = read_summary(directory)
        if [cluster["medoid_id"] for cluster in summary["groups"]] == model.medoid_ids:
            paths = (directory / name for name in LABEL_FILES if name in summary["files"])
            return next(filter(Path.is_file, paths), None)
    return None


def _iter_file_labels(path: Path, n_threads: int | None) -> Iterator[tuple[Any, Array]]:
    """Yield the rows whose ids are consecutive integers by the kernel, and the rest by Arrow."""
    n_read = 0
    for batch in _iter_numbered_blocks(path, n_threads):
        if batch is None:
            yield from _iter_arrow_batches(path, n_read)
            return
        yield batch
        n_read += len(batch[0])


def _iter_numbered_blocks(
    path: Path, n_threads: int | None
) -> Iterator[tuple[range, Array] | None]:
    """Yield `parse_numbered_labels` of each block of lines, parsed on threads; None on failure."""

    def parse_block(offsets: tuple[int, ...], index: int) -> tuple[range, Array] | None:
        with path.open("rb") as file:
            file.seek(offsets[index] + KERNEL_BLOCK_BYTES)
            stop = file.tell() + len(file.readline())
            file.seek(offsets[index])
            start = file.tell() + len(file.readline())  # The previous block has this line.
            return parse_numbered_labels(file.read(stop - start))

    try:
        with path.open("rb") as file:
            header = file.readline(MAX_HEADER_BYTES)
        if not header.startswith(HEADER_PREFIX) or len(header.splitlines()) > 1:  # CR line ends
            yield None
        all_offsets = range(0, path.stat().st_size, KERNEL_BLOCK_BYTES)
        for offsets in batched(all_offsets, BLOCKS_PER_ROUND, strict=False):
            yield from run_tasks(partial(parse_block, offsets), len(offsets), n_threads)
    except OSError:
        yield None  # Arrow reports the cause.


def _iter_arrow_batches(path: Path, n_skipped_lines: int) -> Iterator[tuple[Any, Array]]:
    import pyarrow as pa
    from pyarrow import csv

    types = {"id": pa.string(), "cluster": pa.int32()}
    try:
        if path.suffix == ".parquet":
            from pyarrow import parquet

            with parquet.ParquetFile(path) as file:
                for batch in file.iter_batches(columns=list(types)):
                    yield batch["id"], _convert_labels(batch["cluster"], path)
            return
        with csv.open_csv(
            path,
            csv.ReadOptions(block_size=ARROW_BLOCK_BYTES, skip_rows_after_names=n_skipped_lines),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ) as reader:
            for batch in reader:
                yield _unescape_ids(batch["id"]), _convert_labels(batch["cluster"], path)
    except (pa.ArrowException, KeyError, OSError) as error:
        message = f"cannot read the columns id and cluster ({error}). Pass model.json alone."
        raise InputError(message, path=path) from None


def _convert_labels(labels: Any, path: Path) -> Array:
    if labels.null_count:
        raise InputError("a row has no cluster.", path=path)
    return np.from_dlpack(labels)


def _unescape_ids(ids: Any) -> Any:
    """Invert `escape_formula`."""
    import pyarrow.compute as pc

    if not pc.any(pc.starts_with(ids, "'")).as_py():
        return ids
    texts = [text[1:] if escape_formula(text[1:]) == text else text for text in ids.to_pylist()]
    return np.array(texts, object)
