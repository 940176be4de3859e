"""Conversion of columns of text to numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.data.units import get_conversion_factor
from wavemedoids.exceptions import InputError, Message
from wavemedoids.readers.arrow_arrays import from_numpy, to_mask, to_numpy
from wavemedoids.readers.cell_types import PADDING, split_unit, to_number
from wavemedoids.readers.dictionaries import encode_text
from wavemedoids.utils.types import Array


class CellError(InputError):
    """The cell with index `index` is not a number. The caller knows its location."""

    def __init__(self, index: int, message: Message) -> None:
        super().__init__(message)
        self.index = index


def parse_numbers(cells: pa.Array, decimal: str, is_stated: bool, unit: str | None) -> Array:
    """Parse text as numbers. Arrow converts the plain ones, and Python the distinct others.

    A cell that states its own unit is converted to `unit`.
    """
    codes, keys = encode_text(cells)
    keys = pc.utf8_trim(keys, PADDING)
    is_plain = pc.match_substring_regex(keys, rf"^-?\d{{1,99}}([{decimal}]\d+)?([eE][-+]?\d\d?)?$")
    numbers, plain_mask = np.empty(len(keys)), to_mask(is_plain)
    plain_keys = pc.replace_substring(keys.filter(is_plain), decimal, ".")
    numbers[plain_mask] = to_numpy(plain_keys.cast(pa.float64()))
    others = np.flatnonzero(~plain_mask)
    for code, cell in zip(others.tolist(), keys.take(from_numpy(others)).to_pylist(), strict=True):
        try:
            digits, cell_unit = split_unit(cell) if unit else (cell, None)
            numbers[code] = to_number(digits, decimal, is_stated)
            if unit and cell_unit:
                numbers[code] *= get_conversion_factor(cell_unit, unit)
        except InputError as error:
            raise CellError(int(np.argmax(codes == code)), t"{error}") from None
    return numbers[codes]
