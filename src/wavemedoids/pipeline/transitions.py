"""The comparison of an assignment with earlier labels of the same clusters, matched by id."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wavemedoids.exceptions import Option, OptionError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array

ABSENT = -2  # the label of a curve that one of the two inputs lacks; -1 is an excluded curve
MAX_BORDERLINE_MARGIN = 0.1  # as a fraction of the distance to the previous medoid

# Given n_threads, returns batches of ids and their labels. Only rank 0 calls it. The ids are an
# array of NumPy or Arrow, or a range if they are consecutive integers.
type LabelReader = Callable[[int | None], Iterator[tuple[Any, Array]]]


class Transition(NamedTuple):
    """A row of transitions.csv. None is the cluster of a curve that an input lacks."""

    previous_cluster: int | None
    cluster: int | None
    n_curves: int
    n_borderline: int

    @property
    def is_move(self) -> bool:
        """Whether the curves were in one cluster, and are now in another."""
        pair = (self.previous_cluster, self.cluster)
        return pair[0] != pair[1] and all(label is not None and label >= 0 for label in pair)


@dataclass(frozen=True)
class Transitions:
    """The `previous_labels` of this rank's curves, and the `table` of counts over all ranks."""

    previous_labels: Array
    table: list[Transition]

    def to_json(self) -> dict[str, int]:
        """Return the entry "transitions" of summary.json."""
        counts = dict.fromkeys(("stayed", "moved", "borderline", "set_aside", "new", "absent"), 0)
        for row in self.table:
            if row.previous_cluster is None or row.cluster is None:
                kind = "absent" if row.cluster is None else "new"
            elif min(row.previous_cluster, row.cluster) < 0:
                kind = "set_aside"
            else:
                kind = "moved" if row.is_move else "stayed"
            counts[kind] += row.n_curves
            counts["borderline"] += row.n_borderline
        return counts


def find_moves(data: AssignmentData, previous_labels: Array, rows: slice) -> tuple[Array, Array]:
    """Return masks of the local `rows` that changed cluster, and of the borderline moves.

    A move is borderline if the previous medoid is the second nearest, and the margin is small.
    """
    assert data.margins is not None and data.second_labels is not None
    labels, previous, margins = data.labels[rows], previous_labels[rows], data.margins[rows]
    has_moved = (labels >= 0) & (previous >= 0) & (labels != previous)
    is_close = margins <= MAX_BORDERLINE_MARGIN * (data.distances[rows] + margins)
    return has_moved, has_moved & is_close & (previous == data.second_labels[rows])


def compute_transitions(
    data: AssignmentData, curves: DistributedCurves, read_labels: LabelReader
) -> Transitions | None:
    """Compare `data` with the labels from `read_labels`, if there are any. Collective."""
    previous_labels, absent_counts = _match_labels(curves, read_labels)
    if not absent_counts:
        return None
    n_labels = len(data.sizes) - ABSENT

    def count_transitions(rows: slice) -> None:
        codes = (previous_labels[rows] - ABSENT) * np.int64(n_labels) + (data.labels[rows] - ABSENT)
        slice_counts = _count_values(codes)
        slice_borderline_counts = _count_values(codes[find_moves(data, previous_labels, rows)[1]])
        with lock:
            counts.update(slice_counts)
            borderline_counts.update(slice_borderline_counts)

    counts = Counter[int]()
    borderline_counts = Counter[int]()
    lock = threading.Lock()
    curves.map_local_slices(count_transitions)
    counts = sum(curves.communicator.allgather(counts), Counter())
    borderline_counts = sum(curves.communicator.allgather(borderline_counts), Counter())
    for code, count in counts.items():
        absent_counts[code // n_labels + ABSENT] -= count
    counts.update({(label - ABSENT) * n_labels: n for label, n in (+absent_counts).items()})
    table = []
    for code, count in sorted(counts.items()):
        previous, label = (index + ABSENT if index else None for index in divmod(code, n_labels))
        table.append(Transition(previous, label, count, borderline_counts[code]))
    return Transitions(previous_labels, table)


def create_stored_reader(
    data: AssignmentData, model: ModelData, communicator: Communicator
) -> LabelReader | None:
    """Return the reader of the labels in `data`, unless the ranks lack some. Collective."""
    if not np.array_equal(data.model.centers, model.centers):
        raise OptionError(t"{Option('previous')} must be a result of this model.")
    labels, n_curves = data.labels, data.schema.n_curves
    row_counts = communicator.allgather(len(labels))
    if row_counts[0] < n_curves:
        if sum(row_counts) != n_curves:
            return None
        labels = np.concatenate(communicator.gather(labels) or [labels])

    def iter_labels(n_threads: int | None) -> Iterator[tuple[Any, Array]]:
        for rows in iter_slices(0, n_curves, ROW_BATCH_SIZE):
            if data.metadata.ids is None:
                yield range(rows.start, rows.stop), labels[rows]
            else:
                yield data.metadata.get_ids(np.arange(rows.start, rows.stop)), labels[rows]

    return iter_labels


def _match_labels(
    curves: DistributedCurves, read_labels: LabelReader
) -> tuple[Array, Counter[int]]:
    """Return each local curve's previous label, and the count of each previous label."""
    metadata, communicator = curves.source.metadata, curves.communicator
    result = curves.context.store.allocate_array((len(curves.local_range),), np.int32, ABSENT)
    batches = iter(()) if communicator.rank else read_labels(curves.context.n_threads)
    counts = Counter[int]()
    join = None
    while batch := communicator.run_on_root(lambda: next(batches, None)):
        ids, labels = batch
        if isinstance(ids, range) and metadata.ids is None:  # Each id is a row of the input.
            start = max(ids.start, curves.start)
            stop = min(ids.stop, curves.local_range.stop)
            if start < stop:
                local_labels = labels[start - ids.start : stop - ids.start]
                result[start - curves.start : stop - curves.start] = local_labels
        else:
            from wavemedoids.pipeline.label_join import LabelJoin  # pyarrow is slow to import.

            join = join or LabelJoin(curves, result)
            join.add_batch(counts.total(), ids, labels)
        counts += _count_values(labels)
    if join:
        join.match_moved_ids(ABSENT)
    return result, counts


def _count_values(values: Array) -> Counter[int]:
    if len(values) and np.ptp(values) < len(values):  # Counting is faster than sorting.
        minimum = values.min()
        counts = np.bincount(values - minimum)
        distinct = minimum + np.flatnonzero(counts)
        counts = counts[counts > 0]
    else:
        distinct, counts = np.unique_counts(values)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
