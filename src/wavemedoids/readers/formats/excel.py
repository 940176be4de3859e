"""Workbooks. A sheet is read as text, since it has the same titles and empty rows."""

import csv
import io
from datetime import date, datetime, time
from functools import partial
from typing import Any

from wavemedoids.data.curves import Decision
from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.arrow_arrays import format_cell
from wavemedoids.readers.cell_types import get_cell_kind
from wavemedoids.readers.formats.delimited import DelimitedTable
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import SAMPLE_ROWS
from wavemedoids.utils.formatting import format_name_list, quote_text

DAY_ZERO = datetime(1899, 12, 31)  # A time of 24:00 or more is stored as a date after it.
FIRST_DATE = datetime(1900, 1, 2)


def open_workbook(file: InputFile, options: FormatOptions) -> DelimitedTable:
    """Open the requested sheet, or the only one with numbers. Its rows count as lines."""
    sheets = _load_sheets(file)
    if not sheets:
        raise InputError("the file is empty.", path=file.name)
    names = [name for name in sheets if name.lower() == (options.sheet or name).lower()]
    if len(names) > 1:
        names = [name for name in names if _has_numbers(sheets[name])]
    if len(names) != 1:
        message = t"there is data in {format_name_list(sheets)}. Choose one with {Option('sheet')}."
        raise InputError(message, path=file.name)
    sheet, text = sheets.pop(names[0]), io.StringIO()
    text.write("\n" * sheet.start[0])
    csv.writer(text, delimiter="\t").writerows(map(_format_cell, row) for row in sheet.to_python())
    data = text.getvalue().encode("utf-8-sig", errors="replace")
    table = DelimitedTable(InputFile(file.name, partial(io.BytesIO, data)), options, "\t")
    table.format_name = table.format_name.replace("tabs", f"sheet {quote_text(names[0])}")
    if sheets:
        decision = Decision(f"Left out the sheets {format_name_list(sheets)}", Option("sheet"))
        table.decisions = [*table.decisions, decision]
    return table


def _load_sheets(file: InputFile) -> dict[str, Any]:
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise InputError(
            "reading it requires: pip install python-calamine", path=file.name
        ) from None
    with file.open() as stream:
        try:
            workbook = CalamineWorkbook.from_filelike(stream)
            get_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
            sheets = {name: get_sheet(name) for name in workbook.sheet_names}
        except Exception as error:
            message = f"damaged, or not a {file.suffix} file ({error})."
            raise InputError(message, path=file.name) from None
    return {name: sheet for name, sheet in sheets.items() if sheet.start is not None}


def _format_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, date):
        cell = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        return str(cell) if not DAY_ZERO <= cell < FIRST_DATE else format_cell(cell - DAY_ZERO)
    return format_cell(cell)


def _has_numbers(sheet: Any) -> bool:
    """Tell a table from a page of notes."""
    cells = (cell for row in sheet.to_python(nrows=SAMPLE_ROWS) for cell in row[:SAMPLE_ROWS])
    return [get_cell_kind(format_cell(cell)) for cell in cells].count("number") > 1
