"""Input that scikit-learn's and scikit-learn-extra's estimators accept."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn
from scipy import sparse
from scipy.spatial import distance
from sklearn import metrics, neighbors
from sklearn.exceptions import ConvergenceWarning

import wavemedoids as wm
from wavemedoids.estimators import delegation

ESTIMATORS = [
    getattr(wm, name)
    for name in wm.__all__
    if hasattr(getattr(wm, name), "get_params")
    and "random_state" in getattr(wm, name)().get_params()
]


def compute_row_distance(first, second):
    return np.abs(first - second).sum()


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        ("sqeuclidean", None),
        ("hamming", None),
        ("canberra", None),
        ("nan_euclidean", None),
        ("minkowski", {"w": [1, 2, 3, 4]}),
        ("minkowski", {"w": None}),
        ("seuclidean", {"V": np.arange(1.0, 5)}),
        (compute_row_distance, None),
        (distance.minkowski, {"p": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_k_neighbors_matches_scikit_learn_for_metric(rng, metric, parameters):
    X, y = rng.random((60, 4)), rng.random(60)
    if metric == "nan_euclidean":
        X[::7, 1] = np.nan
    actual, expected = (
        module.KNeighborsRegressor(3, metric=metric, metric_params=parameters).fit(X[:50], y[:50])
        for module in (wm, neighbors)
    )
    actual = pickle.loads(pickle.dumps(actual))
    np.testing.assert_allclose(actual.predict(X[50:]), expected.predict(X[50:]))
    np.testing.assert_allclose(actual.kneighbors()[0], expected.kneighbors()[0])


@pytest.mark.parametrize("max_dense_entries", [0, delegation.MAX_DENSE_ENTRIES])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev", compute_row_distance])
def test_sparse_input_gives_dense_results(rng, monkeypatch, metric, max_dense_entries):
    monkeypatch.setattr(delegation, "MAX_DENSE_ENTRIES", max_dense_entries)
    X = rng.random((15, 300)) * (rng.random((15, 300)) < 0.05)
    X[:, 0] = rng.random(15)
    matrix, y = sparse.csc_matrix(X), np.arange(15) % 3
    dense, fitted = (wm.KMedoids(3, metric, "pam").fit(rows) for rows in (X, matrix))
    assert fitted.inertia_ == pytest.approx(dense.inertia_) and sparse.issparse(
        fitted.cluster_centers_
    )
    expected = wm.KNeighborsClassifier(3, metric=metric).fit(X, y).kneighbors(X)[0]
    for queries in (X, matrix):
        np.testing.assert_array_equal(fitted.predict(queries), fitted.labels_)
        np.testing.assert_array_equal(dense.predict(queries), dense.labels_)
        classifier = wm.KNeighborsClassifier(3, metric=metric).fit(matrix, y)
        np.testing.assert_allclose(classifier.kneighbors(queries)[0], expected, atol=1e-7)


def test_wide_sparse_input_is_not_converted_to_array(rng):
    X = sparse.random_array((200, 10**7), density=1e-6, rng=rng, format="csr")
    assert len(wm.KMedoids(3).fit(X).labels_) == 200
    np.testing.assert_array_equal(
        wm.KNeighborsClassifier(1).fit(X, np.arange(200) % 2).predict(X[:2]), [0, 1]
    )


@pytest.mark.parametrize("metric", ["sqeuclidean", "nan_euclidean", "seuclidean", "mahalanobis"])
def test_k_medoids_matches_precomputed_for_library_metric(rng, metric):
    X = rng.random((40, 4))
    if metric == "nan_euclidean":
        X[::7, 1] = np.nan
    matrix = metrics.pairwise_distances(X, metric=metric)
    expected = wm.KMedoids(3, "precomputed", "pam").fit(matrix)
    actual = pickle.loads(pickle.dumps(wm.KMedoids(3, metric, "pam").fit(X)))
    assert actual.inertia_ == pytest.approx(expected.inertia_)
    np.testing.assert_allclose(actual.transform(X), matrix[:, actual.medoid_indices_], atol=1e-7)


@pytest.mark.parametrize(
    "function", [compute_row_distance, lambda X, Y: distance.cdist(X, Y, "cityblock")]
)
def test_metric_function_is_probed_once(rng, function):
    X, shapes = rng.random((20, 5)), []

    def record_call(first, second):
        shapes.append((first.shape, second.shape))
        return function(first, second)

    estimator = wm.KMedoids(4, record_call, "pam").fit(X)
    np.testing.assert_array_equal(estimator.predict(X), estimator.labels_)
    assert estimator.inertia_ == pytest.approx(wm.KMedoids(4, "manhattan", "pam").fit(X).inertia_)
    assert shapes[0] == ((2, 5), (3, 5)) and shapes.count(shapes[0]) == 1


def test_k_medoids_warns_only_if_max_iter_stops_search(rng):
    X = rng.random((200, 2))
    with pytest.warns(ConvergenceWarning, match="Maximum number of iteration reached before"):
        wm.KMedoids(10, init="random", max_iter=1, random_state=0).fit(X)
    with warnings.catch_warnings(action="error"):
        for max_iter in (0, 300):
            wm.KMedoids(10, init="random", max_iter=max_iter, random_state=0).fit(X)


def test_precomputed_accepts_negative_rounding_errors(rng):
    matrix = 1 - metrics.pairwise.cosine_similarity(rng.random((50, 9), np.float32))
    assert matrix.min() < 0
    actual, expected = (
        wm.KMedoids(3, "precomputed", "pam").fit(m) for m in (matrix, matrix.clip(0))
    )
    assert actual.inertia_ == expected.inertia_ and matrix.min() < 0


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="old scikit-learn")
def test_kneighbors_graph_follows_sparse_interface():
    classifier = wm.KNeighborsClassifier(1).fit([[0], [1]], [0, 1])
    for name, expected in {"sparray": sparse.csr_array, "spmatrix": sparse.csr_matrix}.items():
        with sklearn.config_context(sparse_interface=name):
            assert type(classifier.kneighbors_graph()) is expected


def test_masked_values_are_missing(rng):
    X = np.ma.masked_greater(np.where(np.eye(30, 16, -29), 1e6, rng.random((30, 16))), 1)
    expected = wm.cluster_curves(X, 3, random_state=0)
    estimator = wm.WaveMedoids(3, random_state=0).fit(X)
    assert estimator.inertia_ == expected.distortion
    np.testing.assert_array_equal(estimator.predict(X), expected.labels)
    for estimator in (wm.KMedoids(3), wm.WaveletFeatures()):
        with pytest.raises(wm.InputError, match="Row 29"):
            estimator.fit(X)
        with pytest.raises(wm.InputError, match="Row 29"):
            estimator.fit(X[:29]).transform(X)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_random_state_none_draws_from_global_state(rng, estimator_class):
    X, y, states = rng.random((40, 16)), np.arange(40) % 2, []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        estimator = estimator_class(random_state=None).fit(X, y)
        output = estimator.predict(X) if hasattr(estimator, "predict") else estimator.transform(X)
        states.append((output.tolist(), np.random.random()))  # noqa: NPY002
    assert states[0] == states[1] and states[0][1] != np.random.RandomState(0).random()
