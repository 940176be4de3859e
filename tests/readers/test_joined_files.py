"""Many small files are parsed together, with the result of reading each by itself."""

import gzip
from unittest import mock

import numpy as np
import pytest

from tests.support.meter_exports import assert_curves_equal, simulate_table, to_long, write_export
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves, sources

TABLE = simulate_table([f"m{number}" for number in range(40)])


def write_files(directory, edit=lambda number, text: text, **csv_options):
    for number, meter in enumerate(TABLE.index):
        text = to_long(TABLE.loc[[meter]]).iloc[:, 1:].to_csv(index=False, **csv_options)
        write_export(directory, edit(number, text), f"{meter}.csv")


def count_inferences(directory):
    with mock.patch.object(sources, "infer_layout", wraps=sources.infer_layout) as infer_layout:
        assert_curves_equal(read_curves(directory), TABLE)
    return infer_layout.call_count


@pytest.mark.parametrize(
    "csv_options",
    [
        {},
        {"header": False, "sep": " ", "date_format": "%FT%T"},
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %R", "lineterminator": "\r\n"},
    ],
)
@pytest.mark.parametrize("preamble", ["", "Export of meter {}\n\n"])
def test_layout_is_inferred_once_per_run(tmp_path, csv_options, preamble):
    write_files(tmp_path, lambda number, text: preamble.format(number) + text, **csv_options)
    assert count_inferences(tmp_path) == sources.MIN_RUN_COUNT


def test_compressed_files_are_joined(tmp_path):
    write_files(tmp_path)
    for path in list(tmp_path.iterdir()):
        path.write_bytes(gzip.compress(path.read_bytes()))
        path.rename(f"{path}.gz")
    assert count_inferences(tmp_path) == sources.MIN_RUN_COUNT


EDITS = {
    "total": lambda text: f"{text}Total,57.2\n",
    "empty lines": lambda text: text.replace("\n", "\n\n", 9),
    "no last line end": str.rstrip,
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "other unit": lambda text: text.replace("kwh", "Wh"),
    "semicolons": lambda text: text.replace(",", ";"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gap": lambda text: "\n".join(np.delete(text.split("\n"), 9)),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("edited", [0, 7])
@pytest.mark.parametrize("date_format", ["%F %T", "%d.%m.%Y %R"])
def test_unlike_file_is_read_by_itself(tmp_path, monkeypatch, edit, edited, date_format):
    write_files(
        tmp_path,
        lambda n, text: EDITS[edit](text) if n == edited else text,
        date_format=date_format,
    )
    joined = read_curves(tmp_path)
    monkeypatch.setattr(sources, "MAX_RUN_LENGTH", 1)
    expected = read_curves(tmp_path)
    np.testing.assert_array_equal(joined.values, expected.values)
    assert joined.ids.tolist() == TABLE.index.tolist()
    assert (joined.decisions, joined.faults) == (expected.decisions, expected.faults)


@pytest.mark.parametrize("row", ["2021-01-14 00:00:00,oops", "2021-01-44 00:00:00,1", "1,2,3"])
def test_error_names_its_file_and_line(tmp_path, row):
    write_files(tmp_path, lambda number, text: text + row * (number == 7))
    with pytest.raises(InputError, match=r"m7\.csv, line 98"):
        read_curves(tmp_path)


def test_column_that_is_empty_in_the_first_file_is_not_dropped(tmp_path):
    def add_export(number, text):
        rows = text.replace("\n", ",0.5\n" if number == 7 else ",\n").partition("\n")[2]
        return f"time,import,export\n{rows}"

    write_files(tmp_path, add_export)
    with pytest.raises(InputError, match=r"m7\.csv.*channel"):
        read_curves(tmp_path)


@pytest.mark.parametrize("name", ["{}.parquet", "meter={}/part-0.parquet"])
def test_parquet_files_are_joined_if_their_columns_agree(tmp_path, name):
    def write_meter(meter, scale=1, column="kwh"):
        (path := tmp_path / name.format(meter)).parent.mkdir(exist_ok=True)
        readings = to_long(TABLE.loc[[meter]] * scale).iloc[:, 1:]
        readings.set_axis(["time", column], axis=1).to_parquet(path, index=False)

    for meter in TABLE.index:
        write_meter(meter)
    assert count_inferences(tmp_path) == sources.MIN_RUN_COUNT
    write_meter("m7", 1000, "Wh")
    np.testing.assert_allclose(read_curves(tmp_path).values, TABLE)
