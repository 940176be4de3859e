"""MODWT energies of long curves from a folded spectrum, against filtering level by level."""

import numpy as np
import pytest
import pywt

import wavemedoids as wm
from wavemedoids.features.energy_plans import FilterBankPlan
from wavemedoids.features.wavelet_filters import build_filter_pair

WAVELET = "db10"


def compute_energies(curves, **options):
    return wm.wavelet_features(curves, WAVELET, transform="modwt", kind="energy", **options)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
@pytest.mark.parametrize("n_points", [1500, 1502, 4704, 2**19, 2**5 * 3**3 * 5**2 * 15])
def test_long_curves_equal_filter_bank(n_points, dtype, tolerance):
    curves = np.random.default_rng(0).normal(100, 1, (2, n_points)).astype(dtype)
    taps = tuple(pywt.Wavelet(WAVELET).dec_lo)
    filters = build_filter_pair(taps) / np.sqrt(2)
    n_scales = (n_points - 1).bit_length()
    plan = FilterBankPlan(filters, n_scales, 0, "energy", is_decimated=False)
    expected = plan.run(curves.astype(np.float64), 1)[0]
    actual = compute_energies(curves)
    np.testing.assert_allclose(actual, expected, rtol=tolerance)
    np.testing.assert_array_equal(compute_energies(curves[1:], n_threads=1), actual[1:])


def test_folding_handles_constant_and_tiny_curves():
    curve = np.random.default_rng(0).normal(size=2**19).astype(np.float32)
    curves = np.stack([curve, np.ldexp(curve, -90), np.ones_like(curve)])
    actual = wm.wavelet_features(curves, WAVELET, transform="modwt", kind="relative")
    np.testing.assert_allclose(actual[1], actual[0], rtol=1e-4)
    assert not actual[2].any()
