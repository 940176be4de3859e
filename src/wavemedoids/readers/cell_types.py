"""What one cell of a table holds, and how its numbers are written."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from wavemedoids.data.curves import TextArray
from wavemedoids.data.units import UNITS, normalize_unit
from wavemedoids.exceptions import InputError, Option
from wavemedoids.utils.formatting import quote_text

PADDING = " \t\r\n\0\xa0\ufeff"
MISSING_MARKERS = frozenset({
    "", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "na", "n/a", "n.a.", "nan", "-nan",
    "null", "none", "nil", "missing", "no data", "<na>", "\\n", "#n/a", "#na", "#nv", "n/e",
    "unavailable", "unknown",
})  # fmt: skip
MIN_INTEGER_FRACTION = 0.1  # among numbers such as 1.206, to suspect a thousands separator
MIN_GROUPED_NUMBERS = 20  # that all look like 1.206, for the same
OBIS_CODE = re.compile(r"(\d-\d+:)?\d\d?\.\d\d?\.\d\b.*")  # names a register, as 1.8.0 does

_ASCII_MARKS = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COMMA}", "--.,"
)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,'\u2019]*|[.,]\d+)(e[-+]?\d+)?", re.I)
_GROUPED_NUMBER = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'\u2019 \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(
        r"[-+]?[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,}|(['\u2019 \xa0\u202f]\d{3})+(,\d*)?)"
    ),
}
# A unit of one letter, other than " W", is more often the end of an id or a flag.
_NUMBER_WITH_UNIT = re.compile(r"(.*\d)[ \xa0\u202f]?([^\d\s]{2,6}|m3|(?<=\s)W)")
_PLAIN_FRACTION = re.compile(r"-?(0\.\d+|\d+\.\d\d?)")
AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


@functools.lru_cache(maxsize=1 << 14)
def get_cell_kind(cell: str) -> str:
    """Return "missing", "timestamp", "time_of_day", "number" or "text"."""
    from wavemedoids.readers.time_patterns import TIME_OF_DAY, TIMESTAMP  # It is slow to import.

    if cell.lower() in MISSING_MARKERS:
        return "missing"
    if TIMESTAMP.fullmatch(cell):
        return "timestamp"
    if OBIS_CODE.fullmatch(cell):
        return "text"
    digits = split_unit(cell)[0]
    if _NUMBER.fullmatch(digits) or any(p.fullmatch(digits) for p in _GROUPED_NUMBER.values()):
        return "number"
    return "time_of_day" if TIME_OF_DAY.fullmatch(cell) else "text"


def split_unit(cell: str) -> tuple[str, str | None]:
    """Split a cell such as "0.9 kWh" into its number and the symbol of its unit, if it has one."""
    if cell[-1:].isdigit() and not cell.endswith("m3"):
        return cell, None
    match = _NUMBER_WITH_UNIT.fullmatch(cell)
    unit = match and normalize_unit(match[2])
    return (match[1], unit) if match and unit in UNITS else (cell, None)


def get_majority_kind(cells: Iterable[str]) -> str:
    """Return the kind of most of a column's cells, ignoring the missing ones."""
    cells = list(cells)
    probes = set(map(get_cell_kind, cells[: len(cells) // 2 + 1]))
    if len(probes) == 1 and "missing" not in probes:  # They are the majority already.
        return probes.pop()
    counts = Counter(map(get_cell_kind, cells))
    del counts["missing"]
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default="missing")


def is_integer(cell: str) -> bool:
    """Return True if a cell is written as an integer."""
    return cell.removeprefix("-").isdecimal()


def is_fraction(cell: str) -> bool:
    """Return True if a cell is a number with a fractional part."""
    has_one_mark = max(cell.count("."), cell.count(",")) <= 1 or ("." in cell and "," in cell)
    is_number = has_one_mark and get_cell_kind(cell) == "number"
    is_rounded_id = "E+1" in cell  # A spreadsheet writes a long id as 8.71685E+17.
    return is_number and not is_rounded_id and bool(re.search(r"[.,]\d*[1-9]|e-", cell, re.I))


def clean_text(cell: str) -> str:
    """Strip a name, and normalize its accents and spaces."""
    return unicodedata.normalize("NFC", cell.strip(PADDING).replace("\xa0", " "))


def normalize_labels(labels: TextArray) -> TextArray:
    """Write the class 2.0000000e+00 as 2, as the UCR archive's other formats do."""
    names, inverse_indices = np.unique(labels, return_inverse=True)
    padded = re.compile(r"-?\d\.\d+e\+0+\d|-?\d+\.0+", re.I)
    plain = [f"{float(name):.15g}" if padded.fullmatch(name) else name for name in names.tolist()]
    return np.array(plain, str)[inverse_indices]


def to_number(cell: str, decimal: str, is_stated: bool = False) -> float:
    """Parse a stripped cell. A missing value gives NaN.

    In 1.234 the point groups thousands only if `decimal` is a comma and `is_stated` by the user.
    """
    if cell.lower() in MISSING_MARKERS:
        return math.nan
    text, grouped = cell.translate(_ASCII_MARKS), _GROUPED_NUMBER[decimal]
    if grouped.fullmatch(text) or (is_stated and grouped.fullmatch(text + ",")):
        text = re.sub(rf"[^-+\d{decimal}]", "", text)
    if decimal == "," and "." in text:
        raise InputError(
            t"{quote_text(cell)} has a point, but others a comma. See {Option('decimal')}."
        )
    try:
        number = float(text.replace(decimal, ".").replace("_", "?"))  # float() skips underscores
    except ValueError:
        raise InputError(f"{quote_text(cell)} is not a number.") from None
    if math.isinf(number):
        raise InputError(f"{quote_text(cell)} is infinite.")
    return number


def infer_decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return the decimal mark of these numbers, or None if they have none. Reject an ambiguity.

    The separator ";" suggests a locale with decimal commas, in which 1.206 may be an integer.
    """
    cells = [split_unit(cell)[0] for cell in cells]
    if "," not in "".join(cells) and any(map(_PLAIN_FRACTION.fullmatch, cells)):
        return "."
    numbers = [cell for cell in cells if get_cell_kind(cell) == "number"]
    marked = [cell for cell in numbers if "," in cell or "." in cell]
    commas = [cell for cell in marked if cell.rfind(",") > cell.rfind(".")]
    if any(not _GROUPED_NUMBER["."].fullmatch(cell) for cell in commas):
        return "," if 2 * len(commas) >= len(marked) or separator == ";" else "."
    if any(cell.count(".") > 1 and _GROUPED_NUMBER[","].fullmatch(cell) for cell in marked):
        return ","
    if commas and separator == ";" and len(commas) == len(marked):
        return ","
    n_integers = len(numbers) - len(marked) - numbers.count("0")
    has_integers = n_integers >= MIN_INTEGER_FRACTION * len(numbers)
    may_be_grouped = separator == ";" and (has_integers or len(set(marked)) >= MIN_GROUPED_NUMBERS)
    if marked and (commas or may_be_grouped) and all(map(AMBIGUOUS_NUMBER.fullmatch, marked)):
        mark, example = ("comma", commas[0]) if commas else ("point", marked[0])
        raise InputError(
            t"the {mark} in {quote_text(example)} may mark decimals or thousands. "
            t"Pass {Option('decimal', ',')} or {Option('decimal', '.')}."
        )
    return "." if marked else None
