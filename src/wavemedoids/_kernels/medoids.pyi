from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

type _Array = NDArray[Any]
type _KernelSpec = tuple[Any, ...]

class RandomGenerator:
    def __init__(self, seed: int) -> None: ...
    def draw_uniforms(self, count: int) -> list[float]: ...
    def shuffle_blocks(self, blocks: _Array) -> None: ...

class SwapState:
    def __init__(
        self,
        values: _Array,
        spec: _KernelSpec | None,
        weights: _Array | None,
        n_slots: int,
        block_seconds: float,
        callback: Callable[[int], object],
    ) -> None: ...
    @property
    def order(self) -> _Array: ...
    @property
    def n_slots(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def positions(self) -> list[int]: ...
    def get_assignment(self) -> tuple[_Array, _Array]: ...
    def create_leaf_blocks(self) -> _Array: ...
    def label_rows(self, positions: list[int]) -> tuple[_Array, _Array, _Array, float]: ...
    def compute_distortion(self) -> float: ...
    def clear(self) -> None: ...
    def draw_medoids(self, slots: Iterable[int], uniforms: list[float], by_cost: bool) -> None: ...
    def apply_swap(self, slot: int, position: int) -> None: ...
    def find_best_swaps(self, blocks: _Array, first_slot: int, stop_slot: int) -> _Array: ...

class LocalSearch:
    def __init__(
        self,
        state: SwapState,
        n_fixed: int,
        block_cost: float,
        evaluate_swaps: Callable[[_Array, int, int], _Array],
    ) -> None: ...
    @property
    def state(self) -> SwapState: ...
    @property
    def n_fixed(self) -> int: ...
    @property
    def block_cost(self) -> float: ...
    def run_build(self) -> None: ...
    def run_pam(self, max_iter: int | None) -> tuple[int, bool]: ...
    def run_fasterpam(
        self, rng: RandomGenerator, max_iter: int | None = None
    ) -> tuple[int, bool]: ...

def sum_weiszfeld_terms(
    rows: _Array,
    labels: _Array,
    distances: _Array,
    weights: _Array | None,
    n_clusters: int,
    min_distance: float,
    row_offset: float,
    weight_offset: float,
) -> _Array: ...
def compute_target_scores(
    rows: _Array, labels: _Array, targets: _Array, scale: float
) -> _Array: ...
def insert_lowest_scores(
    lowest_scores: _Array, lowest_indices: _Array, labels: _Array, scores: _Array, indices: _Array
) -> None: ...
def sum_candidate_costs(
    spec: _KernelSpec,
    rows: _Array,
    labels: _Array,
    caps: _Array,
    weights: _Array | None,
    candidates: _Array,
    rounding_offset: float,
) -> _Array: ...

SCREENED_BATCH_ROWS: int

def assign_rows(
    spec: _KernelSpec,
    rows: _Array,
    centers: _Array,
    labels: _Array,
    distances: _Array,
    quantizer: tuple[float, float] | None = None,
) -> None: ...
