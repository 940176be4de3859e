"""Every layout, dialect and file format yields the same curves."""

import gzip
import sys
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.meter_exports import (
    assert_curves_equal,
    simulate_table,
    to_columns,
    to_dated_wide,
    to_days,
    to_long,
    to_wide,
    write_export,
)
from wavemedoids.data import TimeGrid
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves
from wavemedoids.readers.formats import delimited

TABLE = simulate_table()
HALF_HOURS = TimeGrid(datetime(2021, 1, 12), timedelta(minutes=30))
LAYOUTS = [to_wide, to_dated_wide, to_long, to_days, to_columns]
CSV_WRITERS = {
    "plain": lambda t: t.to_csv(index=False),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "spaces": lambda t: t.to_csv(index=False, sep=" "),
    "decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=","),
    "all quoted": lambda t: t.to_csv(index=False, quoting=1),
    "padded": lambda t: t.to_csv(index=False).replace(",", " , "),
    "crlf": lambda t: t.to_csv(index=False, lineterminator="\r\n"),
    "cr": lambda t: t.to_csv(index=False, lineterminator="\r"),
    "bom": lambda t: t.to_csv(index=False).encode("utf-8-sig"),
    "utf-16": lambda t: t.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows-1252": lambda t: t.to_csv(index=False).encode("cp1252"),
    "title": lambda t: "Meter export, week 2\nCreated: 2021-02-01\n\n" + t.to_csv(index=False),
    "padded title": lambda t: "My export" + "," * (t.shape[1] - 1) + "\n" + t.to_csv(index=False),
    "empty rows": lambda t: t.to_csv(index=False).replace("\n", "\n\n" + "," * 2 + "\n \n"),
    "separator at the end": lambda t: t.to_csv(index=False).replace("\n", ",\n"),
    "no last newline": lambda t: t.to_csv(index=False).rstrip(),
    "row numbers": lambda t: t.to_csv(),
    "extra column": lambda t: t.assign(note="a, b\nc").to_csv(index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dialect", CSV_WRITERS)
def test_read_curves_detects_dialect_and_encoding(tmp_path, layout, dialect):
    curves = read_curves(write_export(tmp_path, CSV_WRITERS[dialect](layout(TABLE))))
    assert_curves_equal(curves, TABLE)
    assert curves.grid == (None if layout is to_wide else HALF_HOURS)


@pytest.mark.parametrize("dialect", CSV_WRITERS)
@pytest.mark.parametrize(("layout", "n_points"), [(to_wide, 9), (to_wide, 300), (to_long, 20)])
def test_read_curves_concatenates_text_batches(tmp_path, monkeypatch, dialect, layout, n_points):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 5000)
    table = simulate_table(
        [f"m{i}" for i in range(120)] + ["a far longer name, " * 5 + "é"], n_points
    )
    if dialect == "padded":
        table.index = table.index.str.replace(",", "")
    assert_curves_equal(
        read_curves(write_export(tmp_path, CSV_WRITERS[dialect](layout(table))), n_threads=2), table
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet", "A.XLSX", "frame"])
def test_read_curves_reads_each_file_format(tmp_path, layout, name):
    frame, path = layout(TABLE), tmp_path / name
    if name.endswith("parquet"):
        frame.rename(columns=str).to_parquet(path)
    elif name.endswith("XLSX"):
        with path.open("wb") as file:
            frame.to_excel(file, index=False, startrow=2, startcol=1, engine="openpyxl")
    elif name != "frame":
        frame.to_csv(path, index=False)
    assert_curves_equal(read_curves(frame if name == "frame" else path), TABLE)


def test_read_curves_uses_dataframe_index():
    for frame in (TABLE, TABLE.T, to_wide(TABLE).set_index("id")):
        assert_curves_equal(read_curves(frame), TABLE)
    readings = to_long(TABLE).set_index(["meter", "time"])
    for frame in (
        readings,
        readings["kwh"],
        readings.unstack().loc[TABLE.index],
        to_long(TABLE).set_index("time"),
    ):
        assert_curves_equal(read_curves(frame), TABLE)
    counts = np.arange(12).reshape(3, 4)
    np.testing.assert_array_equal(read_curves(pd.DataFrame(counts)).values, counts)
    assert read_curves(pd.DataFrame(counts, index=[5, 3, 9])).ids.tolist() == [5, 3, 9]
    assert read_curves(pd.DataFrame(counts, dtype=np.float32)).values.dtype == np.float32


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2), (1, 2, 0)])
@pytest.mark.parametrize("header", [True, False, ["A", "B", "C"], ["ID", "DATE", "VALUE"]])
@pytest.mark.parametrize("ids", [["x", "y"], ["1001", "1002"]])
def test_long_layout_accepts_any_row_and_column_order(tmp_path, order, header, ids):
    table = simulate_table(ids)
    readings = to_long(table).sample(frac=1, random_state=0)
    if isinstance(header, list):
        readings.columns, header = header, True
    curves = read_curves(write_export(tmp_path, readings.iloc[:, list(order)], header=header))
    assert_curves_equal(curves, table.loc[readings.iloc[:, 0].unique()])


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S-05:00",
        "%Y-%m-%d %H:%M:%S.0000000",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M",
        "%d-%b-%Y %H:%M",
        "%b %d, %Y %H:%M",
        "%a %d %B %Y %H:%M CET",
        "%d%b%Y:%H:%M:%S",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
        lambda time: int(time.timestamp()),
        lambda time: int(time.timestamp() * 1000),
        lambda time: round(time.timestamp() / 86400 + 25569, 6),
        lambda time: f"{time:%d/%m/%Y %H:%M}".removesuffix(" 00:00"),
        lambda time: f"{time:%F %R}".replace("13 00:00", "12 24:00"),
    ],
)
def test_read_curves_parses_timestamp_formats(tmp_path, time_format):
    readings = to_long(TABLE)
    format_time = time_format if callable(time_format) else lambda time: time.strftime(time_format)
    curves = read_curves(
        write_export(tmp_path, readings.assign(time=readings["time"].map(format_time)))
    )
    assert_curves_equal(curves, TABLE)
    assert curves.grid == HALF_HOURS


