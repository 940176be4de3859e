"""The resources of one job, passed to every function that may be collective."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wavemedoids._kernels.distances import get_instruction_sets
from wavemedoids.parallel.communicator import Comm, Communicator
from wavemedoids.parallel.storage import ArrayStore, SpillingArrayStore
from wavemedoids.parallel.timing import StageTimer

ISA_VARIABLE = "WAVEMEDOIDS_ISA"  # Each kernel call reads it.


@dataclass(frozen=True)
class ExecutionContext:
    """The ranks, threads, array store and stage times of a job. The default is one process.

    `n_threads` is None for all usable cores, which lets small tasks skip counting them.
    """

    communicator: Communicator = field(default_factory=Communicator)
    n_threads: int | None = None
    store: ArrayStore = field(default_factory=SpillingArrayStore)
    timer: StageTimer = field(default_factory=StageTimer)


@contextmanager
def open_context(comm: Comm = None, n_threads: int | None = None) -> Iterator[ExecutionContext]:
    """Yield a context in which an exception on one rank is raised on all. Collective."""
    with Communicator(comm) as communicator:
        if communicator.size > 1:
            _select_common_instruction_set(communicator)
        if communicator.size > 1 or n_threads is not None:
            n_threads = communicator.get_thread_count(n_threads)
        yield ExecutionContext(communicator, n_threads)


def _select_common_instruction_set(communicator: Communicator) -> None:
    """Switch this process to the slowest of the ranks' instruction sets, so all round alike."""
    supported = get_instruction_sets()
    names = set(communicator.allgather(os.environ.get(ISA_VARIABLE) or supported[0]))
    if len(names) > 1 and (candidates := [name for name in supported if name in names]):
        os.environ[ISA_VARIABLE] = candidates[-1]
