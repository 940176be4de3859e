"""Ranks divide the parsing, and get the curves of one process."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.meter_exports import simulate_table, to_long, to_wide, write_export
from tests.support.mpi import run_python
from wavemedoids.readers import read_curves

SCRIPT = """
import pickle, sys
from pathlib import Path
import numpy as np
from mpi4py import MPI
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, loading, open_curves, table
from wavemedoids.readers.formats import delimited, parquet

directory, rank = Path(sys.argv[1]), MPI.COMM_WORLD.rank
delimited.PIECE_BYTES, loading.MIN_DIVISIBLE_BYTES = 2000, 10_000
parquet.get_batch_row_count = lambda n_columns: 2
stack_numbers, batches = table.TableBatch.stack_numbers, []
table.TableBatch.stack_numbers = lambda *a: batches.append(1) or stack_numbers(*a)
communicator, results = Communicator(MPI.COMM_WORLD), []
if sys.argv[2] == "hosts":
    communicator.get_node_local_ranks = lambda: [0, 1] if rank < 2 else [2]
for name in sys.argv[3:]:
    try:
        batches.clear()
        context = ExecutionContext(communicator, 1)
        curves = open_curves(directory / name, ReadOptions(), context).raw_curves
        arrays = np.array(curves.values), curves.ids.tolist()
        results.append((*arrays, curves.faults, curves.decisions, len(batches)))
    except InputError as error:
        results.append(str(error))
(directory / f"{rank}.pickle").write_bytes(pickle.dumps(results))
"""


@pytest.mark.mpi
@pytest.mark.parametrize("topology", ["host", "hosts"])
def test_ranks_divide_parsing_and_match_one_process(tmp_path, topology):
    table = simulate_table([f"m{i}" for i in range(30)], start="2020-10-24")
    readings = to_long(table)
    repeated = readings[readings.time.between("2020-10-25 01:00", "2020-10-25 01:30")]
    shuffled = pd.concat([readings, readings[:7], repeated.assign(kwh=9.0)]).sample(
        frac=1, random_state=0
    )
    write_export(tmp_path, shuffled, "long.csv")
    write_export(tmp_path, to_wide(table), "wide.csv")
    shuffled.to_csv(tmp_path / "long.csv.gz", index=False)
    shuffled.to_parquet(tmp_path / "long.parquet", index=False, row_group_size=400)
    (tmp_path / "files").mkdir()
    for meter, rows in readings.groupby("meter"):
        write_export(tmp_path / "files", rows.drop(columns="meter"), f"{meter}.csv")
    write_export(tmp_path, pd.concat([readings, readings[:1].assign(kwh=9.0)]), "conflict.csv")
    write_export(tmp_path, readings.to_csv(index=False) + "m1,2020-10-24,oops\n", "invalid.csv")
    names = ["long.csv", "wide.csv", "long.csv.gz", "long.parquet", "files"]
    run_python("-c", SCRIPT, tmp_path, topology, *names, "conflict.csv", "invalid.csv", n_ranks=3)

    for rank in range(3):
        *results, conflict, invalid = pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())
        assert "'m0' has conflicting readings" in conflict and "line 2882" in invalid
        for name, (values, ids, faults, decisions, n_batches) in zip(names, results, strict=True):
            expected = read_curves(tmp_path / name)
            np.testing.assert_array_equal(values, expected.values)
            assert (ids, decisions) == (expected.ids.tolist(), expected.decisions)
            assert faults == {name: count for name, count in expected.faults.items() if count}
            assert 0 < n_batches < 25
