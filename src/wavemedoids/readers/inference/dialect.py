"""The separator of a text table, its header, and the line on which its data start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from wavemedoids.data.units import parse_unit
from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import (
    PADDING,
    get_cell_kind,
    get_majority_kind,
    is_integer,
)
from wavemedoids.readers.header_words import (
    is_summary_name,
    matches_role,
    split_words,
)

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
EDGE_COLUMNS = 12  # on each side of a table, whose cells are inspected
MAX_INSPECTED_CELLS = 200  # of one row
MAX_INSPECTED_CHARACTERS = 400  # of one line
N_SEPARATOR_LINES = 5
N_PROFILE_ROWS = 20
MIN_SENTENCE_WORDS = 5


class Row(NamedTuple):
    """The cells that start on a line."""

    line: int
    cells: list[str]


class TableHead(NamedTuple):
    """The first rows of a table, by role. `subheader` has the rows of units below the header."""

    preamble: list[Row]
    header: list[str] | None
    subheader: list[Row]
    rows: list[Row]


def get_edge_columns(width: int) -> list[int]:
    """Return the outer columns. Those in the middle of a wide table usually hold numbers."""
    return sorted({*range(min(EDGE_COLUMNS, width)), *range(max(0, width - EDGE_COLUMNS), width)})


def split_rows(text: str, separator: str, first_line: int, path: str) -> Iterator[Row]:
    """Yield the rows that are not empty. Cells keep their padding."""
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip(PADDING) for cell in cells):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        message = f"a quote is unmatched, or a cell is too long ({error})."
        raise InputError(message, path=path, line=line) from None


def infer_separator(lines: Sequence[str]) -> str:
    """Return the separator that leaves the least text unexplained as numbers or times."""
    lines = [line for line in lines if line.strip(PADDING + ",;|")]
    lines = [x[:MAX_INSPECTED_CHARACTERS] for x in lines[len(lines) // 2 :][:N_SEPARATOR_LINES]]

    def compute_penalty(separator: str) -> tuple[bool, int]:
        rows = [next(csv.reader([x], delimiter=separator, skipinitialspace=True)) for x in lines]
        cells = (cell.strip() for row in rows for cell in row)
        text = "".join(c for c in cells if get_cell_kind(c) == "text" or c.count(",") > 1)
        return 2 * sum(len(row) > 1 for row in rows) < len(rows), len("".join(text.split()))

    present = [separator for separator in SEPARATORS if separator in "".join(lines)]
    if any(all(separator in line for line in lines) for separator in ";|"):
        present = [separator for separator in present if separator != " "]
    return min(present or ["\t"], key=compute_penalty)


def split_head(rows: list[Row], has_header: bool | None) -> TableHead:
    """Divide the first rows into preamble, header, rows of units and data."""
    profile = RowProfile(rows[len(rows) // 2 :])
    if not profile.typed_kinds:  # Only text: the fullest row is the header.
        index = max(range(len(rows)), key=lambda i: profile.count_names(rows[i].cells))
        if has_header is False:
            return TableHead([], None, [], rows)
        return TableHead(rows[:index], rows[index].cells, [], rows[index + 1 :])
    first = next((i for i, r in enumerate(rows) if is_data_row(r.cells, profile)), len(rows) // 2)
    header = None if has_header is False else find_header_row(rows, first, profile, has_header)
    if header is None:
        while first and not is_title_row(rows[first - 1].cells, profile):
            first -= 1
        return TableHead(rows[:first], None, [], rows[first:])
    start = header + 1
    while start < first and is_subheader_row(rows[start].cells, profile):
        start += 1
    names = align_header(rows[header].cells, profile)
    return TableHead(rows[:header], names, rows[header + 1 : start], rows[start:])


class RowProfile:
    """The width and column kinds of rows that are surely data."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        self.rows = [row.cells for row in rows if len(row.cells) == self.width][:N_PROFILE_ROWS]
        self.kinds = {
            column: get_majority_kind(row[column].strip(PADDING) for row in self.rows)
            for column in get_edge_columns(self.width)
        }
        self.typed_kinds = {c: k for c, k in self.kinds.items() if k not in ("text", "missing")}

    def count_matches(self, cells: list[str]) -> tuple[int, int]:
        """Count the cells that are of their typed column's kind, and those of another kind."""
        kinds = {
            c: get_cell_kind(cells[c].strip(PADDING)) for c in self.typed_kinds if c < len(cells)
        }
        n_matches = sum(kind == self.typed_kinds[column] for column, kind in kinds.items())
        return n_matches, sum(kind != "missing" for kind in kinds.values()) - n_matches

    def lacks_timestamp(self, cells: list[str]) -> bool:
        """Return True if there are timestamp columns, and none has a date in `cells`."""
        columns = [c for c, kind in self.kinds.items() if kind == "timestamp" and c < len(cells)]
        return bool(columns) and not any(re.search(r"\d\D+\d|\d{6}", cells[c]) for c in columns)

    def count_names(self, cells: list[str]) -> tuple[bool, int]:
        """Return whether `cells` have the table's width, and their number of distinct names."""
        return len(align_header(cells, self)) == self.width, len(set(cells) - {""})


