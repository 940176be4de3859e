import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import neighbors as sklearn_neighbors
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import NonFiniteError, OptionError, WavemedoidsError

ESTIMATORS = [
    wm.KNeighborsClassifier(),
    wm.KNeighborsRegressor(),
    wm.KNeighborsClassifier(metric="precomputed"),
]
PARAMETER_SETS = [
    {},
    {"weights": "distance", "n_neighbors": 4},
    {"weights": lambda distances: np.exp(-distances), "algorithm": "brute", "n_jobs": -2},
    {"p": 1},
    {"metric": "cosine", "n_jobs": 2},
]


def get_expected_failures(estimator):
    reason = "its queries are not distances to the fitted rows, so their width is rejected first"
    return {"check_estimators_nan_inf": reason} if estimator.metric == "precomputed" else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_k_neighbors_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("parameters", PARAMETER_SETS, ids=lambda parameters: ",".join(parameters))
@pytest.mark.parametrize("outputs", [(), (2,)])
def test_k_neighbors_matches_scikit_learn(rng, parameters, outputs):
    X, y = rng.normal(size=(200, 6)), rng.integers(3, size=(200, *outputs))
    for name, method in [("Classifier", "predict_proba"), ("Regressor", "predict")]:
        estimator, peer = (
            getattr(module, f"KNeighbors{name}")(**parameters).fit(X, y)
            for module in (wm, sklearn_neighbors)
        )
        for queries in (rng.normal(size=(30, 6)), None):
            np.testing.assert_allclose(
                getattr(estimator, method)(queries), getattr(peer, method)(queries)
            )
            np.testing.assert_allclose(estimator.kneighbors(queries), peer.kneighbors(queries))
            graphs = (model.kneighbors_graph(queries, 3, "distance") for model in (estimator, peer))
            np.testing.assert_allclose(*(graph.toarray() for graph in graphs))


def test_classifier_breaks_tie_by_nearest_neighbor():
    model = wm.KNeighborsClassifier(2).fit([[1], [2]], ["b", "a"])
    assert model.predict([[0]]).tolist() == ["b"]
    assert model.predict_proba([[0]]).tolist() == [[0.5, np.nextafter(0.5, 1)]]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@given(k=st.integers(1, 12), seed=st.integers(0, 99))
def test_classifier_predicts_argmax_regardless_of_class_names(weights, k, seed):
    rng = np.random.default_rng(seed)
    X, queries, y = rng.integers(6, size=(40, 2)), rng.integers(6, size=(30, 2)), np.arange(40) % 4
    model = wm.KNeighborsClassifier(k, weights=weights).fit(X, y)
    predicted = model.predict(queries)
    assert np.array_equal(predicted, model.predict_proba(queries).argmax(axis=1))
    if weights == "uniform":
        assert predicted.tolist() == [
            reference.elect_classes(y[row]) for row in model.kneighbors(queries)[1]
        ]
    names = rng.permutation(list("abcd"))
    assert np.array_equal(model.fit(X, names[y]).predict(queries), names[predicted])


def test_regressor_uses_only_zero_distance_neighbors():
    X, y = [[0], [0], [1e-320], [1]], [1, 3, 50, 70]
    model = wm.KNeighborsRegressor(4, weights="distance").fit(X, y)
    assert model.predict([[0], [1]]).tolist() == [2, 70]
    assert model.predict([[2e-320]]) == pytest.approx(26, rel=1e-3)


@pytest.mark.parametrize(
    "y",
    [
        [True, False],
        [2.0, -1.0],
        pd.Series(["x", "y"], dtype="category"),
        pd.Series(["x", "y"], dtype="string"),
        np.array([7, 3], object),
    ],
)
def test_classifier_accepts_any_label_dtype(y):
    assert wm.KNeighborsClassifier(1).fit([[0], [1]], y).predict([[0], [1]]).tolist() == list(y)


