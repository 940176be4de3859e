import json

import numpy as np
import pandas as pd
import pytest

from tests.support.mpi import run_python

SCRIPT = """
import sys
import wavemedoids as wm
from mpi4py import MPI
from wavemedoids.datasets import simulate_households
from wavemedoids.pipeline.accumulators import variance

variance.MAX_SAMPLE_SIZE = 300
meters = simulate_households(40, 14 * 48)
metadata = {"id": meters.ids, "kind": meters.labels, "rooms": range(40)}
options = {"by": "profile", "per": "day", "random_state": 0, "comm": MPI.COMM_WORLD}
wm.cluster_curves(meters, 4, metadata=metadata, **options).save(sys.argv[1])
"""


@pytest.mark.mpi
def test_cluster_tables_are_independent_of_ranks(tmp_path):
    directories = {n_ranks: tmp_path / str(n_ranks) for n_ranks in (1, 3)}
    for n_ranks, directory in directories.items():
        process = run_python("-c", SCRIPT, str(directory), n_ranks=n_ranks)
        assert process.returncode == 0, process.stderr
    for name in ("groups.csv", "typical_profiles.csv", "group_metadata.csv"):
        frames = (pd.read_csv(directory / name) for directory in directories.values())
        pd.testing.assert_frame_equal(*frames, rtol=1e-10)
    first, second = (json.loads((d / "summary.json").read_text()) for d in directories.values())
    assert first["explained_variance"] == second["explained_variance"]
    assert np.isclose(first["explained_variance"]["n_curves"], 290, atol=20)
