"""The linear algebra of the pattern recipe, against dense references."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeCV

from wavemedoids._kernels import patterns as kernels
from wavemedoids.features.base import FitContext
from wavemedoids.features.linear_algebra import multiply_rows
from wavemedoids.features.ridge import PENALTIES, fit_ridge
from wavemedoids.features.steps import DiffusionEmbedding, Standardization
from wavemedoids.features.steps.principal_directions import find_components


def normalize(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 70, 24), (13, 9, 50), (0, 3, 2)])
def test_multiply_rows_matches_matmul(isa, dtype, rng, shape):
    rows, weights = rng.normal(size=shape[:2]).astype(dtype), rng.normal(size=shape[1:])
    np.testing.assert_allclose(multiply_rows(rows, weights, 2), rows @ weights, atol=1e-5)


@pytest.mark.parametrize("n_landmarks", [1, 7, 12, 49, 500])
def test_find_nearest_landmarks_matches_sorting_with_ties(isa, rng, n_landmarks):
    rows, landmarks = (rng.integers(3, size=(n, 19)).astype("f4") for n in (30, n_landmarks))
    shape, matrix = (30, min(11, n_landmarks)), cdist(rows, landmarks, "sqeuclidean")
    squares, indices = np.empty(shape, np.float32), np.empty(shape, np.int64)
    kernels.find_nearest_landmarks(rows, landmarks, squares, indices)
    np.testing.assert_array_equal(indices, matrix.argsort(kind="stable")[:, : shape[1]])
    np.testing.assert_array_equal(squares, np.sort(matrix)[:, : shape[1]])


def test_standardization_weights_blocks_equally(rng):
    values = rng.normal(3, 1, (50, 1, 8)) * np.arange(1, 9)
    values[:, :, 1] = 0.1
    scaled = Standardization((3, 1)).fit(values, FitContext(rng)).transform(values, 1)[:, 0]
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(scaled.var(axis=0), [0.2, 0, 0.2, 0.5, 0.2, 0.2, 0.2, 0.5])


@pytest.mark.parametrize("shape", [(200, 60), (20, 300)])
def test_find_components_matches_svd(rng, shape):
    rows = rng.normal(size=shape) * 0.7 ** np.arange(shape[1])
    rows -= rows.mean(axis=0)
    expected = np.linalg.svd(rows, full_matrices=False)[2][:5].T
    assert subspace_angles(find_components(rows, 5, rng), expected).max() < 1e-3


@pytest.mark.parametrize("n_rows", [45, 400])  # the dense and the iterative eigensolver
def test_diffusion_embedding_matches_dense_reference(rng, n_rows):
    rows = rng.normal(size=(n_rows + 20, 3)) + 4 * rng.integers(3, size=(n_rows + 20, 1))
    landmarks, n_neighbors = rows[:n_rows], min(10, n_rows // 6)
    distances = cdist(rows, landmarks)
    ranks, ordered = distances.argsort().argsort(), np.sort(distances)
    radii = ordered[:n_rows, n_neighbors]
    graph = np.exp(-(distances[:n_rows] ** 2) / np.outer(radii, radii))
    graph *= ranks[:n_rows] <= n_neighbors
    graph = (graph + graph.T) / 2 + 0.01 * graph.mean()
    eigenvalues, vectors = np.linalg.eigh(graph / np.sqrt(np.outer(*[graph.sum(axis=1)] * 2)))
    rates = (1.01 * eigenvalues[-13:]).clip(0, 1)
    coordinates = normalize(vectors[:, -13:] * rates ** np.clip(0.3 / (1 - rates[-4]), 10, 300))
    weights = np.exp(-(distances**2) / np.outer(ordered[:, n_neighbors - 1], radii))
    expected = normalize((weights * (ranks < n_neighbors)) @ coordinates)

    step = DiffusionEmbedding().fit(landmarks[:, None], FitContext(rng, n_clusters=3))
    actual = step.transform(rows[:, None], 1)[:, 0]
    np.testing.assert_allclose(cdist(actual, actual), cdist(expected, expected), atol=0.01)


@pytest.mark.parametrize("shape", [(30, 80), (80, 10)])
def test_fit_ridge_matches_scikit_learn(rng, shape):
    codes = np.arange(shape[0]) % 3
    features = rng.normal(size=shape) + np.eye(3, shape[1])[codes] * 2 + 5
    penalties = PENALTIES * features.var(axis=0).sum()
    expected = RidgeCV(penalties).fit(features, np.eye(3)[codes]).coef_.T
    np.testing.assert_allclose(fit_ridge(features, codes, 3).weights, expected, atol=1e-9)
