from typing import Any

from numpy.typing import NDArray

def get_rounding_offset(bound: float) -> float: ...
def sum_columns(
    values: NDArray[Any],
    weights: NDArray[Any] | None,
    bound: float,
    caps: NDArray[Any] | None = None,
) -> NDArray[Any]: ...
def sum_by_label(
    values: NDArray[Any], labels: NDArray[Any], n_clusters: int, bound: float = 0
) -> tuple[NDArray[Any], NDArray[Any]]: ...
def count_negative_rows(values: NDArray[Any]) -> int: ...
