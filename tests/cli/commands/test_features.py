import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.mpi import run_python
from wavemedoids.exceptions import InputError, OutputError


@pytest.fixture
def curves(rng, tmp_path):
    values = rng.random((5, 96), np.float32)
    np.save(tmp_path / "curves.npy", values)
    return values


def test_features_matches_wavelet_features(curves, tmp_path):
    flags = ["--wavelet", "sym4", "--transform", "modwt", "--kind", "log", "-o", "new/out.npy"]
    process = run_python("-m", "wavemedoids", "features", "curves.npy", *flags, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    expected = wm.wavelet_features(curves, "sym4", transform="modwt", kind="log")
    np.testing.assert_array_equal(np.load(tmp_path / "new/out.npy"), expected, strict=True)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out.npy"]


def test_features_csv_has_ids_and_scale_names(curves, tmp_path):
    times = pd.date_range("2024-01-01", periods=96, freq="30min")
    ids = ["007", "=1+1", "c", "d", "e"]
    readings = {"meter": np.repeat(ids, 96), "time": np.tile(times, 5), "kwh": curves.ravel()}
    pd.DataFrame(readings).to_csv(tmp_path / "export.csv", index=False)
    run_command("features", tmp_path / "export.csv", "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", index_col="id")
    assert list(table.index) == ["007", "'=1+1", "c", "d", "e"]
    assert list(table.columns[[0, -1]]) == ["2.67-5.33 days", "1-2 hours"]
    np.testing.assert_allclose(table, wm.wavelet_features(curves), rtol=1e-4)

    run_command("features", tmp_path / "export.csv", "--by", "timing", "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").columns[-1] == "at 23-24 hours"


@pytest.mark.parametrize("by", ["rhythm", "raw"])
def test_features_keeps_constant_and_excluded_rows(curves, tmp_path, by):
    curves[1], curves[3, 5:], curves[4, 50] = 0, np.nan, np.nan
    np.save(tmp_path / "curves.npy", curves)
    output = run_command(
        "features", tmp_path / "curves.npy", "--by", by, "-o", tmp_path / "out.csv"
    )
    assert "Flat curves: 1." in output
    assert "written as NaN: 1." in output
    table = pd.read_csv(tmp_path / "out.csv", index_col="id")
    assert table.isna().any(axis=1).tolist() == [False, False, False, True, False]
    assert not table.loc[1].any()


def test_features_error_preserves_existing_files(curves, tmp_path):
    with pytest.raises(OutputError, match="is an input"):
        run_command("features", tmp_path / "curves.npy", "-o", tmp_path / "curves.npy")
    with pytest.raises(OutputError, match=r"\*.csv or \*.npy"):
        run_command("features", tmp_path / "curves.npy", "-o", tmp_path / "out.xlsx")
    np.save(tmp_path / "bad.npy", np.where(curves > 0.9, np.inf, curves))
    with pytest.raises(InputError, match="infinite"):
        run_command("features", tmp_path / "bad.npy", "-o", tmp_path / "curves.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "curves.npy"), curves)
    assert len(list(tmp_path.iterdir())) == 2