def find_header_row(
    rows: list[Row], first_data_row: int, profile: RowProfile, has_header: bool | None
) -> int | None:
    """Return the index of the header: the nearest row above the data that names every column."""

    def compute_rank(index: int) -> tuple[bool, ...]:
        cells = rows[index].cells
        names = align_header(cells, profile)
        has_width = len(names) == profile.width
        used = [
            names[c] for c, kind in profile.kinds.items() if has_width and c and kind != "missing"
        ]
        n_matches, n_mismatches = profile.count_matches(cells)
        is_complete = len(set(used) - {""}) == len(used)
        # A row of data whose date is empty also lacks a timestamp.
        return has_width, not is_unit_row(cells), n_mismatches > 0 or not n_matches, is_complete

    candidates = [i for i in range(first_data_row) if is_name_row(rows[i].cells, profile)]
    best = max(reversed(candidates), key=compute_rank, default=None)
    if best is not None and compute_rank(best)[0]:
        return best
    if has_header or is_numeric_header(rows[first_data_row].cells, profile):
        return first_data_row
    # A title is a comment or is set off by an empty line. Otherwise the rows are ragged.
    if best is None or rows[best].cells[0].startswith("#"):
        return None
    return None if rows[best + 1].line > rows[best].line + 1 else best


def is_data_row(cells: list[str], profile: RowProfile) -> bool:
    """Return True if `cells` have the width and the kinds of the data."""
    n_matches, n_mismatches = profile.count_matches(cells)
    is_full = len(cells) - cells.count("") > 2 or 2 * n_matches > len(profile.typed_kinds)
    return (
        len(cells) == profile.width
        and n_matches > n_mismatches
        and is_full
        and not profile.lacks_timestamp(cells)
        and not cells[0].rstrip().endswith(":")
    )


def is_name_row(cells: list[str], profile: RowProfile) -> bool:
    """Return True if `cells` may be column names: enough of them, and unlike the data."""
    n_matches, n_mismatches = profile.count_matches(cells)
    n_filled = len(cells) - cells.count("")
    is_full = n_filled >= min(3, max(2, profile.width - 1)) or n_filled == profile.width
    is_padded = len(cells) == profile.width and n_mismatches == len(profile.typed_kinds) > 1
    is_full = is_full or is_padded or (not cells[0] and len(cells) == 2)
    return is_full and (n_mismatches > n_matches or profile.lacks_timestamp(cells))


def is_unit_row(cells: list[str]) -> bool:
    """Return True if `cells` hold only units, formats and placeholders."""

    def is_unit(cell: str) -> bool:
        is_symbol = len(split_words(cell)) == 1 and parse_unit(cell) is not None
        return is_symbol or bool(re.fullmatch(r"(?i)[\[(].*[])]|[ymdhsj\W]*|text|utc|units?", cell))

    return all(is_unit(cell.strip(PADDING)) for cell in cells[:MAX_INSPECTED_CELLS])


def is_numeric_header(cells: list[str], profile: RowProfile) -> bool:
    """Tell a header of numbers, such as 0, 1, 2 or years, from a first row of data."""
    first, others = cells[0].strip(PADDING), cells[1:MAX_INSPECTED_CELLS]
    if first.lower() == "id" or (matches_role(first, "meter") and profile.kinds[0] == "number"):
        return True
    if len(others) < 2 or not all(re.fullmatch(r"\d{1,15}(\.\d+)?", cell) for cell in others):
        return False
    steps = {round(float(b) - float(a), 6) for a, b in pairwise(others)}
    if len(steps) > 1 or min(steps) <= 0:
        return False
    if not first or (matches_role(first, "meter") and not re.search(r"\d", first)):
        return True
    is_counter = is_integer(others[0]) and int(others[0]) <= 2 and steps == {1}
    data = (cell for row in profile.rows for cell in row[1:MAX_INSPECTED_CELLS])
    return is_counter and (len(others) >= 8 or first == "0") and not all(map(is_integer, data))


def is_title_row(cells: list[str], profile: RowProfile) -> bool:
    """Return True if `cells` are a title above a table with no header."""
    n_matches, n_mismatches = profile.count_matches(cells)
    if len(cells) == profile.width and not n_matches + n_mismatches:  # padded, or a row of gaps
        return " " in cells[0].strip() and not any(cells[1:])
    is_label = sum(map(bool, cells)) <= 2 < profile.width and get_cell_kind(cells[0]) == "text"
    return not n_matches or is_label


def is_footer_row(cells: list[str], width: int) -> bool:
    """Return True if a last row is narrower than the table, and holds a total or a sentence."""
    is_sentence = len(cells[0].split()) >= MIN_SENTENCE_WORDS and not cells[0][0].isdigit()
    is_row_count = bool(re.fullmatch(r"\(\d+ \D+\)\s*", cells[0]))  # as database shells print it
    return len(cells) < width and (is_sentence or is_row_count or is_summary_name(cells[0]))


def is_subheader_row(cells: list[str], profile: RowProfile) -> bool:
    """Return True if `cells`, between the header and the data, hold no reading and no id."""
    n_matches, n_mismatches = profile.count_matches(cells)
    if n_matches or any(get_cell_kind(cell.strip(PADDING)) == "number" for cell in cells[1:]):
        return False
    first = cells[0].strip(PADDING)
    is_id = profile.kinds[0] == "text" and re.match(r"\w", first) and not is_unit_row([first])
    return profile.lacks_timestamp(cells) or not (is_id or (first and not n_mismatches))


def align_header(names: list[str], profile: RowProfile) -> list[str]:
    """Give a header one name per column, where it is plain which it lacks or has in excess."""
    names = [names[0].removeprefix("#"), *names[1:]]
    while len(names) > profile.width and not (names[-1] and names[0]):
        names.pop(0 if names[-1] else -1)
    if len(names) != profile.width - 1:
        return names
    if not any(row[-1].strip() for row in profile.rows):
        return [*names, ""]
    for column, kind in profile.kinds.items():
        if kind == "time_of_day" and profile.kinds.get(column - 1) == "timestamp":
            return [*names[:column], "", *names[column:]]  # A timestamp was split at its space.
    has_row_names = profile.kinds[0] == "text" and "timestamp" not in profile.kinds.values()
    return ["", *names] if has_row_names and not matches_role(names[0], "meter") else names
