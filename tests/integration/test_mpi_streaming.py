"""The streamed clustering, and the ranks' parts of one output file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.mpi import run_python
from tests.support.streaming import STREAMING_DEFAULTS

pytestmark = pytest.mark.mpi

CLUSTER_SCRIPT = f"""
import sys
from mpi4py import MPI
import wavemedoids as wm
from wavemedoids.medoids import defaults

vars(defaults).update({STREAMING_DEFAULTS})
for by, table_format in ("raw", "csv"), ("shape", "parquet"):
    result = wm.cluster_curves("curves.npy", 4, by=by, random_state=0, comm=MPI.COMM_WORLD)
    result.save(f"{{sys.argv[1]}}-{{by}}", format=table_format)
"""
# Rank 1 finds a different probe file, as on a host with its own directory of the same name.
WRITE_SCRIPT = """
from contextlib import nullcontext
from pathlib import Path
import numpy as np
from mpi4py import MPI
from wavemedoids.output import rank_parts
from wavemedoids.output.csv_writer import write_csv
from wavemedoids.parallel.communicator import Communicator

communicator, senders = Communicator(MPI.COMM_WORLD), set()
rank, gather, rank_parts.MESSAGE_BYTES = communicator.rank, communicator.gather, 1000
if rank == 1:
    Path.read_bytes = lambda path: b"another token"

def record_senders(value):
    messages = gather(value)
    senders.update(sender for sender, message in enumerate(messages) if message)
    return messages

communicator.gather = record_senders
with nullcontext() if rank else open("out/rows.csv", "wb") as file:
    write_csv(file, ["row"], [[np.arange(1000) + 1000 * rank]], communicator)
assert senders == (set() if rank else {1}), senders
"""


def test_streamed_labels_are_identical_on_any_ranks(rng, tmp_path):
    curves = rng.normal(size=(30_001, 12)) + 2 * rng.integers(3, size=(30_001, 1))
    curves[:10_500], curves[-2:] = np.nan, 1e5 * rng.random(12)  # Rank 0 has no valid curve.
    np.save(tmp_path / "curves.npy", curves)
    for name, n_ranks in ("one", None), ("three", 3):
        process = run_python("-c", CLUSTER_SCRIPT, name, n_ranks=n_ranks, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
    for name in ("labels.csv", "set_aside.csv", "model.json"):
        expected = Path(tmp_path, "one-raw", name).read_bytes()
        assert Path(tmp_path, "three-raw", name).read_bytes() == expected
    assert pd.read_csv(tmp_path / "three-raw/labels.csv")["cluster"].value_counts()[3] == 2
    for name in ("labels.parquet", "set_aside.parquet"):
        tables = (pd.read_parquet(tmp_path / f"{run}-shape" / name) for run in ("one", "three"))
        pd.testing.assert_frame_equal(*tables)


def test_only_ranks_without_the_directory_send_their_part(tmp_path):
    (tmp_path / "out").mkdir()
    process = run_python("-c", WRITE_SCRIPT, n_ranks=3, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "out/rows.csv").read_text().split() == ["row", *map(str, range(3000))]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["rows.csv"]