def test_classifier_pickles_and_copies_input(rng):
    X, y, queries = rng.normal(size=(600, 40)), np.arange(600), rng.normal(size=(20, 40))
    expected = wm.nearest_neighbors(X, queries, 1)[1].ravel()
    model = wm.KNeighborsClassifier(1).fit(X, y % 100)
    X[:] = 0
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(queries), expected % 100)


def test_classifier_grid_search_in_pipeline(rng):
    y = np.arange(60) % 2
    curves = np.sin(np.arange(64) * (0.2 + y[:, None]) + rng.uniform(0, 6, (60, 1)))
    pipeline = make_pipeline(wm.WaveletFeatures(), wm.KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [1, 3], "kneighborsclassifier__p": [1, 2]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(curves, y).best_score_ == 1


def test_classifier_cross_validates_precomputed_distances(rng):
    X, y = rng.normal(size=(60, 20)), np.arange(60) % 3
    matrix = wm.pairwise_distances(X, metric="dtw", window=0.2)
    expected = cross_val_score(wm.KNeighborsClassifier(metric="precomputed"), matrix, y)
    for window in ({"window": 0.2}, {"metric_params": {"window": 0.2}}):
        actual = cross_val_score(wm.KNeighborsClassifier(metric="dtw", **window), X, y)
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("parameters", "keyword", "message"),
    [
        ({"weights": "far"}, "weights", "weights must be one of"),
        ({"weights": np.negative}, "weights", "query 0"),
        ({"window": 0.1}, "window", "metric='dtw'"),
        ({"metric": "precomputed", "window": 0.1}, "window", "metric='dtw'"),
        ({"metric_params": {"w": 1}}, "metric_params", "w=1"),
        ({"n_neighbors": 3}, "n_neighbors", r"\b2\b"),
    ],
)
def test_classifier_rejects_invalid_parameters(parameters, keyword, message):
    model = wm.KNeighborsClassifier(1).set_params(**parameters)
    with pytest.raises(OptionError, match=message) as caught:
        model.fit([[0], [1]], [0, 1]).predict([[0.5]])
    assert caught.value.parameter == keyword


@pytest.mark.parametrize("queries", [np.array([[0], [np.nan]]), np.ma.masked_equal([[0], [9]], 9)])
def test_classifier_rejects_non_finite_queries(queries):
    with pytest.raises(NonFiniteError) as caught:
        wm.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict(queries)
    assert (caught.value.row, caught.value.name) == (1, "queries")


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, ("euclidean", {})),
        ({"p": 1, "metric_params": {"p": 3}}, ("minkowski", {"p": 3})),
        ({"metric": "dtw"}, ("dtw", {"window": 0.1})),
        ({"metric": "precomputed"}, ("precomputed", {})),
        ({"metric": wm.pairwise_distances}, (wm.pairwise_distances, {})),
    ],
)
def test_regressor_reports_effective_metric(parameters, expected):
    model = wm.KNeighborsRegressor(1, **parameters).fit([[0, 1], [1, 0]], [0, 1])
    assert (model.effective_metric_, model.effective_metric_params_) == expected


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_leave_one_out_matches_refitting_without_each_row(rng, weights):
    X, y = rng.integers(5, size=(25, 2)), rng.choice(list("abc"), 25)
    n_correct = np.zeros(6)
    for row, k in np.ndindex(25, 6):
        model = wm.KNeighborsClassifier(k + 1, weights=weights)
        model.fit(np.delete(X, row, axis=0), np.delete(y, row))
        n_correct[k] += model.predict(X[[row]])[0] == y[row]
    np.testing.assert_allclose(wm.leave_one_out_accuracy(X, y, 6, weights=weights), n_correct / 25)


@pytest.mark.parametrize(
    ("y", "k", "message"),
    [
        ([0, 1], 1, "shape"),
        ([0, np.nan, 1], 1, "Row 1"),
        (["a", "b", None], 1, "Row 2"),
        ([0, 1, 0], 3, r"\b2\b"),
    ],
)
def test_leave_one_out_rejects_invalid_input(y, k, message):
    with pytest.raises(WavemedoidsError, match=message):
        wm.leave_one_out_accuracy(np.eye(3), y, k)
