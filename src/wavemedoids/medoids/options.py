"""The options of the k-medoids search, validated on construction."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances import Metric
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.validation import check_choice, check_integer

SWAP_METHODS = ("fasterpam", "pam")
METHODS = ("auto", *SWAP_METHODS, "subsample")
INIT_METHODS = ("k-medoids++", "random", "build", "heuristic")
MERGE_METHODS = ("medoids", "median", "mean")
# The time of a search grows faster than n_clusters. The limit also applies to the sum of a range.
MAX_CLUSTERS = 20_000
SCALAR_TYPES = frozenset([str, int, bool, type(None)])


def check_cluster_count(value: object, name: str = "n_clusters") -> int:
    """Return the option `name` as an int from 1 to `MAX_CLUSTERS`."""
    if (count := check_integer(name, value)) > MAX_CLUSTERS:
        raise OptionError(t"{Option(name, count)} exceeds the limit of {MAX_CLUSTERS:,} clusters.")
    return count


@dataclass(frozen=True)
class KMedoidsOptions:
    """The search options of `kmedoids`, which documents them."""

    method: str = "auto"
    init: str | ArrayLike | None = None
    fixed: ArrayLike | None = None
    n_init: int | str = "auto"
    max_iter: int | None = None
    merge: str = "medoids"
    refine: bool = True
    n_subsamples: int | None = None
    subsample_size: int | None = None
    subsample_method: str = "fasterpam"

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("merge", self.merge, MERGE_METHODS)
        check_choice("subsample_method", self.subsample_method, SWAP_METHODS)
        if isinstance(self.init, str):
            check_choice("init", self.init, INIT_METHODS)
        if self.n_init != "auto":
            check_integer("n_init", self.n_init)
        for name, minimum in ("max_iter", 0), ("n_subsamples", 1), ("subsample_size", 1):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), minimum)
        if self.start_rows and self.merge != "medoids":
            raise OptionError(t"{Option('merge', self.merge)} does not support init or fixed rows.")

    @property
    def is_warm_start(self) -> bool:
        """Whether `init` holds row indices."""
        return self.init is not None and not isinstance(self.init, str)

    @cached_property
    def init_rows(self) -> tuple[int, ...]:
        """The row indices in `init`."""
        return _check_row_indices("init", self.init) if self.is_warm_start else ()

    @cached_property
    def fixed_rows(self) -> tuple[int, ...]:
        """The row indices in `fixed`."""
        return () if self.fixed is None else _check_row_indices("fixed", self.fixed)

    @cached_property
    def start_rows(self) -> tuple[int, ...]:
        """The union of `fixed_rows` and `init_rows`, in that order."""
        return tuple(dict.fromkeys(self.fixed_rows + self.init_rows))

    def check_metric(self, metric: Metric | str) -> None:
        """Reject a merge that averages rows unless `metric` is Euclidean."""
        if self.merge != "medoids" and (isinstance(metric, str) or not metric.is_euclidean):
            merge, euclidean = Option("merge", self.merge), Option("metric", "euclidean")
            raise OptionError(t"{merge} averages rows, so it requires {euclidean}.")

    def check_sizes(self, n_clusters: int, n_rows: int) -> None:
        """Reject options that conflict with `n_clusters` or with the number of rows."""
        if self.subsample_size is not None:
            check_integer("subsample_size", self.subsample_size, n_clusters)
        for name, rows in ("init", self.init_rows), ("fixed", self.fixed_rows):
            for row in rows:
                if not 0 <= row < n_rows:
                    raise OptionError(t"{Option(name)} has row {row}, outside 0 to {n_rows - 1}.")
        count, option = len(self.start_rows), Option("init" if self.init_rows else "fixed")
        if count > n_clusters or (self.init_rows and count < n_clusters):
            raise OptionError(
                t"{option} makes the number of initial medoids {count}, "
                t"but {Option('n_clusters', n_clusters)}."
            )


_create_cached_options = lru_cache(typed=True)(KMedoidsOptions)


def create_options(*values: Any) -> KMedoidsOptions:
    """Return `KMedoidsOptions(*values)`, cached if all are scalars: validation is slow."""
    is_scalar = SCALAR_TYPES.issuperset(map(type, values))
    return _create_cached_options(*values) if is_scalar else KMedoidsOptions(*values)


def _check_row_indices(name: str, value: ArrayLike | None) -> tuple[int, ...]:
    indices = np.asarray(value)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise OptionError(t"{Option(name)} must be a list of row indices; got {value!r}.")
    rows = tuple(indices.tolist())
    if len(set(rows)) < len(rows):
        raise OptionError(t"{Option(name)} repeats row {Counter(rows).most_common(1)[0][0]}.")
    return rows
