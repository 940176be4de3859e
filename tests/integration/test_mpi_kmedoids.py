"""`wm.kmedoids(comm=...)` under a real mpirun."""

import json
import os
import textwrap

import pytest

from tests.support.mpi import run_python

PRELUDE = """
import json, numpy as np, wavemedoids as wm
from mpi4py import MPI
comm = MPI.COMM_WORLD
rng = np.random.default_rng(0)
"""


pytestmark = pytest.mark.mpi


def run_on_ranks(n_ranks, script):
    return run_python("-c", PRELUDE + textwrap.dedent(script), n_ranks=n_ranks)


@pytest.mark.parametrize("n_ranks", [2, 3])
def test_kmedoids_matches_serial_result_for_any_partition(n_ranks):
    run = run_on_ranks(
        n_ranks,
        """
        X = (rng.lognormal(size=(30_000, 5)) * rng.lognormal(size=(30_000, 1))).astype("float32")
        all_weights = rng.random(len(X))
        cases = [
            (30_000, None, dict(method="subsample")),
            (30_000, all_weights, dict(method="subsample", metric="manhattan", fixed=[5, 29_999])),
            (9_000, all_weights, dict(method="subsample", merge="median", subsample_method="pam")),
            (9_000, None, dict(method="subsample", metric="dtw", window=0.3, n_subsamples=1)),
            (9_000, None, dict(method="subsample", metric="cosine", refine=False)),
            (500, all_weights, dict()),
            (500, None, dict(method="pam")),
            (2, None, dict(method="subsample")),
        ]
        for n, weights, options in cases:
            k, weights = min(n, 6), None if weights is None else weights[:n]
            serial = wm.kmedoids(X[:n], k, sample_weight=weights, random_state=1, **options)
            for starts in [0, n // 7, n // 2][: comm.size], [0, 0, n][: comm.size]:
                local = slice(*[*starts, n][comm.rank : comm.rank + 2])
                options["sample_weight"] = None if weights is None else weights[local]
                result = wm.kmedoids(X[local], k, random_state=1, comm=comm, **options)
                assert result.medoids.tolist() == serial.medoids.tolist(), options
                assert (result.centers == serial.centers).all()
                assert (result.labels == serial.labels[local]).all()
                assert result.distortion == serial.distortion
        """,
    )
    assert run.returncode == 0, run.stderr


def test_kmedoids_broadcasts_seed_and_divides_cores():
    run = run_on_ranks(
        2,
        """
        import os
        from wavemedoids.parallel.communicator import Communicator
        seeds = comm.allgather(wm.kmedoids(rng.random((50, 2)), 3, comm=comm).seed)
        assert seeds[0] == seeds[1]
        cores = set().union(*comm.allgather(os.sched_getaffinity(0)))
        assert comm.allreduce(Communicator(comm).get_thread_count(None)) <= max(2, len(cores))
        """,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("X[7, 1] = np.nan", "Row 107 of X contains NaN"),
        ("X = X[:, :1]", "Rank 1 passed n_clusters=3"),
        ("X = 'rows'", "X must contain numbers"),
        ("metric = lambda a, b: 1 / 0", "division by zero"),
    ],
)
def test_kmedoids_raises_error_of_one_rank_on_all(statement, message):
    run = run_on_ranks(
        2,
        f"""
        X, metric = rng.random((100, 2)), lambda a, b: wm.pairwise_distances(a, b)
        if comm.rank == 1:
            {statement}
        try:
            wm.kmedoids(X, 3, metric=metric, method="subsample", comm=comm)
        except Exception as error:
            messages = comm.gather(str(error))
            if comm.rank == 0:
                print(json.dumps(messages))
        """,
    )
    first, second = json.loads(run.stdout)
    assert message in first
    assert first == second


def test_kmedoids_interrupt_on_one_rank_aborts_job():
    run = run_on_ranks(
        2,
        """
        def metric(a, b):
            if comm.rank == 1:
                raise KeyboardInterrupt
            return wm.pairwise_distances(a, b)
        wm.kmedoids(rng.random((100, 2)), 3, metric=metric, method="subsample", comm=comm)
        """,
    )
    assert run.returncode != 0


def test_kmedoids_traffic_matches_documented_formula(pytestconfig):
    run = run_python("-m", "bench.traffic", 200_000, 20, n_ranks=3, cwd=pytestconfig.rootpath)
    byte_counts = dict(field.split("=") for field in run.stdout.split())
    assert int(byte_counts["counted"]) == pytest.approx(int(byte_counts["formula"]), rel=0.1)


def test_connect_to_launcher_rejects_incompatible_library():
    script = "from wavemedoids.parallel import launcher; launcher.connect_to_launcher()"
    run = run_python("-c", script, env=os.environ | {"OMPI_COMM_WORLD_SIZE": "2"})
    assert "Use the mpirun of the MPI library that mpi4py loads" in run.stderr
