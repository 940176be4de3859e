"""The swap evaluation and the refinement's passes, against NumPy."""

import numpy as np
import pytest

import wavemedoids as wm
from tests.support import reference
from wavemedoids._kernels import medoids as kernel
from wavemedoids.distances import resolve_metric

N_FEATURES = 11
SPEC = resolve_metric("euclidean").get_kernel_spec(N_FEATURES)


def compute_swap_deltas(matrix, medoids, weights):
    """Return the change in distortion for each slot and candidate."""
    costs, distortion = matrix[:, medoids], reference.compute_distortion(matrix, medoids, weights)
    others = [np.delete(costs, slot, axis=1).min(axis=1) for slot in range(len(medoids))]
    return np.array([weights @ np.minimum(matrix, cap[:, None]) for cap in others]) - distortion


@pytest.mark.parametrize(
    ("n_rows", "n_clusters", "layout"),
    [(70, 7, 11), (70, 20, 11), (530, 53, 3), (810, 20, 3), (810, 64, "C"), (210, 192, "F")],
    ids=["cached", "cached-bounds", "boxes", "bounds", "matrix-bounds", "strided-bounds"],
)
def test_find_best_swaps_stays_exact_after_swaps(isa, dtype, rng, n_rows, n_clusters, layout):
    """`layout` is the number of features, or the memory order of a distance matrix."""
    n_features = N_FEATURES if isinstance(layout, str) else layout
    X, weights = rng.lognormal(size=(n_rows, n_features)).astype(dtype), rng.random(n_rows) + 0.1
    matrix = wm.pairwise_distances(X)
    values, spec = X, SPEC._replace(n_features=n_features)
    if isinstance(layout, str):
        values, spec = np.asarray(matrix, order=layout), None
    state = kernel.SwapState(values, spec, weights, n_clusters, 0, lambda _: None)
    blocks = state.create_leaf_blocks()
    for _ in range(3):  # Later evaluations use the bounds that earlier ones stored.
        state.draw_medoids(range(n_clusters), rng.random(n_clusters).tolist(), False)
        actual = state.find_best_swaps(blocks, 0, n_clusters)["delta"]
    medoids = state.order[state.positions]
    deltas = compute_swap_deltas(matrix.astype(float), medoids, weights).min(axis=0)
    deltas[medoids] = np.inf
    scale = 2.0 ** np.frexp(weights.max())[1]
    np.testing.assert_allclose(actual * scale, deltas[state.order[blocks]].min(axis=1), atol=1e-3)


@pytest.mark.parametrize("seed", [0, 3, 2**32, 2**63 - 1, 2**128 - 1, 2**128, 7**100])
def test_random_generator_matches_numpy(seed):
    actual, expected = kernel.RandomGenerator(seed), np.random.default_rng(seed)
    for count in 1, 2, 5, 32, 33, 300:
        blocks = np.arange(32 * count, dtype=np.int32).reshape(count, 32)
        expected_blocks = expected.permutation(blocks)
        actual.shuffle_blocks(blocks)
        np.testing.assert_array_equal(blocks, expected_blocks)
        assert actual.draw_uniforms(count) == expected.random(count).tolist()


def test_draw_medoids_raises_exception_of_callback(rng):
    def interrupt(_):
        raise KeyboardInterrupt

    state = kernel.SwapState(rng.random((50, N_FEATURES)), SPEC, None, 2, 1.0, interrupt)
    with pytest.raises(KeyboardInterrupt):
        state.draw_medoids([0], [0.5], True)


def test_refinement_passes_match_numpy(isa, dtype, rng):
    rows, weights = rng.normal(size=(203, N_FEATURES)).astype(dtype), rng.random(203)
    labels, distances = rng.integers(4, size=203, dtype=np.int32), rng.random(203).astype(dtype)
    distances[0], is_member = 0, labels == np.arange(5)[:, None]  # The last cluster is empty.

    terms = weights * 0.2 / np.maximum(distances, 0.2, dtype=float) * (distances > 0)
    expected = (is_member * terms) @ np.column_stack([rows, np.ones(203)])
    actual = kernel.sum_weiszfeld_terms(rows, labels, distances, weights, 5, 0.2, 0, 0)
    np.testing.assert_allclose(actual, expected, atol=1e-9)

    actual = kernel.compute_target_scores(rows, labels, rows[:5], 3)
    np.testing.assert_allclose(actual, 9 * np.square(rows - rows[labels]).sum(axis=1), rtol=1e-5)

    candidates, caps = rows[:160].reshape(5, 32, -1), 8 * distances
    costs = np.minimum(np.linalg.norm(rows[:, None] - candidates[labels], axis=2), caps[:, None])
    actual = kernel.sum_candidate_costs(SPEC, rows, labels, caps, weights, candidates, 0)
    np.testing.assert_allclose(actual, (is_member * weights) @ costs, rtol=1e-5)


def test_insert_lowest_scores_breaks_ties_by_index(rng):
    scores, indices = rng.integers(4, size=60).astype(float), rng.permutation(60)
    labels = np.repeat(np.int32([0, 1]), [57, 3])
    scores[-1] = np.inf
    lowest_scores, lowest_indices = np.full((2, 5), np.inf), np.full((2, 5), 99)
    kernel.insert_lowest_scores(lowest_scores, lowest_indices, labels, scores, indices)
    for label, members in enumerate([slice(57), slice(57, 59)]):
        expected = indices[members][np.lexsort([indices[members], scores[members]])].tolist()
        assert lowest_indices[label].tolist() == [*expected, 99, 99, 99][:5]


@pytest.mark.parametrize("label", [-1, 2])
def test_refinement_passes_reject_invalid_label(label):
    with pytest.raises(ValueError, match=r"labels must be in \[0, 2\)"):
        kernel.compute_target_scores(np.ones((1, 3)), np.int32([label]), np.ones((2, 3)), 1)
