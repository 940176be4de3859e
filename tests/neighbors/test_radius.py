import numpy as np
import pytest

import wavemedoids as wm


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize("quantile", [0, 0.05, 0.6, 1])
@pytest.mark.parametrize("metric", ["euclidean", "dtw", "msm", "precomputed"])
def test_radius_neighbors_match_distance_matrix(rng, dtype, metric, quantile, has_queries):
    X = rng.integers(4, size=(300, 6)).astype(dtype)  # with many ties
    matrix = wm.pairwise_distances(X, metric="manhattan" if metric == "precomputed" else metric)
    radius = np.quantile(matrix, quantile, method="lower")
    X = matrix if metric == "precomputed" else X
    results = wm.radius_neighbors(X, X[:50] if has_queries else None, radius, metric=metric)
    assert len(results[0]) == (50 if has_queries else 300)
    for query, (distances, indices) in enumerate(zip(*results, strict=True)):
        order = matrix[query].argsort(kind="stable")
        expected = order[(matrix[query, order] <= radius) & (has_queries | (order != query))]
        assert np.array_equal(indices, expected)
        assert np.array_equal(distances, matrix[query, expected])


@pytest.mark.parametrize("scale", [1e-30, 1, 1e15])
@pytest.mark.parametrize("count", [0, 5, 200])
@pytest.mark.parametrize(
    ("metric", "n_features"), [("euclidean", 3), ("euclidean", 40), ("cosine", 40)]
)
def test_radius_neighbors_in_trees_equal_nearest_neighbors(
    rng, dtype, metric, n_features, count, scale
):
    X = (rng.normal(size=(2000, n_features)).cumsum(axis=1) * scale).astype(dtype)
    queries = X[:550]
    distances, indices = wm.nearest_neighbors(X, queries, 1000, metric=metric)
    radius = np.sort(distances[:, count])[275]  # one pair is exactly at the radius
    assert distances[:, -1].min() > radius
    actual = wm.radius_neighbors(X, queries, radius, metric=metric)
    assert [len(row) for row in actual[1]] == (distances <= radius).sum(axis=1).tolist()
    np.testing.assert_array_equal(np.concatenate(actual[0]), distances[distances <= radius])
    np.testing.assert_array_equal(np.concatenate(actual[1]), indices[distances <= radius])


def test_radius_neighbors_of_single_row_are_empty():
    assert wm.radius_neighbors([[1.0]], radius=np.inf)[1][0].tolist() == []


@pytest.mark.parametrize("radius", [-1, np.nan, "1", None])
def test_radius_neighbors_reject_invalid_radius(radius):
    with pytest.raises(wm.OptionError, match="radius must be a number >= 0"):
        wm.radius_neighbors([[1.0]], radius=radius)
