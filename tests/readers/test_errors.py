"""Invalid or ambiguous input raises an error with the cause and the location."""

import gzip
import io
import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.interval_formats import format_green_button, format_nem12
from tests.support.meter_exports import (
    simulate_table,
    to_columns,
    to_dated_wide,
    to_days,
    to_long,
    to_wide,
    write_export,
)
from wavemedoids.exceptions import InputError, OptionError, WavemedoidsError
from wavemedoids.readers import read_classes, read_curves
from wavemedoids.readers.formats import delimited
from wavemedoids.readers.formats.piece_parser import PieceParser

LONG = to_long(simulate_table())


def test_value_column_cannot_be_the_time(tmp_path):
    with pytest.raises(OptionError, match="holds the times"):
        read_curves(write_export(tmp_path, LONG), value_column="time")


def to_very_wide(table):
    return to_wide(table.iloc[:, [0, 1] * 150])


@pytest.mark.parametrize("layout", [to_wide, to_very_wide, to_long])
@pytest.mark.parametrize("line", [4, 5, 150, -1])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("", "ragged or cut off"),
        (",1,2", "ragged or cut off"),
        (",oops", "'oops' is not a number"),
        (",1_0", "'1_0' is not a number"),
        (",-inf", "'-inf' is infinite"),
        (",1e999", "'1e999' is infinite"),
        (',"1', "quote is unmatched"),
    ],
)
def test_read_curves_locates_invalid_row(
    tmp_path, monkeypatch, layout, line, separator, ending, message
):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 20_000)
    table = layout(simulate_table([f"m{i}" for i in range(160)], 4))
    lines = ["Title", "", *table.to_csv(index=False, date_format="%FT%R").splitlines()]
    line = len(lines) if line < 0 else line
    lines[line - 1] = lines[line - 1].rpartition(",")[0] + ending
    with pytest.raises(InputError, match=rf"export.csv, line {line}\b.*{message}") as error:
        read_curves(write_export(tmp_path, "\n".join(lines).replace(",", separator)))
    assert (error.value.path, error.value.line) == (str(tmp_path / "export.csv"), line)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: the file is empty"),
        ("a.csv", "\ufeff\n \n,,\n", "a.csv: the file is empty"),
        ("a.csv", "id,t1,t2\n", "a.csv: no rows of data"),
        ("a.csv", "id,note\na,b\n", "no column holds numbers"),
        ("a.csv", "1.5\n2.5\n", "at least 2 points"),
        ("a.csv", "5,1.5,2\n6,4,5\n", "first_column to id, class or value"),
        ("a.csv", "t0,t1,t2\n5,1.5,2\n6,4,5\n", "first_column"),
        ("a.csv", "nr,t1,t2\n5,1.5,2\n5,4,5\n", "first_column"),
        ("a.csv", "time,a,b\n0,1.5,2\n1,4,5\n", "'time' holds no dates"),
        ("a.csv", "id,t1,t2\na,1,2\nb,3,4\n\na,1,2\n", "'a' is repeated.*line 2.*line 5"),
        ("a.csv", "id,t1,t2\na,1,2\n,3,4\n", "line 3: the id is empty"),
        ("a.csv", "id,t1,t2\na,1,2\nb,3,4\nTotal,4,6\n", "line 4.*totals"),
        ("a.csv", "id,t1,t2\na,1,5,2,5\nb,3,5,4,5\n", "line 2: 5 cells where the header has 3"),
        ("a.csv", "id\tt1\tt2\na\t1,234\t2\n", "decimal"),
        ("a.csv", "id,t1,t2,t3\na,1,2,oops\n", "line 2, column 't3': 'oops'"),
        ("a.csv", "0.5,oops,1.5\n2.5,3.5,1.5\n1,2,3\n", "line 1, column 2: 'oops'"),
        ("a.csv", "0.5,1.5\n2.5,3.5\noops,1.5\n", "line 3, column 1: 'oops'"),
        ("a.csv", f"id,t1,t2\n{'x' * 300},1,2\n", "line 2.*over 256 bytes"),
        ("a.csv", LONG.assign(kvarh=LONG["kwh"]), "'kwh', 'kvarh'.*value_column"),
        ("a.csv", LONG.assign(kvarh=1.5).drop(columns="meter")[:96], "value_column"),
        ("a.csv", LONG.to_csv(index=False) + "NA,2021-02-30 00:00,1\n", "line 290.*valid time"),
        ("a.csv", LONG.to_csv(index=False) + "NA,,1\n", "line 290.*valid time"),
        ("a.csv", LONG.to_csv(index=False) + ",2021-01-12,1\n", "line 290.*id is empty"),
        ("a.csv", to_dated_wide(simulate_table("aba")), "line 4: the id 'a' is repeated"),
        ("a.csv", to_columns(simulate_table("aba")), "'a' heads two columns"),
        ("a.csv.gz", gzip.compress(LONG.to_csv().encode())[:-200], "a.csv.gz: damaged"),
        ("a.csv", to_long(simulate_table(step="MS")), "months are no regular step"),
        (
            "a.csv",
            to_days(simulate_table("a"), [f"v{n}" for n in range(48)]).iloc[:, 1:],
            "layout='days' or layout='col",
        ),
        ("a.csv.gz", b"id,t1,t2", "a.csv.gz: damaged"),
        ("a.zip", b"PK\3\4", "a.zip: damaged"),
        ("a.parquet", b"PAR1", "a.parquet: damaged"),
        ("a.xlsx", b"PK\3\4", "a.xlsx: damaged"),
        ("a.npy", b"", "a.npy: truncated"),
        ("a.ts", "@data\n1,2\n1,x\n", "a.ts, line 3: 'x' is not a number"),
        ("a.arff", "@attribute a real\n@attribute b real\n@data\n1\n", "a.arff, line 4"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_read_curves_rejects_invalid_file(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_curves(write_export(tmp_path, content, name))


def test_read_curves_column_options_resolve_ambiguity(tmp_path):
    path = write_export(tmp_path, LONG.assign(kvarh=LONG["kwh"] * 2, site=LONG["meter"] + "!"))
    curves = read_curves(path, value_column="KVARH", meter_column="5")
    np.testing.assert_array_equal(curves.values, simulate_table() * 2)
    assert curves.ids[0] == "007!"
    with pytest.raises(OptionError, match="value_column='kw' is none of the columns 'meter'"):
        read_curves(path, value_column="kw")


def test_read_curves_rejects_incompatible_files(tmp_path):
    wide = write_export(tmp_path, to_wide(simulate_table()), "wide.csv")
    for other, message in [
        (LONG, "cannot be one input"),
        (to_wide(simulate_table("x", 5)), "points"),
    ]:
        with pytest.raises(InputError, match=f"wide.csv.*export.csv.*{message}"):
            read_curves([wide, write_export(tmp_path, other)])
    with pytest.raises(InputError, match=r"nothing.csv: does not exist"):
        read_curves([wide, tmp_path / "nothing.csv"])


def build_seed_files():
    table, seeds = simulate_table(n_points=8, step="6h"), {}
    for layout in (to_wide, to_long, to_days, to_columns, to_dated_wide):
        seeds[f"{layout.__name__}.csv"] = layout(table).to_csv(index=False)
    seeds["very_wide.csv"] = to_very_wide(table).to_csv(index=False, header=False)
    seeds["german.csv"] = to_long(table).to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %R")
    seeds["issda.txt"] = "".join(f"{m} 298{s:02} 0.{s % 7}\n" for m in (1, 2) for s in range(1, 51))
    seeds["a_TRAIN.tsv"] = "1\t0.5\t2\t3\n2\t4\tNaN\t6\n"
    seeds["a.ts"] = "@classLabel true 1 2\n@data\n0,1,2:1\n0,2,4:2\n"
    seeds["a.arff"] = "@attribute a real\n@attribute b real\n@attribute c {x}\n@data\n1,2,x\n"
    half_hours = simulate_table(["a", "b"], 48)
    seeds["nem12.csv"] = format_nem12(half_hours)
    seeds["a.xml"] = format_green_button(half_hours.iloc[:, :3])
    seeds["index.csv"] = to_long(half_hours).assign(time=[*range(48)] * 2).to_csv(index=False)
    seeds["channels.csv"] = "d;h;kind;Wh\n" + "".join(
        f"13/01/2021;{hour};{kind};{hour},5\n" for hour in range(1, 25) for kind in ("in", "out")
    )
    seeds["zones.csv"] = to_long(table).to_csv(date_format="%FT%R+01:00") + "Total,,,1\n"
    seeds = {name: content.encode() for name, content in seeds.items()}
    seeds["utf16.csv"] = seeds["to_long.csv"].decode().encode("utf-16")
    seeds["a.csv.gz"] = gzip.compress(seeds["to_long.csv"], mtime=0)
    for name, write in {
        "a.npy": lambda file: np.save(file, table.to_numpy()),
        "a.zip": lambda file: to_long(table).to_csv(
            file, compression={"method": "zip", "archive_name": "a.zip.csv"}
        ),
        "a.parquet": to_long(table).to_parquet,
        "a.xlsx": to_wide(table).to_excel,
    }.items():
        write(file := io.BytesIO())
        seeds[name] = file.getvalue()
    return seeds


SEEDS = build_seed_files()
FRAGMENTS = [
    *(bytes([byte]) for byte in b"\n\r\0\t ,;|\"'-+.:/eZT019\xff\xe9"),
    *(b"NaN", b"inf", b"1e308", b"-1e308", b"9" * 25, b"9999", b"0001", b"24:00", b"+99:99"),
    *("\ufeff".encode(), "²".encode(), "٣".encode(), b"id", b"time", b"total", b"12:61"),
]
OPTIONS = st.sampled_from(
    [
        *[{}] * 8,
        *({"layout": layout} for layout in ("wide", "long", "days", "columns", "issda")),
        *({"first_column": role} for role in ("id", "class", "value")),
        *({"per": "day"}, {"per": "week"}, {"step": "1d"}, {"registers": "diff"}, {"resample": 5}),
        *({"header": True}, {"header": False}, {"timezone": "Asia/Tokyo"}, {"dtype": "float32"}),
        *({"start": "2021-01-13"}, {"decimal": ","}, {"time_column": "1"}, {"value_column": "2"}),
        *({"channel": "in"}, {"channel": "in-out"}, {"channel_column": "3"}, {"meter_column": "2"}),
        *({"timestamps": "end", "step": "1d"}, {"timezone": "UTC", "input_timezone": "Asia/Tokyo"}),
    ]
)
EDITS = st.tuples(
    st.integers(0, 9999),
    st.sampled_from([0, 0, 1, 1, 2, 5, 30, 9999]),
    st.sampled_from([b"", *FRAGMENTS]) | st.binary(max_size=6),
    st.booleans(),
)


@pytest.mark.slow
@settings(max_examples=int(os.environ.get("WAVEMEDOIDS_FUZZ_EXAMPLES", 250)))
@given(st.sampled_from(sorted(SEEDS)), st.lists(EDITS, max_size=4), OPTIONS)
def test_read_curves_fuzzed_input_returns_curves_or_typed_error(name, edits, options):
    content = SEEDS[name]
    for position, length, new, everywhere in edits:
        offset = position % (len(content) + 1)
        old = content[offset : offset + length]
        replaced = everywhere and 0 < length <= 2 and old
        content = (
            content.replace(old, new)
            if replaced
            else content[:offset] + new + content[offset + length :]
        )
    with tempfile.TemporaryDirectory() as directory:
        path = write_export(Path(directory), content, name)
        try_reading(lambda: read_classes(path), name)
        curves = try_reading(lambda: read_curves(path, **options), name)
        with mock.patch.object(PieceParser, "_has_only_data_rows", return_value=False):
            cell_by_cell = try_reading(lambda: read_curves(path, **options), name)
    assert (curves is None) == (cell_by_cell is None)
    if curves is not None:
        assert np.isfinite(np.delete(curves.values, list(curves.set_aside), axis=0)).all()
        assert len(set(curves.ids)) == len(curves.values) > 0
        assert curves.ids.tolist() == cell_by_cell.ids.tolist()
        np.testing.assert_allclose(curves.values, cell_by_cell.values, rtol=1e-6)


def try_reading(read, name):
    """Return the result, or None after a library error that names its file, row or option."""
    try:
        return read()
    except WavemedoidsError as error:
        assert name in str(error) or str(error).startswith(("Row ", "per=", "step=", "start "))
        return None
