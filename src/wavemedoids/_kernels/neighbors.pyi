from typing import Any

from numpy.typing import NDArray

type _Array = NDArray[Any]
type _KernelSpec = tuple[Any, ...]
type _Query = tuple[_Array, _Array | None, _Array, _Array, float]
type _Leaves = tuple[_Array, ...]
type _Tree = tuple[_Leaves, _Array, _Array, _Array]
type _Quantizer = tuple[_Array, float, _Array]

QUERY_BATCH_SIZE: int
DTW_QUERY_BATCH_SIZE: int

def select_nearest(query: _Query, query_indices: _Array) -> None: ...
def search_brute_force(
    spec: _KernelSpec, rows: _Array, query: _Query, query_indices: _Array
) -> None: ...
def search_dtw(
    spec: _KernelSpec,
    rows: _Array,
    panels: _Array,
    start: int,
    stop: int,
    query: _Query,
    query_indices: _Array,
) -> None: ...
def find_leaf_indices(leaves: _Leaves, points: _Array, leaf_indices: _Array) -> None: ...
def search_tree(
    spec: _KernelSpec, tree: _Tree, leaf_indices: _Array, query: _Query, query_indices: _Array
) -> None: ...
def project_rows(
    quantizer: _Quantizer, rows: _Array, projections: _Array, norms: _Array
) -> None: ...
def count_code_words(n_features: int) -> int: ...
def quantize_rows(
    quantizer: _Quantizer, rows: _Array, row_indices: _Array, panels: _Array
) -> None: ...
def search_quantized(
    spec: _KernelSpec,
    index: tuple[_Quantizer, _Array, _Tree, _Array],
    projected_queries: tuple[_Array, _Array],
    capacity: int,
    query: _Query,
    query_indices: _Array,
) -> _Array: ...
def predict_for_each_k(classes: _Array, weights: _Array | None, n_classes: int) -> _Array: ...
