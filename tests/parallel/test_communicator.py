"""The collectives under a real mpirun."""

import textwrap

import pytest

from tests.support.mpi import run_python
from wavemedoids.utils.memory import get_memory_limit

pytestmark = pytest.mark.mpi

PRELUDE = """
import numpy as np
from mpi4py import MPI
from wavemedoids.parallel import communicator as module
communicator = module.Communicator(MPI.COMM_WORLD)
rank = communicator.rank
"""


def run_on_ranks(n_ranks, script):
    return run_python("-c", PRELUDE + textwrap.dedent(script), n_ranks=n_ranks, timeout=120)


def test_large_message_protocol_gives_same_results():
    process = run_on_ranks(
        3,
        """
        module.MAX_PLAIN_MESSAGE_BYTES, module.MAX_REDUCTION_ELEMENTS = 0, 4
        with communicator:
            rows = np.full((3, 5), rank)
            assert [part[0, 0] for part in communicator.allgather(rows[:, ::2])] == [0, 1, 2]
            assert [part[0, 0] for part in communicator.gather(rows)] == ([] if rank else [0, 1, 2])
            assert not communicator.broadcast(rows).any()
            assert communicator.alltoall([(rank, r) for r in range(3)])[2] == (2, rank)
            assert communicator.allreduce_sum(rows).tolist() == [[3] * 5] * 3
        """,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.slow
@pytest.mark.skipif(get_memory_limit() < 8e9, reason="needs 8 GB of memory")
def test_message_over_two_gibibytes():
    process = run_on_ranks(
        2,
        """
        with communicator:
            rows = np.zeros(2**31 + 10 if rank else 1, np.uint8)
            rows[-1] = 7
            parts = communicator.gather(rows)
            assert rank or (len(parts[1]), parts[1][-1]) == (2**31 + 10, 7)
        """,
    )
    assert process.returncode == 0, process.stderr


def test_ranks_agree_on_instruction_set():
    process = run_on_ranks(
        2,
        """
        import os, wavemedoids as wm
        X = np.random.default_rng(0).random((2000, 30), np.float32)
        if rank == 1:
            os.environ["WAVEMEDOIDS_ISA"] = "baseline"
        result = wm.kmedoids(np.split(X, 2)[rank], 3, random_state=0, comm=MPI.COMM_WORLD)
        os.environ["WAVEMEDOIDS_ISA"] = "baseline"
        expected = wm.kmedoids(X, 3, random_state=0).distances
        np.testing.assert_array_equal(result.distances, np.split(expected, 2)[rank])
        """,
    )
    assert process.returncode == 0, process.stderr


def test_failure_inside_collective_aborts_job():
    process = run_on_ranks(
        2,
        """
        class FailingComm(MPI.Intracomm):
            def gather(self, value):
                if self.rank == 0:
                    raise MemoryError
                return super().gather(value)

        with module.Communicator(FailingComm(MPI.COMM_WORLD)) as communicator:
            communicator.gather(np.zeros(10**6))
        """,
    )
    assert process.returncode != 0
    assert "Rank 0 failed inside an MPI collective: MemoryError" in process.stderr