def test_long_layout_ignores_metadata_columns(tmp_path):
    readings = to_long(TABLE).rename(columns={"meter": "device"}).assign(quality=1)
    readings.insert(0, "id", range(500, 500 + len(readings)))
    readings["end"] = readings["time"] + pd.Timedelta("30min")
    assert_curves_equal(
        read_curves(write_export(tmp_path, readings.rename(columns={"time": "start"}))), TABLE
    )
    alone = readings[:96].drop(columns=["device", "end"])
    assert_curves_equal(read_curves(write_export(tmp_path, alone, "007.csv")), TABLE[:1])


def test_long_layout_joins_date_and_time_columns(tmp_path):
    split = to_long(TABLE).to_csv(index=False).replace(" ", ",").replace("time", "date,time")
    unquoted = to_long(TABLE).to_csv(index=False).replace(",", " ")
    for content in (split, unquoted):
        assert_curves_equal(read_curves(write_export(tmp_path, content)), TABLE)


def test_read_curves_requires_date_order_if_ambiguous(tmp_path):
    readings = to_long(simulate_table(start="2021-02-01", n_points=48))
    path = write_export(tmp_path, readings, date_format="%d/%m/%Y %H:%M")
    with pytest.raises(InputError, match=r"line \d+: '01/02/2021.*date_order"):
        read_curves(path)
    assert read_curves(path, date_order="dmy").grid.start == datetime(2021, 2, 1)
    assert read_curves(path, date_order="mdy").grid.start == datetime(2021, 1, 2)


@pytest.mark.parametrize(
    "names",
    [
        [f"hh_{i}" for i in range(48)],
        [f"{i // 2}:{i % 2 * 30:02}" for i in range(1, 49)],
        [f"{i // 2 % 24:02}:{i % 2 * 30:02}" for i in range(1, 49)],
        [f"{i // 2}:{i % 2 * 30:02}-{(i + 1) // 2}:{(i + 1) % 2 * 30:02}" for i in range(48)],
    ],
)
def test_days_layout_parses_column_names(tmp_path, names):
    curves = read_curves(write_export(tmp_path, to_days(TABLE, names).assign(total=5.5)))
    assert_curves_equal(curves, TABLE)
    assert curves.grid == HALF_HOURS


