import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.patterns import simulate_waveforms
from wavemedoids.pipeline import ridge_training
from wavemedoids.pipeline.ridge_training import N_FOLDS, assign_folds


@pytest.mark.parametrize("names", [[3, 10, 2], ["sine", "square", "saw"], [0.5, 1.0, 2.0]])
def test_pattern_classifies_waveforms_and_keeps_class_type(rng, dtype, names):
    curves, codes = simulate_waveforms(rng, 90)
    curves, classes = curves.astype(dtype), np.array(names)[codes]
    result = wm.classify_curves(curves[:45], curves[45:], classes=classes[:45], by="pattern")
    np.testing.assert_array_equal(result.labels, classes[45:], strict=True)
    assert (result.n_neighbors, result.accuracy, result.baseline) == (5, None, None)


def test_pattern_accuracy_without_test_set_is_unbiased(rng):
    noise, classes = rng.normal(size=(200, 64)), np.arange(200) % 2
    assert 0.35 < wm.classify_curves(noise, classes=classes, by="pattern").accuracy < 0.65
    curves, classes = simulate_waveforms(rng, 60)
    assert wm.classify_curves(curves, classes=classes, by="pattern").accuracy == 1


def test_pattern_predicts_unlabeled_training_curves_from_capped_sample(rng, monkeypatch):
    monkeypatch.setattr(ridge_training, "MAX_SAMPLE_SIZE", 30)
    curves, classes = simulate_waveforms(rng, 90)
    known = {row: classes[row] for row in range(60)}
    results = [wm.classify_curves(curves, classes=known, by="pattern", n_threads=n) for n in (1, 3)]
    np.testing.assert_array_equal(results[0].labels, classes)
    np.testing.assert_array_equal(results[0].distances, results[1].distances)


@pytest.mark.parametrize("classes", [[0, 1], [0, 0], [0, 0, 1], [0, 0, 0, 1, 1, 1, 1]])
def test_pattern_limits_neighbors_to_smallest_class(rng, classes):
    curves = rng.normal(size=(len(classes), 16))
    result = wm.classify_curves(curves, curves, classes=classes, by="pattern")
    assert result.n_neighbors == np.bincount(classes).min()
    assert result.labels.tolist() == classes
    assert len(wm.classify_curves(curves, classes=classes, by="pattern").labels) == len(classes)


def test_assign_folds_balances_classes_and_keeps_groups(rng):
    codes = rng.permutation(np.repeat([0, 1, 2], [50, 20, 5]))
    table = pd.crosstab(codes, assign_folds(codes, None, 0)).to_numpy()
    np.testing.assert_array_equal(table, np.repeat([[10], [4], [1]], N_FOLDS, axis=1))
    groups = np.repeat(np.arange(15), 5)
    folds = assign_folds(groups % 3, groups, 0).reshape(15, 5)
    assert (folds == folds[:, :1]).all() and len(set(folds[:, 0])) == N_FOLDS


@pytest.mark.parametrize("by", ["raw", "energy", "rhythm", "timing", "pattern"])
def test_zero_curve_neither_votes_nor_gets_class(rng, by):
    curves = rng.random((12, 32))
    curves[[2, 7]], curves[5] = 0, curves[5] * 1e-9
    classes = np.where(curves.any(axis=1), np.arange(12) % 2, 9)
    for test in (None, curves):
        result = wm.classify_curves(curves, test, classes=classes, by=by, n_neighbors=1)
        assert [row for row, label in enumerate(result.labels) if label is None] == [2, 7]
        assert result.classes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("train_ids", "test_ids", "expected"),
    [(None, None, None), ("0123", None, None), ("0123", "0123", None), ("0123", "3210", 1)],
)
def test_row_number_classes_apply_to_training_input_alone(train_ids, test_ids, expected):
    values = np.array([[1.0, 2], [1, 3], [8, 9], [9, 9]])
    train = wm.Curves(values, ids=train_ids and np.array(list(train_ids)))
    test = wm.Curves(values[::-1], ids=test_ids and np.array(list(test_ids)))
    for classes in (dict(enumerate("aabb")), list("aabb")):
        result = wm.classify_curves(train, test, classes=classes)
        assert result.labels.tolist() == list("bbaa")
        assert result.accuracy == (expected if isinstance(classes, dict) else None)


def test_baseline_scores_largest_training_class_on_test_curves():
    train = wm.Curves(np.array([[1.0, 2], [1, 3], [2, 2], [9, 9]]), labels=np.array(list("aaab")))
    test = wm.Curves(train.values[[0, 3, 3, 3]], labels=np.array(list("abbb")))
    result = wm.classify_curves(train, test, n_neighbors=1)
    assert (result.accuracy, result.baseline) == (1, 0.25)
