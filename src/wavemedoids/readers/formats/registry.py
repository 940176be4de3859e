"""The file formats. Each reader is imported when a file needs it."""

import re
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from wavemedoids.exceptions import InputError

if TYPE_CHECKING:
    from wavemedoids.readers.input_file import InputFile
    from wavemedoids.readers.options import FormatOptions
    from wavemedoids.readers.table import Table

SIGNATURE_BYTES = 64


class FileFormat(NamedTuple):
    """A format, known by its suffixes or by a pattern of its first bytes.

    `reader` is "module:name" within this package. That of a table takes a file and `FormatOptions`
    and returns a `Table`. Any other takes a file and `PreprocessingOptions` and returns `Curves`.
    """

    reader: str
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None
    is_table: bool = True

    def load_reader(self) -> Any:
        """Import the reader."""
        return resolve_name(f"wavemedoids.readers.formats.{self.reader}")


FORMATS = {
    "text": FileFormat("delimited:DelimitedTable", (".csv", ".tsv", ".tab", ".txt", ".dat")),
    "parquet": FileFormat("parquet:ParquetTable", (".parquet", ".pq"), rb"PAR1"),
    "workbook": FileFormat("excel:open_workbook", (".xlsx", ".xlsm", ".xls", ".ods")),
    "nem12": FileFormat(
        "nem12:open_nem12", (".nem12",), rb"(?i)\W*(100\W+NEM12|200,\w{10},([A-Z]\d)+,)"
    ),
    "green_button": FileFormat("green_button:open_green_button", (".xml",), rb"\W*\?xml"),
    "npy": FileFormat("npy:open_npy", (".npy",), is_table=False),
    "ts": FileFormat("ucr:read_ts_file", (".ts",), is_table=False),
    "arff": FileFormat("arff:read_arff_file", (".arff",), is_table=False),
    "tsf": FileFormat("tsf:read_tsf_file", (".tsf",), is_table=False),
}
_FORMATS_BY_SUFFIX = {suffix: each for each in FORMATS.values() for suffix in each.suffixes}
DATA_SUFFIXES = frozenset({*_FORMATS_BY_SUFFIX, ".zip"})


def is_table_file(file: InputFile) -> bool:
    """Return True if the file is read as a `Table`, and False if it holds finished curves."""
    return _FORMATS_BY_SUFFIX.get(file.suffix, FORMATS["text"]).is_table


def open_table(file: InputFile, options: FormatOptions) -> Table:
    """Open a file as a table."""
    if not is_table_file(file):
        raise InputError("holds curves, but a table is expected.", path=file.name)
    return find_format(file).load_reader()(file, options)


def find_format(file: InputFile) -> FileFormat:
    """Return the format that the suffix names, or else that the first bytes show, or text."""
    file_format = _FORMATS_BY_SUFFIX.get(file.suffix, FORMATS["text"])
    if file_format is not FORMATS["text"]:
        return file_format
    with file.open() as stream:
        head = stream.read(SIGNATURE_BYTES)
    matches = (f for f in FORMATS.values() if f.signature and re.match(f.signature, head))
    return next(matches, file_format)
