import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.features import recipes


def test_pattern_features_passes_estimator_checks():
    check_estimator(wm.PatternFeatures(), on_skip=None)


def test_pattern_features_matches_features_command(rng, dtype, tmp_path):
    curves = rng.normal(size=(40, 50)).astype(dtype)
    np.save(tmp_path / "curves.npy", curves)
    run_command("features", tmp_path / "curves.npy", "--by", "pattern", "-o", tmp_path / "f.npy")
    transformer = wm.PatternFeatures()
    features = transformer.fit_transform(curves)
    np.testing.assert_array_equal(np.load(tmp_path / "f.npy"), features, strict=True)
    assert len(transformer.get_feature_names_out()) == features.shape[1] == 4 * 227
    assert features.var(axis=0).sum() == pytest.approx(5, rel=1e-4)  # one per block


def test_transform_in_blocks_matches_one_block_and_locates_nan(rng, monkeypatch):
    curves = rng.normal(size=(70, 30))
    transformer = wm.PatternFeatures(n_threads=2).fit(curves)
    expected = transformer.transform(curves)
    monkeypatch.setattr(recipes, "BLOCK_VALUES", 1)
    np.testing.assert_array_equal(transformer.transform(curves), expected)
    curves[50, 3] = np.nan
    with pytest.raises(wm.InputError, match="Row 50 "):
        transformer.transform(curves)


def test_unequal_lengths_require_resample(rng):
    curves = [rng.normal(size=length) for length in (20, 30, 40)]
    with pytest.raises(wm.InputError, match=r"unequal lengths.*resample"):
        wm.PatternFeatures().fit(curves)
    assert wm.PatternFeatures(resample=32).fit_transform(curves).shape == (3, 4 * 227)
