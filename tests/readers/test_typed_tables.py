"""Parquet, frames and Arrow streams keep their types and their index."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import wavemedoids as wm
from tests.support.meter_exports import (
    assert_curves_equal,
    simulate_table,
    to_columns,
    to_long,
    to_wide,
)
from wavemedoids.readers import read_curves
from wavemedoids.readers.formats import parquet as parquet_format

TABLE = simulate_table(["a", "b", "c"])
NUMBERED = simulate_table([1001, 1002, 1003])


def test_parquet_restores_range_index(tmp_path):
    frame = pd.DataFrame(np.ones((1025, 20)), pd.RangeIndex(1001, 2026, name="meter"))
    frame.add_prefix("t").to_parquet(tmp_path / "a.parquet", row_group_size=300)
    assert read_curves(tmp_path / "a.parquet").ids.tolist() == list(map(str, frame.index))


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet"])
def test_parquet_partitions_are_columns(tmp_path, pattern):
    readings = to_long(TABLE)
    readings.assign(day=readings.time.dt.day).to_parquet(
        tmp_path / "d", partition_cols=["meter", "day"]
    )
    assert_curves_equal(read_curves(tmp_path / "d" / pattern), TABLE)


@pytest.mark.parametrize("layout", [to_wide, to_long])
def test_parquet_streams_large_row_groups(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(parquet_format, "MAX_TASK_VALUES", 10)
    monkeypatch.setattr(parquet_format, "get_batch_row_count", lambda n_columns: 2)
    layout(TABLE).to_parquet(tmp_path / "a.parquet")
    assert_curves_equal(read_curves(tmp_path / "a.parquet", n_threads=2), TABLE)


def test_parquet_reads_lists_and_binary_ids(tmp_path):
    table = pa.table({"id": [b"\xff\x01", b"\xfe\x01", b"ok"], "load": TABLE.to_numpy().tolist()})
    parquet.write_table(table, tmp_path / "a.parquet")
    assert_curves_equal(
        read_curves(tmp_path / "a.parquet"), TABLE.set_axis(["0xff01", "0xfe01", "ok"])
    )
    frame = pd.DataFrame({"id": TABLE.index, "load": list(TABLE.to_numpy())})
    assert_curves_equal(read_curves(frame), TABLE)


def test_categorical_ids_keep_their_order_of_appearance():
    readings = to_long(TABLE)
    readings["meter"] = pd.Categorical(readings.meter, ["z", "c", "b", "a"])
    assert_curves_equal(read_curves(readings), TABLE)


@pytest.mark.parametrize("layout", [to_wide, to_long, to_columns])
@pytest.mark.parametrize("library", ["pyarrow", "polars", "duckdb"])
def test_read_curves_consumes_arrow_stream(layout, library):
    module, table = pytest.importorskip(library), pa.table(layout(TABLE))
    convert = {
        "pyarrow": table.to_reader,
        "polars": lambda: module.from_arrow(table).lazy(),
        "duckdb": lambda: module.from_arrow(table),
    }
    assert_curves_equal(read_curves(convert[library]()), TABLE)


def test_read_curves_accepts_unnamed_multiindex():
    assert_curves_equal(read_curves(NUMBERED.stack()), NUMBERED)
    assert_curves_equal(read_curves(NUMBERED.set_axis(range(96), axis=1).stack()), NUMBERED)
    index = pd.MultiIndex.from_tuples([(1, 1), (1, 2), (2, 1)])
    frame = to_wide(TABLE).drop(columns="id").set_axis(index)
    assert_curves_equal(read_curves(frame), TABLE.set_axis(["1/1", "1/2", "2/1"]))


@pytest.mark.parametrize(
    "frame",
    [NUMBERED, NUMBERED.T, to_long(NUMBERED), to_wide(NUMBERED), pa.table(to_long(NUMBERED))],
)
def test_frame_ids_keep_their_type(frame):
    curves = read_curves(frame)
    assert_curves_equal(curves, NUMBERED)
    for source in (frame, curves):
        result = wm.cluster_curves(source, 2)
        assert result.ids.tolist() == [1001, 1002, 1003]
        assert len(result.to_frame().join(NUMBERED.iloc[:, 0].rename("x"), how="inner")) == 3
    assert (
        read_curves(frame, per="day").meters.tolist()[::2] == [1001, 1002, 1003]
        if curves.grid
        else True
    )
