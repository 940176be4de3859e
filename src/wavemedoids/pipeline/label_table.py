"""The columns of labels.csv that follow the id."""

import numpy as np

from wavemedoids.data.segment_dates import get_date_suffixes, has_segment_dates
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.pipeline.transitions import ABSENT, Transitions, find_moves
from wavemedoids.utils.types import Array


def get_label_columns(
    data: AssignmentData, transitions: Transitions | None, rows: slice
) -> dict[str, Array]:
    """Return the columns for the local `rows`, a slice with a start and a stop."""
    columns = {"cluster": data.labels[rows], "distance": data.distances[rows]}
    ids, meters, per = data.metadata.ids, data.metadata.meters, data.schema.per
    if per == "day" and has_segment_dates(data.metadata, per):
        assert ids is not None and meters is not None
        input_rows = slice(data.rows.start + rows.start, data.rows.start + rows.stop)
        columns |= {"meter": meters[input_rows], "date": get_date_suffixes(ids[input_rows])}
    if data.margins is not None and data.second_labels is not None:
        columns |= {"margin": data.margins[rows], "second_cluster": data.second_labels[rows]}
    if transitions:
        previous = transitions.previous_labels[rows]
        columns["previous_cluster"] = np.where(previous == ABSENT, np.nan, previous)
        columns["moved"], columns["borderline"] = find_moves(
            data, transitions.previous_labels, rows
        )
    return columns
