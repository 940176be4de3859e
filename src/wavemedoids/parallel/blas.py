"""The thread limit of BLAS and LAPACK."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_blas_lock = threading.RLock()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS and LAPACK on one thread, since their rounding depends on the thread count.

    The limit is global, so the lock keeps a concurrent fit from restoring it too early.
    """
    with _blas_lock, _get_blas_controller().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
