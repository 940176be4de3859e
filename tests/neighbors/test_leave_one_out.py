import numpy as np
import pytest

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import resolve_metric
from wavemedoids.neighbors import NeighborIndex, leave_one_out
from wavemedoids.neighbors.leave_one_out import WINDOWS, LeaveOneOutEvaluator


@pytest.mark.parametrize("batch_size", [1, 100, 2**22])
def test_find_neighbors_excludes_rows_of_same_group(monkeypatch, dtype, rng, batch_size):
    monkeypatch.setattr(leave_one_out, "NEIGHBOR_BATCH_SIZE", batch_size)
    X, cv_groups = rng.normal(size=(60, 3)).astype(dtype), rng.integers(8, size=60)
    matrix = np.where(cv_groups[:, None] == cv_groups, np.inf, wm.pairwise_distances(X))
    evaluator = LeaveOneOutEvaluator(np.zeros(60, int), cv_groups, None, 1)
    index = NeighborIndex(X, resolve_metric("euclidean"))
    for row_indices, expected in ((None, matrix), (np.array([7, 2]), matrix[[7, 2]])):
        actual = evaluator.find_neighbors(index, row_indices, 4)
        np.testing.assert_array_equal(actual, reference.find_nearest(expected, 4))
    assert evaluator.max_neighbors == 60 - np.bincount(cv_groups).max()


@pytest.mark.parametrize("n_neighbors", [1, 15])
@pytest.mark.parametrize(
    ("metric", "n_features"), [("euclidean", 3), ("euclidean", 24), ("cosine", 8), ("dtw", 12)]
)
def test_find_neighbors_excludes_adjacent_group_inside_search(
    monkeypatch, dtype, rng, metric, n_features, n_neighbors
):
    cv_groups = np.repeat(np.arange(4), [700, 1, 450, 49])
    X = (rng.normal(size=(1200, n_features)) + 3 * cv_groups[:, None]).astype(dtype)
    matrix = wm.pairwise_distances(X, metric=metric)
    matrix[cv_groups[:, None] == cv_groups] = np.inf
    index, requested_counts = NeighborIndex(X, resolve_metric(metric)), set()
    search_self = index.search_self

    def record_search(rows, count, *arguments):
        requested_counts.add(count)
        return search_self(rows, count, *arguments)

    monkeypatch.setattr(index, "search_self", record_search)
    evaluator = LeaveOneOutEvaluator(np.zeros(1200, int), cv_groups, None, 1)
    actual = evaluator.find_neighbors(index, None, n_neighbors)
    np.testing.assert_array_equal(actual, reference.find_nearest(matrix, n_neighbors))
    assert requested_counts == {n_neighbors}


def test_select_dtw_window_returns_narrowest_most_accurate_window(rng):
    classes = np.arange(40) % 2
    centers, widths = rng.uniform(20, 80, (40, 1)), 3 + classes[:, None]
    X = np.exp(-(((np.arange(100) - centers) / widths) ** 2))
    accuracies = [
        wm.leave_one_out_accuracy(X, classes, 1, metric="dtw", window=window)[0]
        for window in WINDOWS
    ]
    metric = LeaveOneOutEvaluator(classes, None, None, 1).select_dtw_window(X, 1)
    assert metric.window == WINDOWS[np.argmax(accuracies)] > 0
