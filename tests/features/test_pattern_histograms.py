import numpy as np
import pytest

from wavemedoids._kernels import patterns as kernels
from wavemedoids.exceptions import InputError
from wavemedoids.features.base import FitContext
from wavemedoids.features.steps import PatternHistograms
from wavemedoids.features.steps.pattern_histograms import QUANTILES, TIE_MARGIN


def shift_clamped(signal, offset):
    return signal[np.clip(np.arange(len(signal)) + offset, 0, len(signal) - 1)]


def compute_bands(curve):
    smooth, scales = (curve - curve.mean()) / curve.std(), []
    for level in range(max(2, int(np.log2(len(curve))) - 1)):
        step = 2**level
        left, right = shift_clamped(smooth, -(step // 2)), shift_clamped(smooth, step - step // 2)
        curvature = (shift_clamped(smooth, -step) + shift_clamped(smooth, step)) / 4 - smooth / 2
        scales.append({"smooth": smooth, "slope": (right - left) / 2, "curvature": curvature})
        smooth = (left + right) / 2
    return scales


def compute_named_features(curve, thresholds):
    features, edges = {}, np.arange(9) * len(curve) // 8
    for level, bands in enumerate(compute_bands(curve.astype(np.float64))):
        prefix, words = f"scale {2**level}:", {}
        for (name, band), limits in zip(bands.items(), thresholds[level], strict=True):
            features |= {f"{prefix} {name} min": band.min(), f"{prefix} {name} max": band.max()}
            for quantile, limit in zip(QUANTILES, limits, strict=True):
                key = f"{prefix} {name} above q{quantile:.0%}"
                features[key] = (band > limit).mean()
                for index, segment in enumerate(np.split(band > limit, edges[1:-1])):
                    features[f"{key} in segment {index + 1}"] = segment.mean()
            signs = np.where(band > TIE_MARGIN, "+", "-")
            before, after = (shift_clamped(signs, side * 2 * 2**level) for side in (-1, 1))
            words[name] = f"{name} " + before + signs + after
        for first, second in (("curvature", "slope"), ("slope", "smooth")):
            pairs, counts = np.unique(words[first] + " " + words[second], return_counts=True)
            features |= dict(zip(f"{prefix} " + pairs, np.sqrt(counts / len(curve)), strict=True))
    return features


@pytest.mark.parametrize("n_points", [8, 9, 15, 37, 96, 300])
def test_features_match_reference(isa, dtype, rng, n_points):
    values = rng.normal(size=(19, 2, n_points)).cumsum(axis=2).astype(dtype)
    step = PatternHistograms().fit(values, FitContext(rng))
    names = step.get_feature_names([""] * n_points, None)
    features = step.transform(values, 1)
    for row, channel in ((0, 0), (7, 1), (18, 1)):
        expected = compute_named_features(values[row, channel], step.thresholds[channel])
        expected = [expected.get(name, 0) for name in names]
        np.testing.assert_allclose(features[row, channel], expected, atol=1e-5)


def test_thresholds_are_pooled_quantiles(isa, rng):
    values = rng.exponential(size=(21, 1, 40))
    thresholds = PatternHistograms().fit(values, FitContext(rng)).thresholds[0]
    bands = np.array([[[*scale.values()] for scale in compute_bands(row)] for row in values[:, 0]])
    fractions_below = (bands[..., None] <= thresholds[:, :, None]).mean(axis=(0, 3))
    np.testing.assert_allclose(fractions_below[1:], np.tile(QUANTILES, (3, 3, 1)), atol=0.005)


def test_features_ignore_scale_and_offset_of_quantized_readings(dtype, rng):
    values = rng.integers(4, size=(30, 1, 64)).astype(dtype)
    step, limits = PatternHistograms().fit(values, FitContext(rng)), np.finfo(dtype)
    expected = step.transform(values, 1)
    for changed in (
        values * 0.1,
        values + 1e6,
        (values - 1.5) * (limits.max / 2),
        values * limits.tiny,
    ):
        np.testing.assert_allclose(step.transform(changed, 1), expected, atol=1e-5)


def test_transform_rejects_curves_of_other_shape(rng):
    step = PatternHistograms().fit(rng.random((5, 1, 16)), FitContext(rng))
    with pytest.raises(InputError, match="2 channel"):
        step.transform(rng.random((5, 2, 16)), 1)


def test_kernels_reject_invalid_arrays():
    values, matrix = np.ones((2, 1, 8)), np.ones((2, 16), np.float32)
    with pytest.raises(IndexError):
        kernels.sample_bands(values, 0, np.array([8]))
    with pytest.raises(ValueError, match="channel 1"):
        kernels.sample_bands(values, 1, np.array([0]))
    with pytest.raises(ValueError, match="at least"):
        kernels.compute_histograms(values, 0, np.ones(42, "f4"), 0, np.ones(200, "f4"))
    with pytest.raises(ValueError, match="shapes"):
        kernels.multiply_rows(matrix, matrix, matrix)
    with pytest.raises(ValueError, match="3 nearest of 2"):
        kernels.find_nearest_landmarks(matrix, matrix, matrix, np.ones((2, 3), np.int64))
    with pytest.raises(IndexError):
        kernels.sum_neighbors(matrix, np.full((2, 16), 2), matrix, matrix)
