"""The resources of one read: its threads, its ranks, and the storage of parsed batches."""

import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from operator import call
from typing import IO, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids.data.curves import Curves, get_row_fields
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.storage import translate_scratch_errors
from wavemedoids.parallel.threads import get_thread_count, run_tasks
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.options import ReadOptions
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

type Loader[T] = Callable[[], T]

MAX_PARSER_THREADS = 8  # Each holds a piece of the file and its parsed columns.
MAX_RETAINED_BYTES = 128 << 20  # of parsed batches in memory; the others go to a scratch file
LARGE_INPUT_RATIO = 2


class ReadContext:
    """What every stage of a read needs. All ranks of a node share the file of `store`."""

    def __init__(self, options: ReadOptions, context: ExecutionContext) -> None:
        self.options, self.communicator, self.store = options, context.communicator, context.store
        self.n_threads = min(get_thread_count(context.n_threads), MAX_PARSER_THREADS)
        self.node_ranks, self.log = self.communicator.get_node_local_ranks(), DecisionLog()
        self._lock, self._n_stored_bytes = threading.Lock(), 0
        self._retained: list[_StoredBatch] = []
        self._spill_file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._retained.clear()
        if self._spill_file:
            self._spill_file.close()

    def iter_results[T](self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Yield the tasks' results in order, while threads compute the next few."""
        tasks = iter(tasks)
        first_tasks = list(islice(tasks, 2))
        if self.n_threads == 1 or len(first_tasks) < 2:
            yield from map(call, chain(first_tasks, tasks))
            return
        pool = ThreadPoolExecutor(self.n_threads, "wavemedoids")
        try:
            yield from pool.map(call, chain(first_tasks, tasks), buffersize=2 * self.n_threads)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def store_batch[T](self, batch: T) -> Loader[T]:
        """Keep arrays, in memory or on disk, and return the function that loads them."""
        stored = _StoredBatch(batch)
        with self._lock, translate_scratch_errors():
            self._n_stored_bytes += sum(stored.sizes)
            self._retained.append(stored)
            if self._n_stored_bytes > MAX_RETAINED_BYTES:
                self._spill_file = self._spill_file or tempfile.TemporaryFile()  # noqa: SIM115
                # The batches in memory save little time on a large input, whose keys need room.
                is_large = self._n_stored_bytes > LARGE_INPUT_RATIO * MAX_RETAINED_BYTES
                for _ in range(len(self._retained) if is_large else 1):
                    self._retained.pop().move_to_file(self._spill_file)
        return stored.load

    def map_batches[T, R](self, process: Callable[[T], R], loaders: Sequence[Loader[T]]) -> list[R]:
        """Apply `process` to stored batches, on threads."""
        return run_tasks(lambda index: process(loaders[index]()), len(loaders), self.n_threads)

    def copy_to_all_nodes[T](self, loaders: Sequence[Loader[T]]) -> list[Loader[T]]:
        """Send each batch to one rank of every other node. Return this rank's batches. Collective.

        Afterwards the ranks of a node together hold every batch once.
        """
        communicator, result = self.communicator, list(loaders)
        nodes = set(communicator.allgather(tuple(self.node_ranks))) - {tuple(self.node_ranks)}
        targets = {node[communicator.rank % len(node)] for node in nodes}
        for index in range(max(communicator.allgather(len(loaders))) if nodes else 0):
            batch = loaders[index]() if index < len(loaders) else None
            outgoing = [batch if rank in targets else None for rank in range(communicator.size)]
            incoming = communicator.alltoall(outgoing)
            result += [self.store_batch(batch) for batch in incoming if batch is not None]
        return result

    def allocate_shared_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """Return an array that all ranks of the node can write. Collective."""
        if self.communicator.size == 1:
            return self.store.allocate_array(shape, dtype)
        return self.store.map_region(
            self.communicator.run_on_each_node(
                lambda: self.store.get_region(self.store.allocate_array(shape, dtype))
            )
        )

    def load_on_each_node(self, load: Callable[[], Curves]) -> Curves:
        """Call `load` on one rank per node, and map its arrays on the others. Collective."""
        if self.communicator.size == 1:
            return load()

        def load_regions() -> tuple[Curves, dict[str, Any]]:
            curves = load()
            arrays = {"values": curves.values} | get_row_fields(curves)
            arrays = {name: each for name, each in arrays.items() if each.dtype.kind != "T"}
            regions: dict[str, Any] = {n: self.store.get_region(each) for n, each in arrays.items()}
            return replace(curves, **regions), regions

        curves, regions = self.communicator.run_on_each_node(load_regions)
        arrays: dict[str, Any] = {n: self.store.map_region(each) for n, each in regions.items()}
        return replace(curves, **arrays)

    def map_rows[R](self, process: Callable[[slice], R], array: Array) -> list[R]:
        """Divide the rows of a shared array among the node's ranks and threads. Collective.

        Return the results of the whole node, in the order of the rows.
        """
        self.communicator.check_errors()  # Wait for the writes of the other ranks.
        batches = list(iter_row_batches(0, len(array), max(1, array[:1].size)))
        index, n_ranks = self.node_ranks.index(self.communicator.rank), len(self.node_ranks)
        local = batches[len(batches) * index // n_ranks : len(batches) * (index + 1) // n_ranks]
        return self.gather_on_node(
            run_tasks(lambda task: process(local[task]), len(local), self.n_threads)
        )

    def gather_on_node[T](self, items: list[T]) -> list[T]:
        """Concatenate the lists of the node's ranks. Collective."""
        gathered = self.communicator.allgather(items)
        return [item for rank in self.node_ranks for item in gathered[rank]]


class _StoredBatch:
    """A pickled batch, whose arrays stay in memory without a copy until they move to a file."""

    def __init__(self, batch: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        header = pickle.dumps(batch, 5, buffer_callback=buffers.append)
        self._parts: list[Any] = [memoryview(header), *(buffer.raw() for buffer in buffers)]
        self.sizes = [part.nbytes for part in self._parts]

    def move_to_file(self, file: IO[bytes]) -> None:
        self._location = file.fileno(), file.tell()
        file.writelines(self._parts)
        file.flush()
        self._parts = []

    def load(self) -> Any:
        if not (parts := self._parts):
            parts = [np.empty(size, np.uint8) for size in self.sizes]
            os.preadv(self._location[0], parts, self._location[1])
        return pickle.loads(parts[0], buffers=parts[1:])
