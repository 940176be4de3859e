"""What every registered file format must do."""

import gzip
import io
import zipfile
from compression import zstd

import numpy as np
import pytest

from tests.support.interval_formats import format_green_button, format_nem12
from tests.support.meter_exports import simulate_table, to_long, write_export
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves
from wavemedoids.readers.formats.registry import FORMATS

TABLE = simulate_table(["m1", "m2"])
ROWS = [",".join(map(str, row)) for row in TABLE.to_numpy()]


def capture_bytes(write):
    write(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "text": lambda: to_long(TABLE).to_csv(index=False),
    "parquet": lambda: to_long(TABLE).to_parquet(),
    "workbook": lambda: capture_bytes(to_long(TABLE).to_excel),
    "nem12": lambda: format_nem12(TABLE),
    "green_button": lambda: format_green_button(TABLE),
    "npy": lambda: capture_bytes(lambda file: np.save(file, TABLE.to_numpy())),
    "ts": lambda: "@data\n" + "\n".join(ROWS),
    "arff": lambda: (
        "".join(f"@attribute t{i} real\n" for i in range(96)) + "@data\n" + "\n".join(ROWS)
    ),
    "tsf": lambda: "@attribute series_name string\n@data\n" + f"m1:{ROWS[0]}\nm2:{ROWS[1]}",
}


def compress_zip(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture(params=FORMATS)
def sample(request):
    content = WRITERS[request.param]()
    name = f"a{FORMATS[request.param].suffixes[0]}"
    return name, content.encode() if isinstance(content, str) else content


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst", ".zip"])
def test_format_gives_the_curves_under_any_compression(tmp_path, sample, suffix):
    name, content = sample
    compress = {
        ".gz": gzip.compress,
        ".zst": zstd.compress,
        ".zip": lambda c: compress_zip(name, c),
    }
    write_export(tmp_path, compress.get(suffix, bytes)(content), name + suffix)
    np.testing.assert_array_equal(read_curves(tmp_path).values, TABLE)


@pytest.mark.parametrize("content", [b"", b"\x89\0\1 junk\n<"])
def test_format_names_a_damaged_file(tmp_path, sample, content):
    with pytest.raises(InputError, match=sample[0]):
        read_curves(write_export(tmp_path, content, sample[0]))


@pytest.mark.parametrize("name", [name for name, each in FORMATS.items() if each.signature])
def test_format_is_recognized_by_its_signature(tmp_path, name):
    np.testing.assert_array_equal(
        read_curves(write_export(tmp_path, WRITERS[name]())).values, TABLE
    )


@pytest.mark.parametrize(
    ("name", "channel", "unit"), [("nem12", "B1", "kWh"), ("green_button", "export", "Wh")]
)
def test_interval_format_has_channels_units_and_local_times(tmp_path, name, channel, unit):
    curves = read_curves(write_export(tmp_path, WRITERS[name]()), channel=channel)
    np.testing.assert_allclose(curves.values, TABLE * 2)
    assert (curves.ids.tolist(), curves.unit) == (["m1", "m2"], unit)
    assert curves.grid.start == TABLE.columns[0]


def test_nem12_null_quality_is_a_gap(tmp_path):
    content = format_nem12(TABLE).replace(",A,,,20210115000000,", ",V,,,,\n400,3,4,N,,", 1)
    assert read_curves(write_export(tmp_path, content)).faults["filled"] == 2
    with pytest.raises(InputError, match=r"line 3.*96 readings"):
        read_curves(write_export(tmp_path, content.replace("KWH,30", "KWH,15")))
