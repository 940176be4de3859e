import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.output import csv_writer
from wavemedoids.output.csv_writer import escape_formula, format_csv_rows, write_csv


def parse_csv(text):
    return list(csv.reader(io.StringIO(text.decode(), newline="")))


@pytest.mark.parametrize("text", ["007", "-5", "+3.5e2", "NA", "a-b", "Zürich", "'a", 'a,"b"\n'])
def test_format_csv_rows_round_trips_plain_text(text):
    assert parse_csv(format_csv_rows([[text], np.array([1])])) == [[text, "1"]]


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "+A1", "@SUM(A1)", "\t1", " =A1", "\uff1dA1"])
def test_format_csv_rows_escapes_formulas(text):
    assert parse_csv(format_csv_rows([["plain", text]])) == [["plain"], ["'" + text]]


def test_escape_formula_keeps_ids_distinct():
    assert escape_formula("=1") != escape_formula("'=1")


@given(st.lists(st.text("=+-@'\",;\t\r\n a1%é", max_size=4), min_size=1))
def test_format_csv_rows_writes_any_text_as_one_cell(texts):
    rows = parse_csv(format_csv_rows([texts, np.arange(len(texts))]))
    assert rows == [[escape_formula(text), str(i)] for i, text in enumerate(texts)]


@given(st.lists(st.text("=+-@'\",;\t\n a1\x7fé", max_size=4), min_size=1))
def test_format_csv_rows_treats_text_arrays_as_lists(texts):
    assert format_csv_rows([np.array(texts)]) == format_csv_rows([texts])


@pytest.mark.parametrize("n_threads", [1, 3])
def test_write_csv_keeps_order_across_rounds(monkeypatch, n_threads):
    monkeypatch.setattr(csv_writer, "CELL_BATCH_SIZE", 6)
    file, rows = io.BytesIO(), np.arange(500, dtype=np.int32)
    write_csv(file, ["a", "b"], [[rows.astype(str), -rows]], n_threads=n_threads)
    assert parse_csv(file.getvalue())[1:] == [[str(row), str(-row)] for row in range(500)]


def test_write_csv_round_trips_numbers_across_batches(rng, dtype):
    values = (rng.normal(size=(50_000, 3)) * 10.0 ** rng.integers(-30, 30, (50_000, 3))).astype(
        dtype
    )
    integers = rng.integers(-(2**62), 2**62, len(values)) >> rng.integers(63, size=len(values))
    file = io.BytesIO()
    batches = [
        [integers[selection], values[selection]]
        for selection in (slice(7), slice(0), slice(7, None))
    ]
    write_csv(file, ["id", "=a", "b", "c"], batches)
    header, *rows = parse_csv(file.getvalue())
    assert header == ["id", "'=a", "b", "c"]
    assert [int(row[0]) for row in rows] == integers.tolist()
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], float).astype(dtype), values)


def test_format_csv_rows_round_trips_floats_of_every_magnitude(rng, dtype):
    powers = (10.0 ** np.arange(-30, 20)).astype(dtype)
    limits = np.finfo(dtype)
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), -powers]
    edges.append([0, limits.max, -limits.smallest_normal, limits.smallest_subnormal, -np.inf])
    values = np.concatenate([*edges, 10 ** rng.uniform(-30, 17, 400_000)]).astype(dtype)
    np.testing.assert_array_equal(
        np.array(format_csv_rows([values]).split(), float).astype(dtype), values
    )


def test_format_csv_rows_writes_shortest_decimals(dtype):
    values = np.array([[0.1, -0.025, 1500, 0, np.nan, 123.456]], dtype)
    integers = np.array([[0, -1, 10, -(2**63)]])
    assert (
        format_csv_rows([values, integers])
        == b"0.1,-0.025,1500,0,,123.456,0,-1,10,-9223372036854775808\n"
    )


def test_format_csv_rows_writes_small_values_in_scientific_notation(dtype):
    cells = ["1e-05", "-2.5e-07", "9.999e-05", "1e-10", "3e-10", "1.234567e-26"]
    assert format_csv_rows([np.array(cells, dtype)]).decode().split() == cells


def test_format_csv_rows_writes_booleans_and_integral_floats():
    labels = np.array([0, 12, 999_999, np.nan, 3, -1])
    text = format_csv_rows([labels, labels > 3, labels.astype(np.float32)])
    assert text.split() == [
        *(b"0,False,0", b"12,True,12", b"999999,True,999999"),
        *(b",False,", b"3,False,3", b"-1,False,-1"),
    ]
