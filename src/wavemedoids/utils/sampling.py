"""Uniform samples of row indices."""

import numpy as np

from wavemedoids.utils.types import Array


def draw_sorted_indices(n_rows: int, max_size: int, rng: np.random.Generator) -> Array:
    """Return `min(n_rows, max_size)` distinct indices below `n_rows`, in ascending order."""
    return np.sort(rng.choice(n_rows, min(n_rows, max_size), replace=False))
