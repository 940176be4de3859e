"""A thread pool for kernels that release the GIL. Unlike OpenMP, it survives fork and SIGINT."""

import functools
import math
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from wavemedoids.utils.cgroups import read_cpu_quota
from wavemedoids.utils.tuning import MAX_TASK_SECONDS, MIN_PARALLEL_SECONDS, TASKS_PER_THREAD
from wavemedoids.utils.validation import check_integer

MAX_POOL_THREADS = 1024
INTERRUPT_KEY = -1  # in the failures of `run_tasks`, whose other keys are task indices


class _WorkerState(threading.local):
    """The failures of the `run_tasks` call that this thread executes, if any."""

    failures: dict[int, BaseException] | None = None


_worker_state = _WorkerState()


@functools.cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=MAX_POOL_THREADS, thread_name_prefix="wavemedoids")


os.register_at_fork(after_in_child=_get_pool.cache_clear)


def get_cpu_affinity() -> set[int]:
    """Return the cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def get_thread_count(n_threads: int | None) -> int:
    """Return `n_threads`, or for None and -1 the usable cores, at most OMP_NUM_THREADS."""
    if n_threads is not None and n_threads != -1:
        return check_integer("n_threads", n_threads)
    variable = os.environ.get("OMP_NUM_THREADS", "")
    limit = int(variable) if variable.isdigit() else math.inf
    return max(1, int(min(len(get_cpu_affinity()), read_cpu_quota(), limit)))


def check_interrupted() -> None:
    """Raise CancelledError in a worker thread if the main thread received SIGINT."""
    if _worker_state.failures and INTERRUPT_KEY in _worker_state.failures:
        raise CancelledError


def run_tasks[T](task: Callable[[int], T], n_tasks: int, n_threads: int | None) -> list[T]:
    """Compute `[task(i) for i in range(n_tasks)]` on threads, raising the first task's error.

    A nested call runs serially, since the threads are already in use.
    """
    check_interrupted()
    is_serial = _worker_state.failures is not None or n_tasks <= 1
    n_threads = 1 if is_serial else get_thread_count(n_threads)
    if n_threads == 1:
        return [task(index) for index in range(n_tasks)]

    results: list[Any] = [None] * n_tasks
    failures: dict[int, BaseException] = {}
    pending = iter(range(n_tasks))

    def run_worker() -> None:
        _worker_state.failures = failures
        try:
            while not failures and (index := next(pending, None)) is not None:
                try:
                    results[index] = task(index)
                except Exception as error:
                    failures[index] = error
        finally:
            _worker_state.failures = None

    # A cancelled future stays in the pool's queue, and must not keep the task's arrays alive.
    worker = weakref.proxy(run_worker)
    futures = [_get_pool().submit(worker) for _ in range(min(n_threads, n_tasks) - 1)]
    try:
        run_worker()
        for future in futures:
            if not future.cancel():
                future.result()
    except BaseException as interrupt:
        failures[INTERRUPT_KEY] = interrupt
        raise
    if failures:
        raise failures[min(failures)]
    return results


def run_ranges[T](
    task: Callable[[int, int], T],
    n_items: int,
    seconds_per_item: float,
    n_threads: int | None,
    multiple: int = 1,
) -> list[T]:
    """Split `range(n_items)` into `task(start, stop)` calls, sized by the estimated cost.

    The boundaries depend on the thread count, so an item's result must not depend on them.
    """
    seconds = n_items * seconds_per_item
    if seconds < MIN_PARALLEL_SECONDS and n_threads is None:
        return [task(0, n_items)]
    n_threads = get_thread_count(n_threads)
    n_balanced = min(2 * seconds / MIN_PARALLEL_SECONDS, TASKS_PER_THREAD * n_threads)
    n_tasks = int(max(1, n_balanced if n_threads > 1 else 1, seconds / MAX_TASK_SECONDS))
    size = max(1, math.ceil(n_items / n_tasks / multiple)) * multiple
    n_tasks = max(1, math.ceil(n_items / size))
    return run_tasks(lambda i: task(i * size, min((i + 1) * size, n_items)), n_tasks, n_threads)
