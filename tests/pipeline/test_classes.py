"""How known classes are matched to the curves."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm

CLASSES = np.arange(12) % 2
CURVES = np.outer(1 + 10 * CLASSES, [1, 2, 3])


@pytest.mark.parametrize("index", [np.arange(12) * 5 % 17, list("abcdefghijkl"), range(12)])
def test_series_matches_array_by_position(index):
    result = wm.classify_curves(CURVES, CURVES, classes=pd.Series(CLASSES, index))
    np.testing.assert_array_equal(result.labels, CLASSES)


def test_series_of_shuffled_row_numbers_matches_by_index_and_warns():
    with pytest.warns(UserWarning, match="to_numpy"):
        result = wm.classify_curves(CURVES, CURVES, classes=pd.Series(CLASSES)[::-1])
    np.testing.assert_array_equal(result.labels, CLASSES)


def test_classes_as_second_argument_are_rejected():
    with pytest.raises(wm.OptionError, match="pass y as classes"):
        wm.classify_curves(CURVES, CLASSES)


def test_longer_series_warns_at_the_call():
    with pytest.warns(UserWarning, match="has 12 entries") as record:
        wm.classify_curves(CURVES[:8], classes=pd.Series(CLASSES))
    assert record[0].filename == __file__


def test_frame_of_one_column_counts_as_series():
    frame = pd.DataFrame({"class": CLASSES})
    np.testing.assert_array_equal(wm.classify_curves(CURVES, CURVES, classes=frame).labels, CLASSES)
    with pytest.raises(wm.OptionError, match="DataFrame of 2 columns"):
        wm.cluster_curves(CURVES, 2, classes=frame.reset_index())


def test_repeated_id_needs_one_class():
    ids = list("abcdefghijkl")
    curves, classes = pd.DataFrame(CURVES, ids), pd.Series(CLASSES, ids)
    assert wm.classify_curves(curves, classes=pd.concat([classes, classes])).accuracy == 1
    with pytest.raises(wm.OptionError, match="several classes for the id 'd'"):
        wm.classify_curves(curves, classes=pd.concat([classes, pd.Series({"d": 0})]))
