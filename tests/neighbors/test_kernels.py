"""The kernels validate their arrays before C code reads them."""

import numpy as np
import pytest

from wavemedoids._kernels import neighbors as kernels
from wavemedoids.distances import KernelSpec
from wavemedoids.neighbors.query import NeighborQuery


@pytest.mark.parametrize(
    ("rows", "query_indices", "error_type"),
    [
        (np.ones((5, 3), np.float32), np.int32([0]), TypeError),
        (np.ones((5, 2)), np.int32([0]), ValueError),
        (np.ones((5, 3), order="F"), np.int32([0]), ValueError),
        (np.ones((5, 3)), np.int64([0]), TypeError),
        (np.ones((5, 3)), np.int32([2]), IndexError),
    ],
)
def test_search_brute_force_rejects_invalid_arrays(rows, query_indices, error_type):
    query = NeighborQuery(np.ones((2, 3)), 1, None, 1)
    with pytest.raises(error_type):
        kernels.search_brute_force(KernelSpec("euclidean", 3), rows, query.arrays, query_indices)


@pytest.mark.parametrize("invalid_class", [-1, 2])
def test_predict_for_each_k_rejects_class_out_of_range(invalid_class):
    with pytest.raises(IndexError):
        kernels.predict_for_each_k(np.int64([[0, invalid_class]]), None, 2)


@pytest.mark.parametrize("n_features", [16, 21, 96, 129])
def test_project_rows_is_orthogonal_and_concentrates_constant_rows(isa, dtype, n_features):
    quantizer = (np.zeros(n_features, dtype), 1.0, np.arange(n_features, dtype=np.int32))
    projections = np.empty((n_features, n_features + 1), np.float32)
    norms = np.empty(n_features, np.float32)
    kernels.project_rows(quantizer, np.eye(n_features, dtype=dtype), projections, norms)
    np.testing.assert_allclose(projections @ projections.T, np.eye(n_features), atol=1e-6)
    np.testing.assert_allclose(projections[:, 0], n_features**-0.5, rtol=1e-6)
    np.testing.assert_allclose(norms, 1, rtol=1e-6)
