import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import wavemedoids as wm
from tests.support import reference

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "it shuffles the rows, and clusters are numbered in the order of their medoids' rows"
    )
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([wm.KMedoids(2)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_k_medoids_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", reference.METRICS[:2] + reference.METRICS[-1:], ids=str)
def test_k_medoids_assigns_new_rows(rng, metric):
    X, queries = rng.normal(size=(200, 4)), rng.normal(size=(50, 4))
    fitted = wm.KMedoids(4, random_state=0, **metric).fit(X)
    expected = reference.compute_distances(queries, X[fitted.medoid_indices_], **metric)
    np.testing.assert_allclose(fitted.transform(queries), expected, atol=1e-12)
    np.testing.assert_array_equal(fitted.predict(queries), expected.argmin(axis=1))
    np.testing.assert_array_equal(fitted.predict(X), fitted.labels_)
    assert fitted.score(X) == pytest.approx(-fitted.inertia_)


def test_k_medoids_precomputed_predicts_and_cross_validates(rng):
    X, queries = rng.normal(size=(90, 3)), rng.normal(size=(20, 3))
    matrix = reference.compute_distances(X, X)
    row_estimator = wm.KMedoids(3, method="pam").fit(X)
    matrix_estimator = wm.KMedoids(3, "precomputed", "pam").fit(matrix)
    assert matrix_estimator.cluster_centers_ is None
    np.testing.assert_array_equal(
        matrix_estimator.predict(reference.compute_distances(queries, X)),
        row_estimator.predict(queries),
    )
    assert GridSearchCV(matrix_estimator, {"n_clusters": [1, 4]}).fit(matrix).best_params_ == {
        "n_clusters": 4
    }


def test_k_medoids_accepts_scikit_learn_extra_arguments():
    X = np.array([[0.0], [1], [2], [10], [11], [12]])
    fitted = wm.KMedoids(2, "euclidean", "alternate", "heuristic", 300, 0).fit(X)
    assert (fitted.medoid_indices_.tolist(), fitted.inertia_) == ([1, 4], 4)
    initialized = wm.KMedoids(init=[[11.8], [12.1]], max_iter=0).fit(X)
    assert initialized.medoid_indices_.tolist() == [4, 5]
