"""The kernel for rows of plain decimals, against Python's float."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids._kernels.numeric_rows import parse_numeric_rows

CELLS = st.from_regex(r"-?[0-9]{0,9}\.?[0-9]{0,9}", fullmatch=True) | st.text(
    "-.,1e \r\n\0", max_size=3
)


def test_parse_numeric_rows_is_exact_for_each_number_of_digits(rng):
    cells = [
        f"{integer}{'.' * bool(fraction)}{fraction}"
        for n_digits in range(1, 11)
        for digits in (f"{number:0{n_digits}}" for number in rng.integers(10**n_digits, size=50))
        for integer, fraction in ((digits[:i], digits[i:]) for i in range(n_digits + 1))
    ]
    text, numbers = "".join(f"{cell}\n" for cell in cells).encode(), np.empty((len(cells), 1))
    keys = np.empty((0, len(text)), np.uint8), np.empty((0, len(cells) + 1), np.int32)
    assert parse_numeric_rows(text, ord(","), ord("."), np.zeros(1, np.int32), numbers, *keys)
    assert numbers[:, 0].tolist() == list(map(float, cells))


@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3), st.integers(-1, 1)
)
def test_parse_numeric_rows_is_exact_or_declines(rows, row_count_error):
    text = "".join(",".join(row) + "\n" for row in rows).encode()
    n_rows = text.count(b"\n") + row_count_error
    numbers, offsets = np.empty((n_rows, 2)), np.empty((1, n_rows + 1), np.int32)
    keys, targets = np.empty((1, len(text)), np.uint8), np.array([1, -2, 0], np.int32)
    is_parsed = parse_numeric_rows(text, ord(","), ord("."), targets, numbers, keys, offsets)
    is_plain = all(re.fullmatch(r"(-?\d{1,7}(\.\d{1,7})?)?", cell) for row in rows for cell in row)
    assert is_parsed or row_count_error or not is_plain
    if is_parsed:
        lines = [line.removesuffix("\r").split(",") for line in text.decode().split("\n")[:-1]]
        expected = [[float(last or "nan"), float(first or "nan")] for first, _, last in lines]
        np.testing.assert_array_equal(numbers, expected)
        assert keys[0, : offsets[0, -1]].tobytes().decode() == "".join(line[1] for line in lines)
