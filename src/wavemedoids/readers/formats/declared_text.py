"""What .ts, .arff and .tsf files share: declarations, an `@data` line, and a curve per line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from wavemedoids.data.curves import TextArray
from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import normalize_labels, to_number
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.text_pieces import iter_lines
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array

type NumberedLines = Iterator[tuple[int, str]]
MAX_TEXT_LENGTH = 256
MISSING = "?"


def split_sections(file: InputFile) -> tuple[list[tuple[int, str]], NumberedLines]:
    """Return the declarations and the data lines, with their numbers and without comment lines."""
    stripped = ((number, line.strip()) for number, line in iter_lines(file))
    lines = ((number, line) for number, line in stripped if not line.startswith(("#", "%")))
    declarations: list[tuple[int, str]] = []
    for number, line in lines:
        if re.fullmatch(r"@data\s*(%.*)?", line, re.IGNORECASE):
            return declarations, lines
        declarations.append((number, line))
    raise InputError("empty, or has no @data line.", path=file.name)


def parse_lines[T](file: InputFile, lines: NumberedLines, parse: Callable[[str], T]) -> list[T]:
    """Parse one or more data lines, and add the location to an error."""
    rows = []
    for number, line in lines:
        try:
            rows.append(parse(line))
        except ValueError as error:
            raise InputError(str(error), path=file.name, line=number) from None
    if not rows:
        raise InputError("no rows of data.", path=file.name)
    return rows


def parse_numbers(cells: Sequence[str]) -> Array:
    """Return finite numbers, with NaN for the missing ones."""
    with suppress(ValueError):
        values = np.array([cell if cell != MISSING else "nan" for cell in cells], np.float64)
        if not np.isinf(values).any():
            return values
    return np.array([to_number(cell.strip(), ".") for cell in cells])


def stack_channels(channels: Sequence[Array]) -> Array:
    """Return a curve of shape (n_channels, n_points). A shorter channel ends in a gap."""
    return stack_curves([channel[None] for channel in channels])[0]


def stack_curves(curves: Sequence[Array]) -> tuple[Array, Array]:
    """Return curves padded with NaN, without the axis of a single channel, and their lengths."""
    lengths, n_channels = np.array([curve.shape[1] for curve in curves]), len(curves[0])
    values = allocate_output((len(curves), n_channels, lengths.max()), np.float64, "the curves")
    for row, curve, length in zip(values, curves, lengths, strict=True):
        row[:, :length], row[:, length:] = curve, np.nan
    return values[:, 0] if n_channels == 1 else values, lengths


def convert_texts(texts: Sequence[str], file: InputFile) -> TextArray:
    """Return ids or classes as an array."""
    if max(map(len, texts)) > MAX_TEXT_LENGTH:
        raise InputError(f"an id or a class exceeds {MAX_TEXT_LENGTH} characters.", path=file.name)
    return np.strings.strip(np.array(texts, str))


def convert_labels(labels: Sequence[str], file: InputFile) -> TextArray:
    """Return the classes as an array, in which a missing one is empty."""
    texts = convert_texts(labels, file)
    return normalize_labels(np.where(texts == MISSING, "", texts))
