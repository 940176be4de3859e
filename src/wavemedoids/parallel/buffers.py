"""Reuse of the memory of temporary arrays from one batch to the next."""

import functools

import numpy as np

RETAINED_BUFFER_BYTES = 31 << 20  # glibc adapts to blocks of up to 32 MiB


@functools.cache
def enable_buffer_reuse() -> None:
    """Make the allocator keep freed batch-sized blocks, whose pages the system would zero again.

    glibc unmaps a freed block only if it exceeds the largest one that it has unmapped before, and
    trims a heap only beyond twice that size. The untouched block here costs no memory.
    """
    np.empty(RETAINED_BUFFER_BYTES, np.uint8)
