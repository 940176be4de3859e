"""A parser for rows of many plain decimals, which are slow to read column by column.

It accepts only what it can convert exactly, and leaves everything else to Arrow.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy


cdef extern from "Python.h" nogil:
    bint PY_LITTLE_ENDIAN
    int count_trailing_zeros "__builtin_ctzll"(unsigned long long word)

cdef enum:
    MAX_EXACT_DIGITS = 15  # The digits and their power of ten are then exact in a double.

cdef double[MAX_EXACT_DIGITS + 1] POWERS_OF_TEN = [10**n for n in range(MAX_EXACT_DIGITS + 1)]


cdef inline const uint8_t *append_digits(const uint8_t *text, uint64_t *digits) noexcept nogil:
    while <uint8_t>(text[0] - c"0") <= 9:
        digits[0] = digits[0] * 10 + (text[0] - c"0")
        text += 1
    return text


cdef inline const uint8_t *parse_short_decimal(
    const uint8_t *text, uint8_t decimal_mark, double *out
) noexcept nogil:
    """Parse an unsigned number that ends within 8 readable bytes. Return its end, or NULL.

    The bytes are processed as one word, so no branch depends on the number of digits.
    """
    cdef uint64_t word, non_digits, fraction_mask, each_byte = 0x0101010101010101ULL
    cdef int n_integer_digits, n_digits, length
    memcpy(&word, text, sizeof(word))
    word ^= each_byte * 0x30  # A digit becomes its value.
    non_digits = (word | (word + each_byte * 0x76)) & (each_byte * 0x80)
    if not non_digits & (non_digits - 1):  # The word may hold a decimal mark but not the end.
        return NULL
    length = n_digits = n_integer_digits = count_trailing_zeros(non_digits) >> 3
    if text[length] == decimal_mark:
        length = count_trailing_zeros(non_digits & (non_digits - 1)) >> 3
        n_digits, fraction_mask = length - 1, ~0ULL << 8 * n_integer_digits
        word = (word & ~fraction_mask) | (word >> 8 & fraction_mask)
    if n_digits == 0:
        return NULL
    word <<= 64 - 8 * n_digits  # Now combine the digits in pairs, in fours, and all eight.
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    out[0] = <int32_t>(word * 10000 + (word >> 32)) / POWERS_OF_TEN[n_digits - n_integer_digits]
    return text + length


cdef inline const uint8_t *parse_decimal(
    const uint8_t *text, uint8_t decimal_mark, double *out
) noexcept nogil:
    """Parse a number, or an empty cell as NaN. Return the end of its text, or NULL."""
    cdef uint64_t digits = 0
    cdef bint is_negative = text[0] == c"-"
    cdef const uint8_t *end = append_digits(text + is_negative, &digits)
    cdef Py_ssize_t n_integer_digits = end - text - is_negative, n_decimals = 0
    cdef const uint8_t *fraction = end + 1
    if end[0] == decimal_mark:
        end = append_digits(fraction, &digits)
        n_decimals = end - fraction
    if n_integer_digits + n_decimals > MAX_EXACT_DIGITS:
        return NULL
    if n_integer_digits + n_decimals == 0:
        out[0] = NAN
        return end if end == text else NULL
    out[0] = <double><long long>digits / POWERS_OF_TEN[n_decimals] * (1 - 2 * is_negative)
    return end


cdef bint parse_rows(
    const uint8_t[::1] text, uint8_t separator, uint8_t decimal_mark, const int32_t[::1] targets,
    double[:, ::1] numbers, uint8_t[:, ::1] key_bytes, int32_t[:, ::1] key_offsets,
) noexcept nogil:
    """Parse the lines. The last line feed ends every scan, so no other bound is checked."""
    cdef Py_ssize_t row, column, key, last_column = targets.shape[0] - 1
    cdef int32_t target, offset
    cdef const uint8_t *position = &text[0]
    cdef const uint8_t *end = position + text.shape[0]
    cdef const uint8_t *number_end
    cdef double *number
    for row in range(numbers.shape[0]):
        if position == end:
            return False
        for column in range(targets.shape[0]):
            target = targets[column]
            if target >= 0:
                number, number_end = &numbers[row, target], NULL
                if PY_LITTLE_ENDIAN and end - position >= <Py_ssize_t>sizeof(uint64_t):
                    number_end = parse_short_decimal(position, decimal_mark, number)
                if number_end == NULL:
                    number_end = parse_decimal(position, decimal_mark, number)
                if number_end == NULL:
                    return False
                position = number_end
            else:
                key = -2 - target
                offset = key_offsets[key, row] if key >= 0 else 0
                while position[0] != separator and position[0] not in b"\r\n":
                    if key >= 0:
                        key_bytes[key, offset] = position[0]
                        offset += 1
                    position += 1
                if key >= 0:
                    key_offsets[key, row + 1] = offset
            if column == last_column:
                position += position[0] == c"\r"
            if position[0] != (separator if column < last_column else c"\n"):
                return False
            position += 1
    return position == end


def parse_numeric_rows(
    const uint8_t[::1] text, uint8_t separator, uint8_t decimal_mark, const int32_t[::1] targets,
    double[:, ::1] numbers, uint8_t[:, ::1] key_bytes, int32_t[:, ::1] key_offsets,
):
    """Parse one row of `numbers` from each line of unquoted `text`. Return False if that fails.

    Column c goes to `numbers[:, targets[c]]`. A target of -1 skips it, and one of `-2 - k` copies
    its text to row k of `key_bytes` and `key_offsets`, in the layout of an Arrow string array.
    """
    cdef Py_ssize_t column, n_keys = key_bytes.shape[0]
    cdef bint is_parsed
    if not 0 < text.shape[0] < 2**31 or text[text.shape[0] - 1] != c"\n":
        raise ValueError("text must end with a line feed, and be shorter than 2 GiB.")
    if separator not in b",;|\t " or decimal_mark not in b".," or decimal_mark == separator:
        raise ValueError("separator and decimal_mark must be distinct punctuation.")
    if (key_bytes.shape[1], key_offsets.shape[0], key_offsets.shape[1]) != (
        text.shape[0], n_keys, numbers.shape[0] + 1
    ):
        raise ValueError("Each key needs room for all of text, and an offset per row plus one.")
    for column in range(targets.shape[0]):
        if not -2 - n_keys < targets[column] < numbers.shape[1]:
            raise ValueError(f"targets[{column}]={targets[column]} is out of range.")
    key_offsets[:, 0] = 0
    with nogil:
        is_parsed = parse_rows(
            text, separator, decimal_mark, targets, numbers, key_bytes, key_offsets
        )
    return is_parsed
