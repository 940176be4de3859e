"""The quality rules and the transitions give the same files on any number of ranks."""

import pytest

from tests.support.mpi import run_python

SCRIPT = """
import sys
from dataclasses import replace
import numpy as np, wavemedoids as wm
from wavemedoids.datasets import simulate_households
from wavemedoids.parallel.launcher import connect_to_launcher

comm, directory = connect_to_launcher(), sys.argv[1]
meters = simulate_households(25, 14 * 48)
meters.values[12] = np.nancumsum(meters.values[12])
later = replace(meters, values=meters.values[::-1, 5 * 48 :], ids=meters.ids[::-1])
for per in (None, "day"):
    result = wm.cluster_curves(meters, 3, by="profile", per=per, random_state=0, comm=comm)
    result.save(f"{directory}/{per}")
    result.assign(later, comm=comm).save(f"{directory}/{per}/stored")
    wm.load(f"{directory}/{per}").assign(later, comm=comm).save(f"{directory}/{per}/loaded")
"""


@pytest.mark.mpi
def test_quality_and_transitions_are_independent_of_rank_count(tmp_path):
    for name, n_ranks in {"serial": None, "ranks": 3}.items():
        process = run_python("-c", SCRIPT, str(tmp_path / name), n_ranks=n_ranks)
        assert process.returncode == 0, process.stderr
    for name in ("labels.csv", "quality.csv", "transitions.csv", "set_aside.csv"):
        paths = list((tmp_path / "serial").rglob(name))
        assert len(paths) >= 4
        for path in paths:
            other = tmp_path / "ranks" / path.relative_to(tmp_path / "serial")
            assert other.read_text() == path.read_text()
