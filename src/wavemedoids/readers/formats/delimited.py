"""Delimited text as a table: its dialect, its pieces, and the files that continue it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from wavemedoids.data.curves import Decision
from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.arrow_arrays import repeat_strings
from wavemedoids.readers.cell_types import (
    PADDING,
    clean_text,
    infer_decimal_mark,
)
from wavemedoids.readers.formats.piece_parser import PieceParser, TextTable, collapse_blanks
from wavemedoids.readers.header_words import infer_header_zone
from wavemedoids.readers.inference.dialect import (
    SEPARATORS,
    Row,
    get_edge_columns,
    infer_separator,
    split_head,
    split_rows,
)
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import (
    MAX_JOINED_BYTES,
    SAMPLE_ROWS,
    ColumnRequest,
    JoinedFiles,
    Location,
    ParseTask,
    TableBatch,
)
from wavemedoids.readers.text_pieces import (
    count_newlines,
    has_lone_returns,
    iter_pieces,
    read_head,
)
from wavemedoids.utils.formatting import format_count

PIECE_BYTES = 4 << 20
ROW_COUNT_MARGIN = 1.1


class DelimitedTable(TextTable):
    """A text file of rows and columns."""

    def __init__(self, file: InputFile, options: FormatOptions, separator: str = "") -> None:
        self.file, self.name, self.stem = file, file.name, file.stem
        first_line, lines = read_head(file, SAMPLE_ROWS)
        if not any(line.strip(PADDING + '",;|') for line in lines):
            raise InputError("the file is empty.", path=self.name)
        self.separator = separator or infer_separator(lines)
        head = split_head(self._split_head_rows(lines, first_line), options.header)
        if not head.rows:
            raise InputError("no rows of data.", path=self.name)
        self.header = head.header and [clean_text(name) for name in head.header]
        widths = Counter(len(row.cells) for row in (() if self.header else head.rows))
        self.width = len(self.header) if self.header else widths.most_common(1)[0][0]
        self.preamble = [clean_text(c) for row in head.preamble for c in row.cells if c.strip()]
        self.subheader = [
            " ".join(c) for c in zip(*(r.cells for r in head.subheader), strict=False)
        ]
        self._rows, self.is_decimal_stated = head.rows, options.decimal is not None
        self._n_preamble_lines = head.preamble[-1].line if head.preamble else 0
        data_lines = lines[head.rows[0].line - first_line :]
        self._mean_line_length = 1 + sum(map(len, data_lines)) / len(data_lines)
        self._samples: dict[int, list[str]] = {}
        self.check_width(head.rows[0])

        cells = chain.from_iterable(map(self.get_sample, get_edge_columns(self.width)))
        has_dotted_dates = any(re.match(r"\d\d?\.\d\d?\.\d{4}", c) for c in head.rows[0].cells[:9])
        is_comma_locale = self.separator == ";" or (has_dotted_dates and self.separator != ",")
        self.locale_separator = ";" if is_comma_locale else self.separator
        self.decimal = options.decimal
        with suppress(InputError):  # The rest of the file may settle it.
            self.decimal = self.decimal or infer_decimal_mark(cells, self.locale_separator)
        self.format_name = SEPARATORS[self.separator]
        self.format_name += ", decimal commas" if self.decimal == "," else ""
        self.format_name += "" if self.header else ", no header"
        self.decisions = list(self._describe_dialect(len(head.preamble) + len(head.subheader)))

    def get_sample(self, column: int) -> list[str]:
        """Return a column's first cells."""
        if column not in self._samples:
            self._samples[column] = [
                cells[column].strip(PADDING) for _, cells in self._rows if column < len(cells)
            ]
        return self._samples[column]

    def iter_tasks(self, request: ColumnRequest) -> Iterator[ParseTask]:
        """Yield a task per piece of the file."""
        parser = PieceParser(self, request)
        for index, piece in enumerate(iter_pieces(self.file, self._rows[0].line, PIECE_BYTES)):
            if request.is_local_piece(index):
                yield ParseTask(index, partial(parser.parse_piece, piece), piece.fraction)

    def estimate_row_count(self) -> int:
        """Extrapolate from the length of the first lines, if the file is large and uncompressed."""
        if not self.file.path or self.file.n_bytes <= PIECE_BYTES:
            return 0
        return math.ceil(ROW_COUNT_MARGIN * self.file.n_bytes / self._mean_line_length)

    def join_files(self, files: Sequence[InputFile], request: ColumnRequest) -> JoinedFiles | None:
        """Join the first `files` that have the same lines above their data as this one."""
        n_head_lines, heads, bodies, n_bytes = self._rows[0].line - 1, set(), [], 0
        # A preamble may name its meter and its period, but must state the same zone.
        n_variable = 0 if infer_header_zone(" ".join(self.preamble)) else self._n_preamble_lines
        for file in files:
            data = file.read_bytes(MAX_JOINED_BYTES - n_bytes) or b""
            *head, body = data.split(b"\n", n_head_lines)
            head[:n_variable] = [line.translate(None, b"0123456789") for line in head[:n_variable]]
            heads.add(tuple(head))
            if len(heads) > 1 or len(head) < n_head_lines or not (body := body.rstrip(b"\r\n")):
                break
            bodies.append(collapse_blanks(body) if self.separator == " " else body)
            n_bytes += len(data)
        stems = [file.stem for file in files[: len(bodies)]]
        parse = partial(self._parse_joined, PieceParser(self, request), bodies, stems)
        return JoinedFiles(len(bodies), parse) if len(bodies) > 1 else None

    def _parse_joined(
        self, parser: PieceParser, bodies: list[bytes], stems: list[str]
    ) -> TableBatch:
        data = b"\n".join([*bodies, b""])
        row_counts = [count_newlines(body) + 1 for body in bodies]
        columns = None if has_lone_returns(data) else parser.parse_plain_text(data)
        if not columns or len(columns[0][0]) != sum(row_counts):
            raise InputError("the joined files have lines that are not plain rows of data.")
        return TableBatch(
            *columns, lambda _: Location(self.name), repeat_strings(stems, row_counts)
        )

    def _describe_dialect(self, n_skipped_rows: int) -> Iterator[Decision]:
        text = "The table has a header" if self.header else "The table has no header"
        if n_skipped_rows:
            text += f"; left out {format_count(n_skipped_rows, 'row')} above the data"
        yield Decision(text, Option("header", not self.header))
        if self.decimal and not self.is_decimal_stated:
            mark, other = ("point", ",") if self.decimal == "." else ("comma", ".")
            yield Decision(f"The decimal mark is a {mark}", Option("decimal", other))

    def _split_head_rows(self, lines: list[str], first_line: int) -> list[Row]:
        rows: list[Row] = []
        try:
            rows.extend(split_rows("\n".join(lines), self.separator, first_line, self.name))
        except InputError:  # The head may end inside a quoted cell. Parsing finds a real fault.
            if len(rows) < 3:
                raise
        return rows