def test_wide_layout_infers_grid_from_times_of_day(tmp_path):
    grid = read_curves(write_export(tmp_path, to_days(TABLE.iloc[:, :48]).drop(columns="day"))).grid
    assert (grid.points_per_day, grid.has_dates) == (48, False)


@pytest.mark.parametrize("ids", [["1001", "1002"], ["meter_1", "meter_2"], ["house A", "house B"]])
def test_columns_layout_accepts_any_meter_names(tmp_path, ids):
    table = (simulate_table(ids) * 1000).round().astype(int)
    assert_curves_equal(read_curves(write_export(tmp_path, to_columns(table))), table)


def test_read_curves_merges_multiple_files(tmp_path):
    table = simulate_table(["m2", "m10"])
    for meter in table.index:
        write_export(tmp_path, to_long(table.loc[[meter]]).drop(columns="meter"), f"{meter}.csv")
    write_export(tmp_path, "notes", "README.txt")
    assert_curves_equal(read_curves(tmp_path), table)

    early, late = to_long(table.iloc[:, :48]), to_days(table.iloc[:, 48:])
    paths = [
        write_export(tmp_path, early, "part1.txt"),
        write_export(tmp_path, late, "part2.txt", sep=";"),
    ]
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    joined = write_export(tmp_path, early.to_csv() + to_long(table.iloc[:, 48:]).to_csv(), "joined")
    for source in (paths, str(tmp_path / "part*"), tmp_path / "both.zip", joined):
        assert_curves_equal(read_curves(source), table)


@pytest.mark.parametrize("word", ["", "NA", "n/a", "NaN", "Null", " null ", "#N/A", "-", "?"])
@pytest.mark.parametrize("n_points", [8, 300])
def test_read_curves_recognizes_missing_value_markers(tmp_path, word, n_points):
    rest = ",3.5" * (n_points - 3)
    curves = read_curves(
        write_export(tmp_path, f"a,1.5,{word},2.5{rest}\nb,1.5,2.5,3.5{rest[:-3]}{word}\n")
    )
    assert (curves.values[0, 1], curves.values[1, -1], curves.faults["filled"]) == (2, 3.5, 2)


@pytest.mark.parametrize(
    ("content", "options", "ids", "first_row"),
    [
        ("0.5,1.5\n2,3.5\n", {}, ["0", "1"], [0.5, 1.5]),
        ("a,1,2,3\nb,4,5,6\n", {}, ["a", "b"], [1, 2, 3]),
        ("007,1,2\n008,4,5\n", {}, ["007", "008"], [1, 2]),
        ("nr,t1,t2\n5,1,2\n6,4,5\n", {}, ["5", "6"], [1, 2]),
        ("id,0,1\n5,1.5,2\n6,4,5\n", {}, ["5", "6"], [1.5, 2]),
        (",0,1\n0,1.5,2\n1,4,5\n", {}, ["0", "1"], [1.5, 2]),
        ("0,1,2\n0.5,1.5,2\n1,4,5\n", {}, ["0", "1"], [0.5, 1.5, 2]),
        ('"V1","V2"\n"a",1.5,2\n"b",4,5\n', {}, ["a", "b"], [1.5, 2]),
        ("id,t1,t10,t2\na,1,3,2\n", {}, ["a"], [1, 2, 3]),
        ("id,t1058,t1059,t1060\n,-,-,-\na,1,2,3\n", {}, ["a"], [1, 2, 3]),
        ("a,NA,NA\nb,1.5,2\nc,1,2\n", {}, ["a", "b", "c"], [np.nan, np.nan]),
        ("# my data\n1.5 2 3 4\n1 2 3 4\n", {}, ["0", "1"], [1.5, 2, 3, 4]),
        ("Loads of the year\n\na 1.5 2\nb 1 2\n", {}, ["a", "b"], [1.5, 2]),
        ("id,2021-01-01,2021-02-01,2021-03-01\na,1,3,2\n", {"layout": "wide"}, ["a"], [1, 3, 2]),
        ("jan,feb,name\n1.5,2,a\n4,5,b\n", {}, ["a", "b"], [1.5, 2]),
        ("id,area,t1,t2,t3\na,80,1,2,3\nb,70,4,5,6\n", {}, ["a", "b"], [1, 2, 3]),
        ("id;t1;t2\na;1.234,5;2\nb;4;5\n", {}, ["a", "b"], [1234.5, 2]),
        ('id,t1,t2\na,"1,234.5",2\nb,4,5\n', {}, ["a", "b"], [1234.5, 2]),
        ("id\tt1\tt2\na\t1,234\t2\n", {"decimal": "."}, ["a"], [1234, 2]),
        ("id;t1;t2\na;1.234;2,5\n", {"decimal": ","}, ["a"], [1234, 2.5]),
        ("5,1.5,2\n6,4,5\n", {"first_column": "id"}, ["5", "6"], [1.5, 2]),
        ("5,1.5,2\n6,4,5\n", {"first_column": "value"}, ["0", "1"], [5, 1.5, 2]),
        ("5,1.5,2\n6,4,5\n", {"first_column": "class"}, ["0", "1"], [1.5, 2]),
        ("400.5,410,500\n1.5,2,3\n", {"header": True}, ["0"], [1.5, 2, 3]),
    ],
)
def test_wide_layout_infers_column_roles(tmp_path, content, options, ids, first_row):
    curves = read_curves(write_export(tmp_path, content), **options)
    np.testing.assert_equal((curves.ids.tolist(), curves.values[0].tolist()), (ids, first_row))
    assert (curves.labels is not None) == (options.get("first_column") == "class")


