from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Array = NDArray[Any]
type _Moduli = tuple[_Array, _Array]

POINT_BLOCK_SIZE: int
PRODUCT_BLOCK_ROWS: int

def allocate_moduli(n_rows: int, n_points: int, dtype: np.dtype[Any]) -> _Moduli: ...
def interpolate_moduli(starts: _Array, weights: _Array, grids: _Array, moduli: _Moduli) -> None: ...
def normalize_moduli(moduli: _Moduli, n_points: int, scale: float) -> None: ...
def accumulate_scale(
    x_moduli: _Moduli, y_moduli: _Moduli, sums: _Array, weights: _Array, start: int, stop: int
) -> None: ...
