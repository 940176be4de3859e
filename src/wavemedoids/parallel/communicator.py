"""MPI collectives that propagate errors. A single process is one rank, and never loads MPI."""

import os
import pickle
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wavemedoids.parallel import threads
from wavemedoids.parallel.launcher import ABORT_DELAY_SECONDS
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.cgroups import read_cpu_quota
from wavemedoids.utils.types import Array

if TYPE_CHECKING:
    from mpi4py import MPI

type Comm = MPI.Intracomm | None

MAX_SPIN_SECONDS = 1e-3
MAX_POLL_SECONDS = 5e-3
POLL_FRACTION = 0.05  # of the time already waited
# MPI-3 counts bytes in 32 bits, so larger messages use the pickle protocol of mpi4py.util.pkl5.
MAX_PLAIN_MESSAGE_BYTES = 2**26
MAX_REDUCTION_ELEMENTS = 2**26


class Communicator:
    """Collective operations that do not deadlock when a rank fails.

    Each starts with `check_errors`. A rank that leaves a `with communicator:` block with an
    exception reports it in the next check, and then all ranks raise it. An exception inside a
    collective cannot be reported to the ranks that wait in it, so it aborts the job.
    """

    def __init__(self, comm: Comm = None) -> None:
        self.rank, self.size = (0, 1) if comm is None else (comm.rank, comm.size)
        self.comm = comm if self.size > 1 else None
        self._node_local_ranks: list[int] | None = None if self.comm else [0]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self.comm is None or hasattr(error, "raised_on_all_ranks"):
            return
        if error is None or isinstance(error, Exception):
            self.check_errors(error)
        else:  # A signal may have interrupted a collective, so the job must abort.
            from mpi4py.run import set_abort_status

            set_abort_status(error)

    def check_errors(self, local_error: Exception | None = None) -> None:
        """Wait for all ranks, and raise the lowest failed rank's error. Call it in long loops."""
        if self.comm is not None:
            self._synchronize(self.comm, local_error)

    def allgather[T](self, value: T) -> list[T]:
        """Return every rank's value."""
        return [value] if self.comm is None else self._exchange(self.comm, "allgather", value)

    def gather[T](self, value: T) -> list[T]:
        """Return every rank's value on rank 0, and an empty list on the others."""
        return [value] if self.comm is None else self._exchange(self.comm, "gather", value) or []

    def broadcast[T](self, value: T) -> T:
        """Return rank 0's value."""
        if self.comm is None:
            return value
        return self._exchange(self.comm, "bcast", None if self.rank else value)

    def alltoall[T](self, values: list[T]) -> list[T]:
        """Send `values[r]` to rank r, and return what each rank sent to this one."""
        return values if self.comm is None else self._exchange(self.comm, "alltoall", values)

    def allreduce_sum(self, array: Array) -> Array:
        """Return the elementwise sum of the ranks' arrays."""
        if self.comm is None:
            return array
        addends = np.ravel(array)
        sums = np.empty(array.size, array.dtype)
        self.check_errors()
        with self._abort_on_error(self.comm):
            for elements in iter_slices(0, array.size, MAX_REDUCTION_ELEMENTS):
                self.comm.Allreduce(addends[elements], sums[elements])
        return sums.reshape(array.shape)

    def run_on_root[T](self, compute: Callable[[], T]) -> T:
        """Call `compute` on rank 0, and return its result on all ranks."""
        return self.broadcast(compute() if self.rank == 0 else None)  # type: ignore[return-value]

    def run_on_each_node[T](self, compute: Callable[[], T]) -> T:
        """Call `compute` on each node's first rank, and return its result on that node's ranks."""
        first = self.get_node_local_ranks()[0]
        return self.allgather(compute() if self.rank == first else None)[first]  # type: ignore[return-value]

    def get_thread_count(self, n_threads: int | None) -> int:
        """Return `n_threads`, or by default this rank's fraction of its host's usable cores."""
        process_count = threads.get_thread_count(n_threads)
        if self.comm is None:
            return process_count
        host_ranks = self.get_host_ranks()
        local_cores = threads.get_cpu_affinity()
        affinities = self.allgather(local_cores)
        if n_threads not in (None, -1):
            return process_count
        ranks_per_core = Counter(core for rank in host_ranks for core in affinities[rank])
        n_cores = sum(1 / ranks_per_core[core] for core in local_cores)
        n_cores = min(n_cores, read_cpu_quota() / len(host_ranks))
        return max(1, min(process_count, int(round(n_cores, 6))))

    def get_host_ranks(self) -> list[int]:
        """Return the ranks with this rank's hostname, which share its cores."""
        hostnames = self.allgather(os.uname().nodename)
        return [rank for rank, name in enumerate(hostnames) if name == hostnames[self.rank]]

    def get_node_local_ranks(self) -> list[int]:
        """Return this rank's node: the ranks of its host that can open the first one's files.

        Containers may have one hostname and private temporary directories, so a probe decides.
        """
        if self._node_local_ranks is None:
            host_ranks = self.get_host_ranks()
            probe_path = ""
            with ExitStack() as stack:
                with suppress(OSError):
                    probe_path = stack.enter_context(tempfile.NamedTemporaryFile()).name
                paths = self.allgather(probe_path)
                visible = (rank for rank in host_ranks if os.access(paths[rank], os.R_OK | os.W_OK))
                leaders = self.allgather(next(visible, self.rank))
            leader = leaders[self.rank]
            members = [rank for rank in host_ranks if leaders[rank] == leader]
            self._node_local_ranks = members if members[0] == leader else [self.rank]
        return self._node_local_ranks

    def _exchange(self, comm: MPI.Intracomm, operation: str, value: object) -> Any:
        """Call the collective `operation` of mpi4py on a picklable `value` of any size."""
        total_bytes = self._synchronize(comm, None, _count_pickled_bytes(value))
        with self._abort_on_error(comm):
            if total_bytes > MAX_PLAIN_MESSAGE_BYTES:
                from mpi4py.util import pkl5

                comm = pkl5.Intracomm(comm)
            return getattr(comm, operation)(value)

    def _synchronize(
        self, comm: MPI.Intracomm, local_error: Exception | None, n_bytes: int = 0
    ) -> int:
        """Raise the lowest failed rank's error, or return the sum of the ranks' `n_bytes`."""
        with self._abort_on_error(comm):
            local_counts = np.array([local_error is not None, n_bytes], np.int64)
            counts = np.zeros_like(local_counts)
            _wait_for_request(comm.Iallreduce(local_counts, counts))
            if not counts[0]:
                return int(counts[1])
            errors = comm.allgather(local_error and _make_picklable(local_error))
        first = next(rank for rank, error in enumerate(errors) if error is not None)
        error = local_error if local_error and first == self.rank else errors[first]
        error.raised_on_all_ranks = True  # type: ignore[union-attr]
        raise error from error.__cause__

    @contextmanager
    def _abort_on_error(self, comm: MPI.Intracomm) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            try:
                message = f"Error: Rank {self.rank} failed inside an MPI collective: {error!r}"
                print(message, file=sys.stderr, flush=True)
                time.sleep(ABORT_DELAY_SECONDS)
            finally:
                comm.Abort(1)


def _wait_for_request(request: MPI.Request) -> None:
    start_time = time.monotonic()
    while not request.Test():  # Poll: MPI_Wait busy-waits and delays SIGINT handling.
        elapsed = time.monotonic() - start_time
        if elapsed > MAX_SPIN_SECONDS:
            time.sleep(min(elapsed * POLL_FRACTION, MAX_POLL_SECONDS))
        else:
            os.sched_yield()


def _count_pickled_bytes(value: object) -> int:
    """Return the size of the pickle of `value`, without copying its contiguous arrays."""
    buffers: list[pickle.PickleBuffer] = []
    n_bytes = len(pickle.dumps(value, protocol=5, buffer_callback=buffers.append))
    return n_bytes + sum(buffer.raw().nbytes for buffer in buffers)


def _make_picklable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
