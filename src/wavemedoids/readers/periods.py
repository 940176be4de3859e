"""Reading the table of `periods=`, on which light curves are folded."""

import csv
import math
import os
import re

from wavemedoids.exceptions import InputError
from wavemedoids.readers.files import find_files
from wavemedoids.readers.text_pieces import iter_lines
from wavemedoids.utils.formatting import quote_text

PERIOD_HEADER = re.compile(r"p$|p[_ (\[]|per$|period", re.IGNORECASE)


def read_periods(path: str | os.PathLike[str]) -> dict[str, float]:
    """Read text with an id and a period in each row. Catalogs are often ragged, unlike a `Table`.

    Rows without a period are skipped; a curve that then lacks one is reported by its id.
    """
    periods: dict[str, float] = {}
    for file in find_files([path]):
        id_column, period_column, has_rows = 0, 1, False
        for number, line in iter_lines(file):
            cells = _split_line(line.lstrip("#").strip())
            named = [index for index, cell in enumerate(cells) if PERIOD_HEADER.match(cell)]
            period = _parse_period(cells, period_column)
            if named and not has_rows and period is None:
                period_column = named[0]
                id_column = next((i for i, cell in enumerate(cells) if cell and i != named[0]), 0)
            elif period is not None and id_column < len(cells) and not line.startswith("#"):
                name, has_rows = cells[id_column], True
                if periods.setdefault(name, period) != period:
                    message = f"a second period for {quote_text(name)}."
                    raise InputError(message, path=file.name, line=number)
    return periods


def _split_line(line: str) -> list[str]:
    separator = next((mark for mark in ";\t,|" if mark in line), " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _parse_period(cells: list[str], column: int) -> float | None:
    try:
        period = float(cells[column].replace(",", "."))
    except ValueError, IndexError:
        return None
    return None if math.isnan(period) else period
