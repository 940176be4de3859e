import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.results import read_without_times
from wavemedoids.data import Curves
from wavemedoids.exceptions import OutputError
from wavemedoids.output.artifacts import ARTIFACTS
from wavemedoids.utils.journal import STAGING_PREFIX


@pytest.fixture
def result(households):
    return wm.cluster_curves(households, 4, by="timing", random_state=7)


@pytest.fixture
def small_result(rng):
    return wm.cluster_curves(rng.random((20, 8)), 2)


def read_tree(directory):
    return {
        str(p.relative_to(directory)): p.is_file() and read_without_times(p)
        for p in directory.rglob("*")
    }


def test_save_writes_all_files(result, tmp_path):
    directory = tmp_path / "new/deep/out"
    result.save(directory)
    summary = json.loads((directory / "summary.json").read_text())
    assert sorted(summary.pop("files")) == sorted(os.listdir(directory))
    assert {"read", "search", "labels", "sums", "write"} < summary.pop("stage_seconds").keys()
    assert summary == result.summary() and os.listdir(tmp_path) == ["new"]
    assert directory.stat().st_mode == directory.parent.stat().st_mode
    assert (summary["n_curves"], summary["n_clusters"], summary["seed"]) == (120, 4, 7)
    assert summary["medoids"] == result.medoids.tolist() and summary["version"] == wm.__version__
    assert summary["options"]["by"] == "timing"

    def read_table(name):
        return pd.read_csv(directory / name, index_col=0)

    labels = read_table("labels.csv")
    assert [labels.index.name, *labels] == ["id", "cluster", "distance"]
    assert labels.index.tolist() == result.ids.tolist()
    np.testing.assert_allclose(labels, np.column_stack([result.labels, result.distances]))
    assert read_table("set_aside.csv").set_index("row")["reason"].to_dict() == result.set_aside
    np.testing.assert_allclose(read_table("medoids.csv").T, result.medoid_curves())
    np.testing.assert_allclose(read_table("group_means.csv").T, result.group_means())
    np.testing.assert_allclose(read_table("group_sums.csv").T, result.group_sums())
    assert read_table("medoids.csv").index[1] == "2021-02-01 00:30:00"


def test_save_writes_ids_as_text(rng, tmp_path):
    ids = ["007", "-5", "NA", "Zürich, Süd", '=HYPERLINK("x")', "@A1"]
    wm.cluster_curves(Curves(rng.random((6, 8)), np.array(ids)), 2).save(tmp_path)
    written = pd.read_csv(tmp_path / "labels.csv", dtype=str, keep_default_na=False)["id"]
    assert written.tolist() == [*ids[:4], "'" + ids[4], "'@A1"]


def test_save_replaces_only_earlier_result(result, small_result, tmp_path):
    (tmp_path / "out/user").mkdir(parents=True)
    (tmp_path / "out/user/labels.csv").write_text("user data")
    (tmp_path / "out/notes.txt").write_text("user data")
    user_files = read_tree(tmp_path / "out")
    result.save(tmp_path / "out")
    small_result.save(tmp_path / "out")
    small_result.save(tmp_path / "reference")
    assert read_tree(tmp_path / "out") == user_files | read_tree(tmp_path / "reference")


@pytest.mark.parametrize("name", ["labels.csv", "summary.json", "report.html", "meters.csv"])
def test_save_rejects_unlisted_file_with_artifact_name(small_result, tmp_path, name):
    (tmp_path / name).write_text('{"files": ["summary.json"]}')
    before = read_tree(tmp_path)
    with pytest.raises(OutputError, match=f"{name} is not part of an earlier result"):
        small_result.save(tmp_path)
    assert read_tree(tmp_path) == before


def test_assignment_save_does_not_delete_model(result, households, tmp_path):
    result.save(tmp_path)
    with pytest.raises(OutputError, match=r"contains model\.json"):
        result.assign(households).save(tmp_path)


def test_save_rejects_file_as_directory(small_result, tmp_path):
    (tmp_path / "file").touch()
    for path in ("file", "file/out"):
        with pytest.raises(OutputError, match="file is not a directory"):
            small_result.save(tmp_path / path)


def test_save_preserves_working_directory_and_symlink(small_result, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path / "real")
    small_result.save(".")
    small_result.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and Path("labels.csv").exists()


@pytest.mark.parametrize("error", [OSError("No space left"), KeyboardInterrupt()])
def test_save_rolls_back_after_failure_at_any_step(
    result, small_result, tmp_path, monkeypatch, error
):
    result.save(tmp_path / "out")
    before, rename = read_tree(tmp_path), Path.rename

    def raise_error(*args):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr("wavemedoids.output.report.html.render_report", raise_error)
        for name in ("out", "absent/too"):
            with pytest.raises(type(error)):
                small_result.save(tmp_path / name)
            assert read_tree(tmp_path) == before

    for failing_call in range(15):  # 8 files are removed, and 7 added
        calls = iter(range(100))

        def rename_then_fail(*paths, calls=calls, failing_call=failing_call):
            rename(*paths)
            if next(calls) == failing_call:
                raise error

        monkeypatch.setattr(Path, "rename", rename_then_fail)
        with pytest.raises(type(error)):
            small_result.save(tmp_path / "out")
        assert read_tree(tmp_path) == before


def test_save_removes_only_abandoned_staging_directories(small_result, tmp_path, monkeypatch):
    abandoned = tmp_path / f"{STAGING_PREFIX}killed"
    abandoned.mkdir()
    (abandoned / "lock").touch()
    pending = ["quick"]

    def save_during_other_save(analysis):
        if pending:
            small_result.save(tmp_path / pending.pop())

    monkeypatch.setitem(ARTIFACTS, "nested.txt", save_during_other_save)
    small_result.save(tmp_path / "slow")
    assert sorted(os.listdir(tmp_path)) == ["quick", "slow"]


def test_registered_artifact_is_written_listed_and_removed(small_result, tmp_path, monkeypatch):
    monkeypatch.setitem(ARTIFACTS, "k.txt", lambda analysis: lambda: str(len(analysis.data.sizes)))
    small_result.save(tmp_path)
    assert (tmp_path / "k.txt").read_text() == "2"
    assert "k.txt" in json.loads((tmp_path / "summary.json").read_text())["files"]
    monkeypatch.setitem(ARTIFACTS, "k.txt", lambda analysis: None)
    small_result.save(tmp_path)
    assert not (tmp_path / "k.txt").exists()
