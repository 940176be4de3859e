"""Checks of memory, made before an array whose size depends on the input is allocated."""

import math
import os

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids.exceptions import ResourceError
from wavemedoids.utils.cgroups import read_memory_limit
from wavemedoids.utils.formatting import format_bytes
from wavemedoids.utils.types import Array

MIN_CHECKED_BYTES = 10**7


def get_memory_limit() -> int:
    """Return the bytes of physical memory, or the limit of this process's cgroups if lower."""
    return int(min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), read_memory_limit()))


def check_memory(n_bytes: int, name: str) -> None:
    """Raise ResourceError if `name`, which needs `n_bytes`, exceeds `get_memory_limit`."""
    if n_bytes > MIN_CHECKED_BYTES and n_bytes > (limit := get_memory_limit()):
        owner = "this job's cgroup allows" if limit == read_memory_limit() else "this machine has"
        raise ResourceError(
            f"Cannot allocate {name}: it needs {format_bytes(n_bytes)} of memory, "
            f"and {owner} {format_bytes(limit)}."
        )


def allocate_output(shape: tuple[int, ...], dtype: DTypeLike, name: str = "the result") -> Array:
    """Return `np.empty(shape, dtype)`, or raise ResourceError if it exceeds the memory limit."""
    if (n_bytes := math.prod(shape) * np.dtype(dtype).itemsize) > MIN_CHECKED_BYTES:
        check_memory(n_bytes, f"{name} of shape {shape}")
    return np.empty(shape, dtype)
