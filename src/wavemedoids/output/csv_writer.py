"""Batched CSV output, escaped so that spreadsheets never evaluate an id or label as a formula."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import batched
from typing import IO, Any, BinaryIO

import numpy as np

from wavemedoids._kernels.csv_lines import encode_plain_text, format_csv_lines
from wavemedoids.output.rank_parts import append_rank_parts
from wavemedoids.parallel.buffers import enable_buffer_reuse
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.storage import translate_scratch_errors
from wavemedoids.parallel.threads import get_thread_count, run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

# Text, integers or floats, with one value per row. A 2-D array is several columns.
type Column = Array | Sequence[Any]

CELL_BATCH_SIZE = 2**17
BATCHES_PER_THREAD, MAX_BATCHES_PER_ROUND = 8, 64  # formatted while the previous round is written

_FORMULA_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # Spreadsheets accept the full-width forms too.
_FORMULA = re.compile(rf"['\s]*[{_FORMULA_SIGNS}]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_NEEDS_ESCAPING = re.compile(rf'[",;\t\r\n]|\0[\'\s]*[{_FORMULA_SIGNS}]')  # in NUL-prefixed cells


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`. "007" and "-5" are unchanged."""
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def convert_to_matrix(column: Column) -> Array:
    """Return `column` with two axes. A sequence that is not an array is text."""
    array = column if isinstance(column, np.ndarray) else np.array(column, object)
    return array[:, None] if array.ndim == 1 else array


def format_csv_rows(columns: Sequence[Column]) -> bytes:
    """Return the UTF-8 lines of a table. Floats round-trip exactly, and NaN is an empty cell."""
    return _format_lines(columns).tobytes()


def write_csv(
    file: BinaryIO | None,
    header: Sequence[str],
    batches: Iterable[Sequence[Column]],
    communicator: Communicator | None = None,
    n_threads: int | None = None,
) -> None:
    """Write `header`, then each batch of columns.

    With a `communicator` the call is collective: `file` gets the batches of all ranks in rank
    order. The ranks other than 0 pass `file=None`.
    """
    communicator = communicator or Communicator()
    with nullcontext(file) if file else tempfile.TemporaryFile() as output:
        if communicator.rank == 0:
            output.write(format_csv_rows([[name] for name in header]))
        with nullcontext() if file else translate_scratch_errors():
            _write_batches(output, _split_batches(batches), get_thread_count(n_threads))
            output.flush()
        if communicator.size > 1:
            append_rank_parts(output, communicator)


def _split_batches(batches: Iterable[Sequence[Column]]) -> Iterator[Sequence[Column]]:
    """Yield batches of at most `CELL_BATCH_SIZE` cells, or of one row."""
    for columns in batches:
        n_columns = max(1, sum(np.size(column[:1]) for column in columns))
        for rows in iter_slices(0, len(columns[0]), max(1, CELL_BATCH_SIZE // n_columns)):
            yield [column[rows] for column in columns]


def _write_batches(file: IO[bytes], batches: Iterable[Sequence[Column]], n_threads: int) -> None:
    """Format rounds of batches on threads, one of which first writes the previous round."""
    enable_buffer_reuse()
    texts: list[Any] = []
    round_size = min(BATCHES_PER_THREAD * n_threads, MAX_BATCHES_PER_ROUND)
    for round_batches in batched(batches, round_size, strict=False):
        tasks: list[Callable[[], Any]] = [partial(file.writelines, texts)] if texts else []
        tasks += [partial(_format_lines, columns) for columns in round_batches]
        texts = run_tasks(partial(_run_task, tasks), len(tasks), n_threads)[-len(round_batches) :]
    file.writelines(texts)


def _run_task(tasks: list[Callable[[], Any]], index: int) -> Any:
    return tasks[index]()


def _format_lines(columns: Sequence[Column]) -> Array:
    (n_rows,) = {len(column) for column in columns}
    prepared: list[tuple[Array, Array] | Array] = []
    for column in columns:
        matrix = convert_to_matrix(column)
        if matrix.dtype.kind == "i":
            dtype = np.promote_types(matrix.dtype, np.int32)
            prepared.append(np.require(matrix, dtype, ["C_CONTIGUOUS", "ALIGNED"]))
        elif matrix.dtype.kind == "f":
            prepared.append(convert_to_float(matrix))
        elif matrix.dtype.kind == "b":
            prepared.append(np.ascontiguousarray(matrix))
        else:
            prepared += map(_encode_text_cells, matrix.T)
    return format_csv_lines(prepared, n_rows)


def _encode_text_cells(values: Array) -> tuple[Array, Array]:
    """Return the escaped UTF-8 text of all cells, and the offsets of the cells and of the end."""
    if plain_text := encode_plain_text(values):
        return plain_text
    cells = list(map(str, values.tolist()))
    if _NEEDS_ESCAPING.search("\0" + "\0".join(cells)):
        cells = [
            '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
            for cell in map(escape_formula, cells)
        ]
    encoded = [cell.encode("utf-8", "replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return np.frombuffer(b"".join(encoded), np.uint8), offsets