def test_wide_layout_keeps_first_row_with_missing_edges(tmp_path):
    table = to_wide(TABLE).drop(columns="id")
    table.iloc[0, :12] = table.iloc[0, -12:] = np.nan
    np.testing.assert_array_equal(read_curves(write_export(tmp_path, table)).values, table)


def test_read_curves_detects_decimal_comma_after_sample(tmp_path):
    content = "id;t1;t2\n" + "".join(f"m{i};0;1\n" for i in range(200)) + "z;0,5;1\n"
    assert read_curves(write_export(tmp_path, content)).values[-1].tolist() == [0.5, 1]


def test_read_curves_applies_dtype_to_text(tmp_path):
    for layout in (to_wide, to_long):
        values = read_curves(write_export(tmp_path, layout(TABLE)), dtype=np.float32).values
        np.testing.assert_array_equal(values, TABLE.to_numpy(np.float32), strict=True)


def test_issda_layout_handles_daylight_saving(tmp_path):
    def day(number, slots):
        return "".join(f"1392 {number}{slot:02} {slot % 7}.5\n" for slot in slots)

    autumn = day(297, range(1, 49)) + day(298, range(1, 51)) + day(299, [*range(1, 49), 73])
    with zipfile.ZipFile(tmp_path / "File1.txt.zip", "w") as archive:
        archive.writestr("File1.txt", autumn)
    curves = read_curves(tmp_path)
    usual, long_day, after = curves.values.reshape(3, 48)
    assert curves.grid == TimeGrid(datetime(2009, 10, 24), timedelta(minutes=30))
    assert long_day[:6].tolist() == [1.5, 2.5, 4.5, 5.5, 0.5, 1.5]
    assert after.tolist() == usual.tolist()
    assert (curves.faults["repeated_hour"], curves.faults["dropped"]) == (2, 1)

    spring = read_curves(
        write_export(tmp_path, day(452, [1, *range(4, 49)]) + day(453, range(1, 49)))
    )
    np.testing.assert_allclose(spring.values[0], np.tile(usual, 2))


def test_read_curves_requires_resample_for_unequal_lengths(tmp_path):
    forms = {
        "x_TRAIN.tsv": "1\t0\t1\t2\t3\t4\n2\t0\t2\t4\tNaN\tNaN\n",
        "x.ts": "# a\n@classLabel true 1 2\n@data\n0,1,2,3,4:1\n0,2,4:2\n",
        "x.arff": "@attribute a numeric\n" * 5
        + "@attribute c {1,2}\n@DATA\n0,1,2,3,4,1\n0,2,4,?,?,2",
    }
    for name, content in forms.items():
        with pytest.raises(InputError, match=r"from 3 to 5 points.*resample=5"):
            read_curves(write_export(tmp_path, content, name))
        curves = read_curves(tmp_path / name, resample=5)
        assert (curves.values.tolist(), curves.labels.tolist()) == (
            [[0, 1, 2, 3, 4]] * 2,
            ["1", "2"],
        )


