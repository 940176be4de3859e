"""The join of earlier labels to the curves of an input, by id."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.pipeline.arrow_columns import convert_column
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.readers.arrow_arrays import to_mask, to_numpy
from wavemedoids.utils.types import Array


class LabelJoin:
    """Writes earlier labels into `result`, which has an entry for each local curve.

    An id that has kept its row is matched as it is added. Only the others are held.
    """

    def __init__(self, curves: DistributedCurves, result: Array) -> None:
        self._curves, self._result = curves, result
        self._moved_ids: list[pa.Array] = []
        self._moved_labels: list[Array] = []

    def add_batch(self, first_row: int, ids: Any, labels: Array) -> None:
        """Add the rows of the earlier result from `first_row` on."""
        curves, ids = self._curves, _convert_ids(ids)
        rows = np.arange(first_row, min(first_row + len(ids), curves.n_rows))
        is_matched = np.zeros(len(ids), bool)
        is_matched[: len(rows)] = to_mask(pc.equal(ids[: len(rows)], self._get_input_ids(rows)))
        rows = rows[is_matched[: len(rows)] & curves.is_local(rows)]
        self._result[rows - curves.start] = labels[rows - first_row]
        if not is_matched.all():
            self._moved_ids.append(ids.filter(convert_column(~is_matched)))
            self._moved_labels.append(labels[~is_matched])

    def match_moved_ids(self, absent_label: int) -> None:
        """Look up each curve that still has `absent_label` among the ids that changed their row."""
        if not self._moved_ids:
            return
        indices = np.flatnonzero(self._result == absent_label)
        ids = self._get_input_ids(self._curves.start + indices)
        positions = pc.index_in(ids, pa.chunked_array(self._moved_ids))
        labels = np.concatenate(self._moved_labels)[to_numpy(positions.drop_null())]
        self._result[indices[to_mask(positions.is_valid())]] = labels

    def _get_input_ids(self, rows: Array) -> pa.Array:
        return _convert_ids(self._curves.source.metadata.get_output_ids(rows))


def _convert_ids(ids: Any) -> pa.Array:
    """Return a range, or an array of NumPy or Arrow, as Arrow strings."""
    ids = np.arange(ids.start, ids.stop) if isinstance(ids, range) else ids
    return (ids if isinstance(ids, pa.Array) else convert_column(ids)).cast(pa.large_string())
