"""Which columns of a table hold the points of a curve, and what its first column holds."""

import re
from collections import Counter

from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.cell_types import get_cell_kind, is_fraction
from wavemedoids.readers.header_words import is_total_name
from wavemedoids.readers.inference.columns import NAMED_NUMBER, ColumnProfiler, remove_columns
from wavemedoids.readers.time_patterns import TIME_OF_DAY
from wavemedoids.utils.formatting import format_name_list

MIN_SERIES_LENGTH = 3  # of numbered names, beside which a lone numbered name is an attribute
MAX_SERIES_RATIO = 8  # of the longest series of names to another that is part of the curve


def find_point_columns(columns: ColumnProfiler, numbers: list[int]) -> list[int]:
    """Return the columns of a curve, in order. If they are numbered (t1, t2), that decides."""
    named = []
    if columns.table.header:
        named = numbers = [column for column in numbers if not columns.is_numbered_flag(column)]
    counts = Counter(columns.patterns[column] for column in named if columns.is_numbered(column))
    is_numbered = counts.total() >= max(2, len(numbers) - counts.total())
    if is_numbered:
        longest = max(counts.values())
        minimum = max(2, longest / MAX_SERIES_RATIO) if longest >= MIN_SERIES_LENGTH else 1
        points = [column for column in numbers if counts[columns.patterns[column]] >= minimum]
    else:
        totals = {column for column in columns.kinds if is_total_name(columns.names[column])}
        points = remove_columns(numbers, totals) if totals else numbers
    if not points:
        return []
    # Words among the numbers must stop the run, however many there are in a column.
    first, last = (0, columns.table.width) if is_numbered else (points[0], points[-1])
    pattern = columns.patterns[points[-1]]
    texts = [
        c for c in columns.find_kind("text") if first < c < last and columns.patterns[c] == pattern
    ]
    points = sorted(points + texts) if texts else points
    return sort_numbered_columns(columns.names, points) if is_numbered else points


def sort_numbered_columns(names: list[str], points: list[int]) -> list[int]:
    """Restore the numeric order of names that a pivot sorted as text, such as t1, t10, t2."""
    point_names = [names[column] for column in points]
    if point_names != sorted(point_names):
        return points

    def get_key(column: int) -> list[tuple[str, float]]:
        texts, numbers = NAMED_NUMBER.split(names[column]), NAMED_NUMBER.findall(names[column])
        return list(zip(texts, [*map(float, numbers), 0], strict=True))

    return sorted(points, key=get_key)


def find_time_headed_columns(
    columns: ColumnProfiler, numbers: list[int]
) -> tuple[str | None, list[int]]:
    """Return "timestamp" or "time_of_day", and the columns that are named by such times."""

    def get_name_kind(name: str) -> str | None:
        if get_cell_kind(name) == "timestamp":
            return "timestamp"
        return "time_of_day" if TIME_OF_DAY.search(name) else None

    if not (kind := get_name_kind(columns.names[numbers[len(numbers) // 2]])):
        return None, []
    kinds = {
        p: get_name_kind(n)
        for p, n in dict(zip(columns.patterns, columns.names, strict=True)).items()
    }
    timed = [column for column in numbers if kinds[columns.patterns[column]] == kind]
    return (kind, timed) if len(timed) > 1 else (None, [])


def infer_first_column_role(columns: ColumnProfiler, is_point: bool) -> str | None:
    """Return "id" or "value" for the first column of a wide table, or None to leave it out."""
    cells, first_option = columns.get_cells(0), Option("first_column", "id")
    is_time = columns.has_role(0, "time") and not columns.has_role(0, "day")
    if is_time and columns.kinds[0] == "number" and not columns.is_numbered(0):
        raise InputError(
            t"column {columns.format_names([0])} holds no dates ({format_name_list(cells[:3])}). "
            t"Pass {Option('layout', 'columns')} if each other column is a curve, or "
            t"{first_option} if each row is one."
        )
    n_fractions = sum(map(is_fraction, cells))
    n_words = sum(get_cell_kind(c) != "number" or bool(re.fullmatch(r"0\d+", c)) for c in cells)
    if columns.table.n_index_columns or n_words > n_fractions:
        return "id"
    if n_fractions or not cells:
        return "value" if is_point else None
    counts = columns.pattern_counts
    is_unlike = not is_point or counts[columns.patterns[0]] == 1 < max(counts.values())
    if is_unlike and not columns.has_repeats(0):
        return "id"
    # Written as 0.0 or 2.0, it stands out only if it varies and the other columns are not so.
    stands_out = columns.count_distinct(0) > 1 and any(map(columns.has_fractions, columns.kinds))
    if not (columns.get_integers(0) or is_unlike or stands_out):
        return "value"
    question = (
        t"the first column holds integers ({format_name_list(cells[:3])}), which may be ids, "
        t"classes or values. Set {Option('first_column')} to id, class or value."
    )
    columns.log.ask(question, columns.table.name)
    return "class"
