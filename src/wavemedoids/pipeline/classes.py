"""Known classes: matching them to the curves, and comparing them with the clusters."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.evaluation.agreement import compute_adequacy, compute_adjusted_rand_index
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData, ClassComparison
from wavemedoids.readers import read_classes
from wavemedoids.utils.formatting import get_natural_sort_key
from wavemedoids.utils.types import Array

type ClassesLike = Mapping[Any, Any] | str | os.PathLike[str] | ArrayLike

MISSING_VALUE_NAMES = ("None", "nan", "<NA>")
PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
PROBE_BATCH_SIZE = 4096  # of the search for one curve with a class


class ClassesById:
    """The class of each local curve's id or, failing that, of its meter, looked up on request."""

    def __init__(self, classes: Any, curves: DistributedCurves) -> None:
        is_text = type(classes) is dict and {*map(type, chain(classes, classes.values()))} <= {str}
        if not is_text:
            classes = {str(key): _format_class(value) for key, value in classes.items()}
        self.mapping: dict[str, str] = classes
        self._curves = curves

    def __getitem__(self, local_rows: slice) -> Array:
        curves, get_class = self._curves, self.mapping.get
        ids, meters = curves.source.metadata.get_join_keys(curves.get_global_slice(local_rows))
        names = list(map(get_class, meters, repeat(""), strict=False))
        if ids is not meters:
            names = [get_class(curve_id) or name for curve_id, name in zip(ids, names, strict=True)]
        return np.array(names, object)


type KnownClasses = Array | ClassesById  # indexed by slices with a start and a stop


def match_classes(
    classes: ClassesLike | None, curves: DistributedCurves, *, require_match: bool = True
) -> KnownClasses | None:
    """Return each local curve's class as text, or "" if it is unknown. Collective.

    The default is the input's own classes. They also replace a mapping that has none of the ids,
    unless `require_match` makes that an error.
    """
    metadata = curves.source.metadata
    local_rows = slice(curves.start, curves.local_range.stop)
    if isinstance(classes, str | os.PathLike):
        classes = read_classes(classes)
    if hasattr(classes, "iloc"):
        classes = _resolve_series(classes, curves.n_rows, has_ids=metadata.ids is not None)
    if classes is not None and hasattr(classes, "items"):
        by_id = ClassesById(classes, curves)
        has_match = any(by_id[rows].any() for rows in curves.iter_local_slices(PROBE_BATCH_SIZE))
        if any(curves.communicator.allgather(has_match)):
            return by_id
        if require_match:
            example_id = next(iter(by_id.mapping), "")
            first_id = str(metadata.get_ids([0])[0])
            raise OptionError(
                t"No curve has a known class: {Option('classes')} has ids like {example_id!r}, "
                t"and the input's first id is {first_id!r}."
            )
    elif classes is not None:
        values = np.asarray(classes)
        if values.shape != (curves.n_rows,):
            raise OptionError(
                t"{Option('classes')} has shape {values.shape}, but there are "
                t"{curves.n_rows:,} curves."
            )
        return np.array([_format_class(value) for value in values[local_rows].tolist()], object)
    return None if metadata.labels is None else metadata.labels[local_rows]


def compare_classes(
    classes: KnownClasses, data: AssignmentData, curves: DistributedCurves
) -> ClassComparison | None:
    """Compare the labels with `classes`, over the labeled curves of known class. Collective."""
    local_counts = Counter[tuple[int, str]]()
    for rows in curves.iter_local_slices():
        local_counts.update(zip(data.labels[rows].tolist(), classes[rows].tolist(), strict=True))
    all_counts = sum(curves.communicator.allgather(local_counts), Counter[tuple[int, str]]())
    counts = {(label, name): n for (label, name), n in all_counts.items() if label >= 0 and name}
    if not counts:
        return None
    names = sorted({name for _, name in counts}, key=get_natural_sort_key)
    columns = {name: column for column, name in enumerate(names)}
    matrix = np.zeros((len(data.sizes), len(names)), np.int64)
    for (label, name), count in counts.items():
        matrix[label, columns[name]] = count
    adequacy = compute_adequacy(matrix)
    rand_index = compute_adjusted_rand_index(matrix)
    return ClassComparison(int(matrix.sum()), adequacy, rand_index, names, matrix.tolist())


def _resolve_series(classes: Any, n_curves: int, has_ids: bool) -> Any:
    """Return a Series to match by its index, or an array to match by position.

    A DataFrame of one column counts as a Series.
    """
    if classes.ndim == 2:
        if (n_columns := classes.shape[1]) != 1:
            raise OptionError(
                t"{Option('classes')} is a DataFrame of {n_columns} columns. Pass one column, "
                t"indexed by the ids, such as frame.set_index('id')['class']."
            )
        classes = classes.iloc[:, 0]
    if not has_ids and len(classes) >= n_curves:
        keys, row_numbers = list(map(str, classes.index)), list(map(str, range(n_curves)))
        if len(keys) == n_curves and set(keys) != set(row_numbers):
            return classes.to_numpy()
        if keys != row_numbers and not set(keys).isdisjoint(row_numbers):
            cause = "is shuffled" if len(keys) == n_curves else f"has {len(keys):,} entries"
            warnings.warn(
                f"classes is matched to the {n_curves:,} row numbers by its index, which {cause}. "
                "To match it by position, pass classes.to_numpy(), with an entry per curve.",
                skip_file_prefixes=(PACKAGE_DIRECTORY,),
            )
    if classes.index.has_duplicates:
        classes = classes.dropna()
        is_conflicting = classes.groupby(level=0).nunique() > 1
        if is_conflicting.any():
            key = str(is_conflicting.idxmax())
            raise OptionError(t"{Option('classes')} has several classes for the id {key!r}.")
    return classes


def _format_class(value: object) -> str:
    name = str(value)
    return "" if not isinstance(value, str) and name in MISSING_VALUE_NAMES else name
