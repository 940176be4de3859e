import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.exceptions import OptionError, OutputError
from wavemedoids.output.parquet_writer import write_parquet


@pytest.fixture
def curves(rng):
    values = rng.random((30, 48))
    values[3], values[7] = np.nan, 1
    return wm.Curves(values, ids=np.array(["=1+1", "007", *(f"ü{i}" for i in range(28))]))


def read_written_table(header, batches):
    file = io.BytesIO()
    write_parquet(file, header, batches)
    return pd.read_parquet(file)


def test_write_parquet_splits_matrices_and_skips_empty_batches():
    batches = [[[], np.empty((0, 2))], [["a"], np.array([[1, np.nan]])], [["b"], np.ones((1, 2))]]
    expected = pd.DataFrame({"id": ["a", "b"], "x": [1.0, 1], "y": [np.nan, 1]})
    pd.testing.assert_frame_equal(read_written_table(["id", "x", "y"], batches), expected)


def test_write_parquet_without_rows_has_the_columns():
    assert read_written_table(["id", "x"], []).columns.tolist() == ["id", "x"]


def test_write_parquet_replaces_lone_surrogates():
    assert read_written_table(["id"], [[np.array(["a\udcff"])]])["id"].tolist() == ["a?"]


def test_save_as_parquet_keeps_ids_and_values(curves, tmp_path):
    result = wm.cluster_curves(curves, 3, by="timing", random_state=0)
    result.save(tmp_path, format="parquet")
    labels = pd.read_parquet(tmp_path / "labels.parquet")
    assert labels["id"].tolist() == curves.ids.tolist()
    np.testing.assert_array_equal(labels["cluster"], result.labels)
    np.testing.assert_array_equal(labels["distance"], result.distances)
    excluded = pd.read_parquet(tmp_path / "set_aside.parquet")
    assert dict(zip(excluded["row"], excluded["reason"], strict=True)) == result.set_aside
    assert result.set_aside == {3: "no readings", 7: "flat"}


def test_save_removes_the_tables_of_the_other_format(curves, tmp_path):
    result = wm.cluster_curves(curves, 3, random_state=0)
    for table_format in ("csv", "parquet", "csv"):
        result.save(tmp_path, format=table_format)
        files = json.loads((tmp_path / "summary.json").read_text())["files"]
        assert sorted(files) == sorted(os.listdir(tmp_path))
        assert [name for name in files if "labels" in name] == [f"labels.{table_format}"]


def test_save_rejects_unknown_format_and_foreign_file(curves, tmp_path):
    result = wm.cluster_curves(curves, 3, random_state=0)
    with pytest.raises(OptionError, match="format"):
        result.save(tmp_path, format="xlsx")
    (tmp_path / "labels.parquet").write_text("user data")
    with pytest.raises(OutputError, match=r"labels\.parquet is not part"):
        result.save(tmp_path, format="parquet")


def test_commands_write_parquet(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("curves.npy", values := rng.random((30, 48)))
    run_command("cluster", "curves.npy", "-k", 3, "-o", "out", "--format", "parquet")
    run_command("assign", "out", "curves.npy", "-o", "assigned", "--format", "parquet")
    assigned = pd.read_parquet("assigned/labels.parquet")
    assert assigned["cluster"].equals(pd.read_parquet("out/labels.parquet")["cluster"])
    assert not assigned["moved"].any() and not Path("assigned/labels.csv").exists()
    run_command("features", "curves.npy", "-o", "features.parquet")
    features = pd.read_parquet("features.parquet").set_index("id")
    np.testing.assert_array_equal(features, wm.wavelet_features(values))


@pytest.mark.parametrize("table_format", ["csv", "parquet"])
def test_assign_joins_and_writes_labels_without_pandas(curves, tmp_path, table_format):
    wm.cluster_curves(curves, 3, random_state=0).save(tmp_path / "old", format=table_format)
    code = f"""if True:
        import sys, numpy as np, wavemedoids as wm
        curves = wm.Curves(np.eye(3, 48), ids=np.array(["new", "ü5", "=1+1"]))
        wm.load("old").assign(curves).save("new", format={table_format!r})
        assert "pandas" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    transitions = json.loads((tmp_path / "new/summary.json").read_text())["transitions"]
    assert (transitions["new"], transitions["absent"]) == (1, 28)
