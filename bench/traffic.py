"""Count the bytes that `wm.kmedoids` sends between ranks, beside the manual's formula.

mpirun -n 4 python -m bench.traffic [N_ROWS [K]]
"""

import pickle
import sys

from mpi4py import MPI

import wavemedoids as wm
from bench import datasets

N_FEATURES = 10


def predict_traffic(n_rows, k, n_ranks, n_rounds, row_bytes=4 * N_FEATURES):
    """Return the bytes that docs/explanation/mpi.md predicts, for defaults and n_rows >= 20,000."""
    subsample_size = min(max(2500, 20 * k), n_rows / 8)
    coreset_size = 8 * max(200, 3 * k)
    warm_start_size = 5000 * k if n_rows >= 25_000 * k and k <= 200 else 0
    n_sent_rows = 8 * subsample_size + 2 * coreset_size + warm_start_size + 32 * k * n_rounds
    bytes_per_rank = 21 * coreset_size + 16_000 + n_rounds * k * (2100 + 37 * row_bytes)
    return (
        (1 - 1 / n_ranks) * n_sent_rows * row_bytes
        + (n_ranks - 1) * bytes_per_rank
        + 500 * n_ranks**2
    )


class CountingComm:
    """An mpi4py communicator that counts the bytes delivered to other ranks, ignoring routing."""

    def __init__(self, comm):
        self.comm, self.rank, self.size, self.sent_bytes = comm, comm.rank, comm.size, 0

    def allgather(self, value):
        self.sent_bytes += len(pickle.dumps(value)) * (self.size - 1)
        return self.comm.allgather(value)

    def gather(self, value):
        if self.rank != 0:
            self.sent_bytes += len(pickle.dumps(value))
        return self.comm.gather(value)

    def bcast(self, value):
        if self.rank == 0:
            self.sent_bytes += len(pickle.dumps(value)) * (self.size - 1)
        return self.comm.bcast(value)

    def alltoall(self, values):
        for rank, value in enumerate(values):
            if rank != self.rank:
                self.sent_bytes += len(pickle.dumps(value))
        return self.comm.alltoall(values)

    def Iallreduce(self, send_buffer, receive_buffer):  # noqa: N802  (mpi4py's name)
        if self.rank != 0:
            self.sent_bytes += 2 * send_buffer.nbytes  # a reduction and a broadcast
        return self.comm.Iallreduce(send_buffer, receive_buffer)

    def Allreduce(self, send_buffer, receive_buffer):  # noqa: N802  (mpi4py's name)
        self.Iallreduce(send_buffer, receive_buffer).Wait()


def main(n_rows=1_000_000, k=30):
    comm = CountingComm(MPI.COMM_WORLD)
    rows = datasets.simulate_rows("features", n_rows // comm.size, N_FEATURES, seed=comm.rank)
    n_rounds = wm.kmedoids(rows, k, method="subsample", random_state=0, comm=comm).n_iter
    counted_bytes = MPI.COMM_WORLD.allreduce(comm.sent_bytes)
    if comm.rank == 0:
        predicted_bytes = predict_traffic(n_rows, k, comm.size, n_rounds)
        print(
            f"n={n_rows} k={k} ranks={comm.size} rounds={n_rounds} "
            f"counted={counted_bytes} formula={predicted_bytes:.0f}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
