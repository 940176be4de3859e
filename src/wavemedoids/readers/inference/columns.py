"""The evidence on a table's columns: their names, and what their first cells hold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse

from wavemedoids.exceptions import InputError, Message, Option, OptionError
from wavemedoids.readers.cell_types import (
    MISSING_MARKERS,
    get_majority_kind,
    is_fraction,
    is_integer,
    to_number,
)
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.header_words import (
    is_metadata_name,
    is_total_name,
    matches_role,
)
from wavemedoids.readers.inference.dialect import get_edge_columns
from wavemedoids.readers.table import Table
from wavemedoids.utils.formatting import format_name_list

MAX_INSPECTED_COLUMNS = 200  # besides the outer ones
MAX_UNUSUAL_NAME_COUNT = 2
MIN_COUNTER_ROWS = 10
MIN_TIME_ROWS = 3  # that show a column to hold times
MAX_FLAG_VALUES = 4
MAX_NARROW_WIDTH = 12
MAX_FEW_PATTERNS = 4  # of names: a date, a time, numbered meters and the weather
MAX_INTEGER_DIGITS = 18
WHOLE_NUMBER = re.compile(r"\s*(\d{1,9})(?:[.,]0+)?\s*")
FLAG_NAME = re.compile(r"(?i)(?<![a-z])(stat(us|ut)|flag|[qk][uw]alit\w+)[\W_0]*$")
NAMED_NUMBER = re.compile(r"(?:^-)?\d+(?:\.\d+)?")


def remove_columns(columns: Iterable[int], removed: Iterable[int | None]) -> list[int]:
    """Return `columns` in their order, without `removed`. A table may have millions."""
    return list(filterfalse(set(removed).__contains__, columns))


class ColumnProfiler:
    """Answers questions about columns, by index. `kinds` has the columns that are inspected."""

    def __init__(self, table: Table, log: DecisionLog) -> None:
        self.table, self.log = table, log
        self.names = table.header or [""] * table.width
        # A name's pattern has "0" for each number, and is shared by the points of a curve.
        self.patterns = (
            [NAMED_NUMBER.sub("0", n) for n in self.names] if table.header else self.names
        )
        self.pattern_counts = Counter(self.patterns if table.header else {"": table.width})
        self._flag_patterns = {
            pattern
            for pattern, count in self.pattern_counts.items()
            if "0" in pattern and 2 * count <= table.width and FLAG_NAME.search(pattern)
        }
        self._samples: dict[int, list[str]] = {}
        self._cells: dict[int, list[str]] = {}
        rare = {name for name, n in self.pattern_counts.items() if n <= MAX_UNUSUAL_NAME_COUNT}
        unusual = [c for c, pattern in enumerate(self.patterns) if pattern in rare] if rare else []
        inspected = sorted({*get_edge_columns(table.width), *unusual[:MAX_INSPECTED_COLUMNS]})
        self.kinds = {column: get_majority_kind(self.get_sample(column)) for column in inspected}

    def get_sample(self, column: int) -> list[str]:
        """Return a column's first cells."""
        if column not in self._samples:
            self._samples[column] = self.table.get_sample(column)
        return self._samples[column]

    def get_cells(self, column: int) -> list[str]:
        """Return the sampled cells that are not missing."""
        if column not in self._cells:
            cells = self.get_sample(column)
            self._cells[column] = [cell for cell in cells if cell.lower() not in MISSING_MARKERS]
        return self._cells[column]

    def find_kind(self, kind: str) -> list[int]:
        """Return the columns whose cells are mostly of `kind`."""
        return [column for column, found in self.kinds.items() if found == kind]

    def find_filled(self) -> list[int]:
        """Return the inspected columns that are not empty."""
        return [column for column in self.kinds if any(self.get_sample(column))]

    def find_numbers(self) -> list[int]:
        """Return the columns that may hold values."""
        others = {c for c, kind in self.kinds.items() if kind not in ("number", "missing")}
        for column in self.kinds.keys() - self.find_filled():
            # A separator at the end of each line, or a column that nobody named or filled.
            if not self.names[column] and (self.table.header or column == self.table.width - 1):
                others.add(column)
        return remove_columns(range(self.table.width), others)

    def find_role(self, columns: Iterable[int], *roles: str) -> list[int]:
        """Return the `columns` whose names are usual for one of `roles`."""
        return [column for column in columns if self.has_role(column, *roles)]

    def find_requested(self, requested: str | None, role: str) -> int | None:
        """Return the column that the option `{role}_column` gives by name, or by number from 1."""
        if requested is None:
            return None
        text, names = str(requested).strip().lower(), [name.lower() for name in self.names]
        if text and text in names:
            column = names.index(text)
        elif text.isdecimal() and 1 <= int(text[:MAX_INTEGER_DIGITS]) <= self.table.width:
            column = int(text) - 1
        else:
            choices = self.format_names(range(self.table.width))
            raise OptionError(t"{Option(f'{role}_column', text)} is none of the columns {choices}.")
        self.kinds.setdefault(column, get_majority_kind(self.get_sample(column)))
        return column

    def select_one(self, columns: Sequence[int], role: str, hint: Message = "") -> int:
        """Return the first candidate for a role, and ask for the option if there are several."""
        if len(columns) > 1:
            question = (
                t"several columns may be the {role} ({self.format_names(columns)}). "
                t"Choose one with {Option(f'{role}_column')}{hint}."
            )
            self.log.ask(question, self.table.name)
        return columns[0]

    def count_distinct(self, *columns: int) -> int:
        """Count the distinct rows of `columns` in the sample."""
        return len(set(zip(*map(self.get_sample, columns), strict=False)))

    def has_repeats(self, *columns: int) -> bool:
        """Return True if the sample of `columns` has equal rows."""
        return self.count_distinct(*columns) < len(self.get_sample(columns[0]))

    def has_fractions(self, column: int) -> bool:
        """Return True if a sampled number has a fractional part."""
        return any(map(is_fraction, self.get_cells(column)))

    def get_integers(self, column: int) -> list[int]:
        """Return the sampled cells that are not missing if all are integers, and else nothing."""
        cells = self.get_cells(column)
        is_valid = all(is_integer(cell) and len(cell) <= MAX_INTEGER_DIGITS for cell in cells)
        return list(map(int, cells)) if is_valid else []

    def get_numbers(self, column: int) -> list[float]:
        """Return the sampled numbers of a column, or nothing if a cell is no number."""
        with suppress(InputError):
            return [to_number(cell.replace(",", "."), ".") for cell in self.get_cells(column)]
        return []

    def get_whole_numbers(self, column: int) -> list[int]:
        """Return `get_integers`, also if they are written as floats, such as 12.0."""
        matches = [WHOLE_NUMBER.fullmatch(cell) for cell in self.get_cells(column)]
        return [int(match[1]) for match in matches if match] if all(matches) else []

    def is_row_counter(self, column: int) -> bool:
        """Return True if the cells are consecutive integers."""
        numbers = self.get_integers(column)
        n_rows = len(numbers)
        return n_rows >= MIN_COUNTER_ROWS and numbers == list(
            range(numbers[0], numbers[0] + n_rows)
        )

    def has_flag_values(self, column: int) -> bool:
        """Return True if the cells are a few distinct integers."""
        return column in self.kinds and 0 < len(set(self.get_integers(column))) <= MAX_FLAG_VALUES

    def is_numbered(self, column: int) -> bool:
        """Return True if the column's name contains a number."""
        return "0" in self.patterns[column] and not self.names[column].startswith("Unnamed: ")

    def has_role(self, column: int, *roles: str) -> bool:
        """Return True if the column's name is usual for one of `roles`."""
        return matches_role(self.patterns[column], *roles)

    def is_numbered_flag(self, column: int) -> bool:
        """Tell "Status 7" and "m7 quality", which qualify another column, from readings."""
        return self.patterns[column] in self._flag_patterns

    def is_id_column(self, column: int) -> bool:
        """Tell `meter_id` from `meter_type`, and from `meter_7` or `meter_kwh` with values."""
        name = self.names[column]
        is_attribute = self.has_role(column, "flag", "note", "attribute", "calendar", "channel")
        if not self.has_role(column, "meter") or (is_attribute and "code" not in name.lower()):
            return False
        n_alike = sum(self.names[other][:-1] == name[:-1] for other in self.kinds)
        has_values = (
            self.is_numbered(column) or self.has_role(column, "value") or self.has_fractions(column)
        )
        return self.kinds[column] == "text" or not (has_values or n_alike > 1)

    def is_record_column(self, column: int) -> bool:
        """Return True for the id of a reading or an exposure, which no two rows share."""
        is_named = self.has_role(column, "record") and self.patterns[column].lower().endswith("id")
        return is_named and not self.has_repeats(column)

    def is_metadata_column(self, column: int) -> bool:
        """Tell a row number, a flag, a price, the weather or a total from readings."""
        name = self.names[column]
        if not self.table.header or not name:
            return bool(self.table.header) and not column < self.table.n_index_columns > 1
        if self.has_role(column, "weather"):
            # Among many unlike names, "Temperature Controls" is a customer.
            is_narrow = self.table.width <= MAX_NARROW_WIDTH
            return (
                is_narrow or len(self.pattern_counts) <= MAX_FEW_PATTERNS or is_metadata_name(name)
            )
        if self.is_numbered(column):
            return self.is_numbered_flag(column)
        if is_total_name(name) or is_metadata_name(name) or self.is_record_column(column):
            return True
        if self.has_role(column, "flag") and self.has_flag_values(column):
            return True
        return (
            column in self.kinds and self.has_role(column, "meter") and self.is_row_counter(column)
        )

    def get_label(self, column: int) -> str:
        """Return a column's name, or its number counted from 1."""
        return self.names[column] or str(column + 1)

    def format_names(self, columns: Iterable[int]) -> str:
        """Format the names of `columns` for a message."""
        return format_name_list(map(self.get_label, columns))
