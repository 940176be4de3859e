"""The interface between the file formats and the layouts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids._kernels import pivot as kernel
from wavemedoids.data.curves import Decision
from wavemedoids.exceptions import InputError, Message, OptionError
from wavemedoids.readers.arrow_arrays import to_clean_strings, to_numpy
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.dictionaries import encode_text
from wavemedoids.readers.input_file import InputFile
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

SAMPLE_ROWS = 128  # enough to see a day of quarter-hours end
MAX_NAME_BYTES = 256
MAX_JOINED_BYTES = 8 << 20  # of the files in one batch, after decompression


class Location(NamedTuple):
    """A file, with a line of text or the row of a table that has no lines."""

    path: str
    line: int | None = None
    row: int | None = None

    def __str__(self) -> str:
        if self.row is not None:
            return f"{self.path}, row {self.row}"
        return self.path if self.line is None else f"{self.path}, line {self.line}"

    def create_error(self, message: Message, column: str | int | None = None) -> InputError:
        """Return an error at this location."""
        if self.row is not None:
            message = t"in row {self.row}, {message}"
        return InputError(message, path=self.path, line=self.line, column=column)


type RowLocator = Callable[[int], Location]


@dataclass(frozen=True, eq=False)
class TableBatch:
    """Some rows of a table. `numbers` is a matrix of floats, or a list of its columns."""

    keys: list[pa.Array]
    numbers: Array | list[Array]
    locate_row: RowLocator
    stems: pa.Array | None = None  # of each row's file, if the rows come from several

    def stack_numbers(self, out: Array | None = None) -> Array:
        """Return the numbers as a C-contiguous matrix, in `out` if given. Reject infinity."""
        numbers = self.numbers
        if isinstance(numbers, list) and len(numbers) > 1:
            dtype = np.result_type(*{column.dtype for column in numbers})
            shape = len(numbers[0]), len(numbers)
            matrix = out if out is not None and out.dtype == dtype else np.empty(shape, dtype)
            columns = [column.astype(dtype, copy=False) for column in numbers]
            has_infinity = kernel.stack_columns(columns, matrix)
        else:
            matrix = np.ascontiguousarray(
                numbers[0][:, None] if isinstance(numbers, list) else numbers
            )
            has_infinity = bool(np.isinf(matrix).any())
        if has_infinity:
            row = int(np.isinf(matrix).any(axis=1).argmax())
            raise self.locate_row(row).create_error("a value is infinite.")
        if out is not None and matrix is not out:
            with np.errstate(over="ignore"):
                out[...] = matrix
        return matrix if out is None else out

    def check_key_lengths(self, keys: pa.Array, codes: Array | None = None) -> None:
        """Reject an overlong id, class or timestamp. `codes` maps rows to `keys`."""
        is_long = to_numpy(pc.binary_length(keys)) > MAX_NAME_BYTES
        if is_long.any():
            index = int(is_long.argmax())
            row = index if codes is None else int(np.argmax(codes == index))
            message = f"{quote_text(keys[index].as_py())} is over {MAX_NAME_BYTES} bytes long."
            raise self.locate_row(row).create_error(message)


@dataclass(frozen=True)
class ColumnRequest:
    """The columns to read, by index, and which pieces of the table this rank reads."""

    keys: Sequence[int]
    numbers: Sequence[int]
    has_repeated_keys: bool = False  # whether dictionary encoding pays
    timestamp: int | None = None  # the key column that may be parsed as timestamps
    unit: str | None = None  # to which numbers that are written with a unit are converted
    is_local_piece: Callable[[int], bool] = lambda piece_index: True
    n_threads: int = 1
    log: DecisionLog = field(default_factory=DecisionLog)


class ParseTask(NamedTuple):
    """Reads one batch of the piece `piece_index`, on any thread. Typed tables know its `rows`."""

    piece_index: int
    read: Callable[[], TableBatch]
    fraction: float = 0  # of the table, if known
    rows: slice | None = None


class JoinedFiles(NamedTuple):
    """Files that are read as one batch. If `read` fails, each must be read by itself."""

    n_files: int
    read: Callable[[], TableBatch]


class Table(ABC):
    """A table whose first rows can be inspected, and whose pieces can be read in parallel."""

    name: str  # the path
    stem: str  # names the meter where no column does
    format_name: str
    header: list[str] | None
    width: int
    n_rows: int | None = None  # if known before parsing
    n_index_columns = 0  # the first columns, which are known to name the rows
    integer_names: frozenset[int] = frozenset()  # the columns whose labels are integers
    list_columns: Sequence[int] = ()  # whose cells are lists of numbers
    preamble: Sequence[str] = ()  # the cells above the header
    subheader: Sequence[str] = ()  # the text between each column's name and its data
    decisions: Sequence[Decision] = ()
    default_channel: str | None = None
    decimal: str | None = None  # the decimal mark, if it is stated or the first rows show it

    @abstractmethod
    def get_sample(self, column: int) -> list[str]:
        """Return a column's first cells, as stripped text."""

    @abstractmethod
    def iter_tasks(self, request: ColumnRequest) -> Iterator[ParseTask]:
        """Yield the tasks of this rank's pieces, in order. Pieces do not depend on the ranks."""

    def join_files(self, files: Sequence[InputFile], request: ColumnRequest) -> JoinedFiles | None:
        """Join this table's file, the first of `files`, with those after it that are alike."""
        return None

    def estimate_row_count(self) -> int:
        """Return a likely upper bound on the rows of text, or 0 if there is none."""
        return 0

    def read_text_columns(self) -> list[list[str]]:
        """Return every column in memory, as cleaned text. Equal cells of a batch share a string."""
        columns: list[list[str]] = [[] for _ in range(self.width)]
        with add_error_context(self.name):
            for task in self.iter_tasks(ColumnRequest(range(self.width), ())):
                for column, cells in zip(columns, task.read().keys, strict=True):
                    codes, keys = encode_text(cells)
                    column += np.array(to_clean_strings(keys), object)[codes].tolist()
        return columns

    def get_column_type(self, column: int) -> pa.DataType:
        """Return the type of a column's values."""
        return pa.string()

    def get_column_name(self, column: int) -> str | int:
        """Return a column's name, or its number counted from 1."""
        return (self.header and self.header[column]) or column + (column not in self.integer_names)


@contextmanager
def add_error_context(path: str) -> Iterator[None]:
    """Add `path` to the errors raised in the block that have none. Arrow's mean damaged data."""
    try:
        yield
    except OptionError as error:
        if hasattr(error, "raised_on_all_ranks") or str(error).startswith(path):
            raise
        raise OptionError(t"{path}: {error}") from None
    except InputError as error:
        if hasattr(error, "raised_on_all_ranks") or error.path is not None:
            raise
        raise InputError(t"{error}", path=path) from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OverflowError, UnicodeError) as error:
        raise InputError(f"damaged, or of an unsupported type ({error}).", path=path) from None
