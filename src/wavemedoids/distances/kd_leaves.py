"""Rows in k-d order, split into leaves whose bounding boxes let a search prune them."""

import numpy as np

from wavemedoids._kernels import distances as kernel
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.utils.types import Array

MAX_ROWS = 2**31 - kernel.PANEL_ROWS - 1  # indices of the padded rows are int32
MAX_TASK_VALUES = 2**21
MIN_TASK_LEAVES = 64
MIN_TASKS = 6


class KDLeaves:
    """The arrays of `struct kd_leaves` in metric.h, which documents them."""

    def __init__(self, rows: Array, n_threads: int | None = 1) -> None:
        n_rows, n_features = rows.shape
        if n_rows > MAX_ROWS:
            raise InputError(f"A search supports at most {MAX_ROWS:,} rows; got {n_rows:,}.")
        self.order = np.arange(n_rows, dtype=np.int32)
        self.rows = np.empty_like(rows)
        self.panels = kernel.allocate_panels(n_rows, n_features, rows.dtype)
        self.low = np.empty((len(self.panels), n_features), rows.dtype)
        self.high = np.empty_like(self.low)
        self.split_features = np.zeros(len(self.panels), np.int32)
        self.split_values = np.zeros(len(self.panels), rows.dtype)
        self.low_panels = self.high_panels = self.panels  # placeholders; the build reads neither
        self._build_leaves(rows, n_threads)
        self.low_panels = kernel.pack_panels(self.low)
        self.high_panels = kernel.pack_panels(self.high)

    def get_arrays(self) -> tuple[Array, ...]:
        """Return the argument for a kernel: the arrays in the order of `struct kd_leaves`."""
        boxes = self.low, self.high, self.low_panels, self.high_panels
        return self.order, self.rows, self.panels, *boxes, self.split_features, self.split_values

    def _build_leaves(self, rows: Array, n_threads: int | None) -> None:
        """Split the ranges of leaves level by level, until each is small enough for one task."""
        n_leaves, arrays = len(self.panels), self.get_arrays()
        max_leaves = max(1, MAX_TASK_VALUES // kernel.PANEL_ROWS // rows.shape[1])
        max_leaves = min(max_leaves, max(MIN_TASK_LEAVES, n_leaves // MIN_TASKS))
        ranges = [(0, n_leaves)] if n_leaves else []

        def process_range(index: int) -> list[tuple[int, int]]:
            start, stop = ranges[index]
            if stop - start <= max_leaves:
                kernel.build_leaves(rows, arrays, start, stop)
                return []
            middle = kernel.split_leaves(rows, arrays, start, stop)
            return [(start, middle), (middle, stop)]

        while ranges:
            ranges = [
                half for pair in run_tasks(process_range, len(ranges), n_threads) for half in pair
            ]
