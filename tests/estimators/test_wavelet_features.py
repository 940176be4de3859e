from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks

import wavemedoids as wm
from wavemedoids.exceptions import OptionError


@estimator_checks.parametrize_with_checks([wm.WaveletFeatures()])
def test_wavelet_features_passes_estimator_checks(estimator, check):
    check(estimator)


def test_wavelet_features_passes_feature_name_checks():
    estimator_checks.check_transformer_get_feature_names_out_pandas("", wm.WaveletFeatures())
    estimator_checks.check_get_feature_names_out_error("", wm.WaveletFeatures())


def test_wavelet_features_names_dataframe_columns_by_scale(rng):
    curves = pd.DataFrame(rng.random((3, 8)), index=list("abc"))
    model = wm.WaveletFeatures("haar", transform_type="modwt", kind="log", step=timedelta(hours=1))
    actual = model.set_output(transform="pandas").fit_transform(curves)
    expected = wm.wavelet_features(curves, "haar", transform="modwt", kind="log")
    np.testing.assert_array_equal(actual, expected)
    assert list(actual.columns) == ["8-16 hours", "4-8 hours", "2-4 hours"]
    assert list(actual.index) == ["a", "b", "c"]


def test_wavelet_features_rejects_non_timedelta_step():
    with pytest.raises(OptionError, match="positive timedelta; got 30") as caught:
        wm.WaveletFeatures(step=30).fit([[1, 2]])
    assert caught.value.parameter == "step"
