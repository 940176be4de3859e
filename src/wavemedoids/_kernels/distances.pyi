from typing import Any

import numpy as np
from numpy.typing import NDArray

PANEL_ROWS: int
FEATURE_BLOCK_SIZE: int

def get_instruction_sets() -> list[str]: ...
def find_first_out_of_range(values: NDArray[Any], low: float, high: float) -> int | None: ...
def normalize_rows(rows: NDArray[Any], subtract_mean: bool) -> None: ...
def allocate_panels(n_rows: int, n_features: int, dtype: np.dtype[Any]) -> NDArray[Any]: ...
def pack_panels(rows: NDArray[Any]) -> NDArray[Any]: ...
def split_leaves(
    rows: NDArray[Any], leaf_arrays: tuple[NDArray[Any], ...], start: int, stop: int
) -> int: ...
def build_leaves(
    rows: NDArray[Any], leaf_arrays: tuple[NDArray[Any], ...], start: int, stop: int
) -> None: ...
def compute_block(
    spec: tuple[Any, ...],
    X: NDArray[Any],
    Y: NDArray[Any],
    block: tuple[int, int, int, int],
    out: NDArray[Any],
    store_mode: str = "direct",
) -> None: ...