def test_read_curves_resamples_files_of_different_lengths(tmp_path):
    paths = [
        write_export(tmp_path, "a,0,2,4\n", "a.csv"),
        write_export(tmp_path, "b,0,4\n", "b.csv"),
    ]
    assert read_curves(paths, resample=5).values.tolist() == [[0, 1, 2, 3, 4]] * 2


@given(st.lists(st.sampled_from(["Müller", "Zoë", *"é€ßØœñ°7a\N{EN DASH}"]), min_size=1))
def test_read_curves_preserves_ids_in_each_encoding(tmp_path, words):
    name = " ".join(["x", *words])
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"):
        path = write_export(tmp_path, f"id,t1,t2\n{name},1,2\n".encode(encoding))
        assert read_curves(path).ids.tolist() == [name]


def test_read_curves_selects_workbook_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        to_wide(TABLE * 2).to_excel(workbook, sheet_name="Doubled", index=False)
        to_wide(TABLE).to_excel(workbook, sheet_name="Plain", index=False)
    with pytest.raises(InputError, match=r"'Doubled', 'Plain'.*sheet"):
        read_curves(tmp_path / "a.xlsx")
    assert_curves_equal(read_curves(tmp_path / "a.xlsx", sheet="plain"), TABLE)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("a.xlsx", "python_calamine", "python-calamine")],
)
def test_read_curves_names_missing_optional_package(tmp_path, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        read_curves(write_export(tmp_path, "x", name))


def test_read_curves_matches_loadtxt_on_ucr_files(data_directory):
    for path in sorted(data_directory.glob("ucr/*_T*.tsv.gz")):
        curves, expected = read_curves(path), np.loadtxt(path)
        known = ~np.isnan(expected[:, 1:])
        np.testing.assert_allclose(curves.values[known], expected[:, 1:][known], rtol=1e-14)
        assert curves.labels.astype(int).tolist() == expected[:, 0].tolist()
    first, *others = map(read_curves, sorted(data_directory.glob("ucr/formats/Gun*")))
    assert len(others) == 4
    for curves in others:
        np.testing.assert_allclose(curves.values, first.values, rtol=1e-14)
        assert curves.labels.tolist() == first.labels.tolist()
    ts, tsv = (
        read_curves(path, resample=100) for path in data_directory.glob("ucr/formats/Pickup*")
    )
    np.testing.assert_allclose(ts.values, tsv.values)


def test_read_curves_reads_real_meter_exports(data_directory):
    full = read_curves(data_directory / "meters/london/MAC000002_full.csv", max_missing=0)
    assert (full.values.shape, full.faults["duplicates"]) == ((1, 24_192), 17)
    assert np.isfinite(full.values).sum() == 24_140
    assert np.nansum(full.values) == pytest.approx(6095.672)
    assert read_curves(data_directory / "meters/london/2013").values.shape == (22, 17_520)
    assert list(read_curves(data_directory / "meters/sgsc/households.csv.gz").set_aside) == [1]
    swiss = data_directory / "meters/swiss/households.csv.gz"
    with gzip.open(swiss) as file:
        expected = np.loadtxt(file, delimiter=",", skiprows=1)
    np.testing.assert_allclose(read_curves(swiss).values, expected[:, 1:], rtol=1e-14)


def test_read_curves_normalizes_no_break_space_in_ids(tmp_path):
    lines = ["meter,time,kwh", "flat 1,2021-01-12 00:00,1", "flat\xa01,2021-01-12 00:30,2"]
    curves = read_curves(write_export(tmp_path, "\n".join(lines)))
    assert (curves.ids.tolist(), curves.values.tolist()) == (["flat 1"], [[1, 2]])


@pytest.mark.parametrize("head_scale", [0, 1, 1e6], ids=["short", "typical", "long"])
def test_wide_text_is_read_whatever_its_first_rows_suggest(tmp_path, monkeypatch, head_scale):
    monkeypatch.setattr("wavemedoids.readers.formats.delimited.PIECE_BYTES", 5000)
    table = simulate_table([f"m{row}" for row in range(600)], 20)
    table.iloc[:200] *= head_scale
    path = write_export(tmp_path, to_wide(table))
    assert_curves_equal(read_curves(path), table)
    assert_curves_equal(read_curves(path, dtype="float32"), table.astype(np.float32))
