"""Opening sources, alone and under MPI."""

import gc
import json
import tracemalloc
import weakref
from unittest import mock

import numpy as np
import pytest

from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_long, to_wide, write_export
from tests.support.mpi import run_python
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, loading, open_curves, read_curves


def test_open_curves_reads_only_requested_rows_of_npy(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float32, (30_000_000, 48))  # sparse
    tracemalloc.start()
    opened = open_curves(tmp_path / "a.npy", ReadOptions(), ExecutionContext())
    batch = opened.read_batch(slice(29_000_000, 29_020_000), check_finite=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert opened.metadata.ids is None
    assert batch.values.dtype == np.float32
    assert peak < 2 * batch.values.nbytes


@pytest.mark.parametrize("options", [{}, {"per": "day"}])
def test_open_curves_leaves_no_scratch_file(tmp_path, monkeypatch, options):
    path = write_export(tmp_path, to_long(simulate_table()))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    opened = open_curves(path, ReadOptions.from_keywords(**options), ExecutionContext())
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(
        next(opened.iter_batches()).values.ravel(), simulate_table().to_numpy().ravel()
    )


MPI_SCRIPT = """
import json, sys
from mpi4py import MPI
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, open_curves

communicator, results = Communicator(MPI.COMM_WORLD), []
for path, per in zip(sys.argv[1:], (None, None, "day", None)):
    try:
        options = ReadOptions.from_keywords(per=per)
        source = open_curves(path, options, ExecutionContext(communicator, 1))
        n_curves, rank = source.schema.n_curves, communicator.rank
        rows = slice(n_curves * rank // 2, n_curves * (rank + 1) // 2)
        ids = sum(communicator.allgather(source.metadata.get_ids(rows).tolist()), [])
        total = sum(communicator.allgather(source.read_batch(rows).values.sum()))
        results.append([ids, round(total, 6), source.get_quality_counts(communicator)["filled"]])
    except InputError as error:
        results.append(communicator.allgather(str(error)))
if communicator.rank == 0:
    print(json.dumps(results))
"""


@pytest.mark.mpi
def test_open_curves_on_ranks_matches_single_process(tmp_path, monkeypatch):
    table = simulate_table()
    table.iloc[:, 9] = np.nan
    wide, long = (
        write_export(tmp_path, to_wide(table), "wide.csv"),
        write_export(tmp_path, to_long(table)),
    )
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    process = run_python(
        "-c", MPI_SCRIPT, wide, long, long, write_export(tmp_path, "", "bad.csv"), n_ranks=2
    )
    *results, errors = json.loads(process.stdout)
    expected = [read_curves(wide), read_curves(long), read_curves(long, per="day")]
    assert results == [[c.ids.tolist(), round(c.values.sum(), 6), 3] for c in expected]
    assert errors == [f"{tmp_path / 'bad.csv'}: the file is empty."] * 2
    assert not list((tmp_path / "scratch").glob("tmp*"))


def test_check_command_reports_layout_and_quality_counts(tmp_path):
    table = simulate_table(["ok", "dead", "solar", "gone"])
    table.iloc[0, 5], table.iloc[1], table.iloc[2, 7], table.iloc[3, 10:] = np.nan, 0, -1, np.nan
    content = to_long(table).to_csv(index=False) + "dead,2021-01-12,0\ndead,1970-01-01,0\n"
    lines = run_command("check", write_export(tmp_path, content)).splitlines()
    assert lines[0].endswith("commas, a reading per row (meter 'meter', time 'time', value 'kwh')")
    assert "Decision   The meter is 'meter' (to change: --meter-column)." in lines
    assert lines[1:11] == [
        "Curves     4 of 96 points, float64",
        "Step       30 minutes",
        "Unit       kWh",
        "Span       2021-01-12 00:00 to 2021-01-13 23:30",
        "Gaps       missing points filled: 1",
        "Duplicates exact duplicates counted once: 1",
        "Dropped    readings with a stray timestamp: 1",
        "Set aside  1 curve (lacks more than 25% of its points): 'gone'",
        "Flat       1 curve: 'dead'",
        "Negative   1 curve: 'solar'",
    ]


MODEL_OPTIONS = {"per": "day", "step": "1 hour", "max_missing": 0.5}


@pytest.mark.parametrize(
    ("layout", "keywords", "n_points", "expected"),
    [
        (to_long, {}, 24, ("day", "1 hour", 0.5)),
        (to_long, {"per": None, "max_missing": 0.25}, 48, (None, "1 hour", 0.25)),
        (to_wide, {}, 96, (None, None, 0.5)),
    ],
)
def test_open_curves_applies_defaults_in_one_parse(tmp_path, layout, keywords, n_points, expected):
    path, options = (
        write_export(tmp_path, layout(simulate_table())),
        ReadOptions.from_keywords(**keywords),
    )
    with mock.patch.object(loading, "load_files", wraps=loading.load_files) as load_files:
        source = open_curves(path, options, ExecutionContext(), MODEL_OPTIONS)
    assert load_files.call_count == 1
    assert source.schema.n_points == n_points
    assert tuple(source.options[name] for name in MODEL_OPTIONS) == expected


def test_read_curves_rejects_unknown_keyword():
    with pytest.raises(TypeError, match="'colour'"):
        read_curves(np.ones((2, 4)), colour="red")


@pytest.mark.parametrize("layout", [to_wide, to_long])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_values_are_freed_without_garbage_collection(tmp_path, layout, suffix):
    getattr(layout(simulate_table()), f"to_{suffix}")(path := tmp_path / f"a.{suffix}", index=False)
    gc.disable()
    try:
        reference = weakref.ref(read_curves(path).values)
        assert reference() is None
    finally:
        gc.enable()
