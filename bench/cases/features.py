"""Wavelet energies against PyWavelets, and every recipe against one read of the array."""

import numpy as np
import pywt
import scipy.fft

import wavemedoids as wm
from bench import datasets
from bench.harness.case import Benchmark, DeferredCall, register_case
from bench.harness.roofline import create_read_reference

N_VALUES = 20_000_000  # per input: more than the cache holds
MAX_DISTINCT_CURVES = 100


def create_curves(n_points, dtype, n_values=N_VALUES):
    """Repeat a few simulated curves: the time does not depend on the values."""
    n_curves = max(1, n_values // n_points)
    distinct_curves = datasets.simulate_loads(min(n_curves, MAX_DISTINCT_CURVES), n_points, dtype)
    return np.resize(distinct_curves, (n_curves, n_points))


def sum_squares(scales):
    return np.stack([np.einsum("ij,ij->i", scale, scale) for scale in scales], axis=1)


def compute_pywavelets_energies(curves, wavelet):
    """Skip the centering and the padding, which would only slow the peer."""
    scales = []
    while curves.shape[1] > 1:  # `wavedec`, without its warning about the depth
        curves, details = pywt.dwt(curves, wavelet, "periodization")
        scales.insert(0, details)
    return sum_squares(scales)


@register_case(wavelet="haar", length=48, dtype="float32", target=10, within=1.3)
@register_case(wavelet="haar", length=1024, dtype="float32", target=10, within=1.3)
@register_case(wavelet="haar", length=25_000, dtype="float32", target=10, within=1.3)
@register_case(wavelet="db3", length=48, dtype="float32", target=10, within=1.3, quick=True)
@register_case(wavelet="db3", length=336, dtype="float32", target=10, within=1.3)
@register_case(wavelet="db3", length=1024, dtype="float32", target=10, within=1.3, quick=True)
@register_case(wavelet="db3", length=4704, dtype="float32", target=10, within=1.3)
@register_case(wavelet="db3", length=25_000, dtype="float32", target=10, within=1.3)
@register_case(wavelet="db3", length=2_000_000, dtype="float32")
@register_case(wavelet="haar", length=1440, dtype="float64", target=6, within=1.3)
@register_case(wavelet="db3", length=48, dtype="float64", target=6, within=1.3)
@register_case(wavelet="db3", length=1024, dtype="float64", target=6, within=1.3)
@register_case(wavelet="db3", length=25_000, dtype="float64", target=6, within=1.3)
@register_case(wavelet="db10", length=96, dtype="float32", target=6)
@register_case(wavelet="sym8", length=1024, dtype="float32", target=6)
@register_case(wavelet="coif4", length=4704, dtype="float64", target=6)
def benchmark_dwt(wavelet, length, dtype):
    curves = create_curves(length, dtype)
    return Benchmark(
        lambda: wm.wavelet_features(curves, wavelet, kind="energy"),
        {"PyWavelets": lambda: compute_pywavelets_energies(curves, wavelet)},
        create_read_reference(curves),
    )


@register_case(wavelet="haar", length=64, dtype="float32", target=10)
@register_case(wavelet="haar", length=1024, dtype="float32", target=10, quick=True)
@register_case(wavelet="db3", length=1024, dtype="float64", target=10)
@register_case(wavelet="sym8", length=256, dtype="float32", target=10)
def benchmark_modwt(wavelet, length, dtype):
    curves = create_curves(length, dtype, N_VALUES // 10)

    def compute_swt_energies():
        return sum_squares(pywt.swt(curves, wavelet, trim_approx=True, norm=True)[1:])

    return Benchmark(
        lambda: wm.wavelet_features(curves, wavelet, transform="modwt", kind="energy"),
        {"PyWavelets": compute_swt_energies},
    )


@register_case(wavelet="haar", length=48, dtype="float32", within=1.3)
@register_case(wavelet="haar", length=4704, dtype="float32", within=1.3)
@register_case(wavelet="haar", length=25_000, dtype="float64", within=1.3)
@register_case(wavelet="db3", length=1024, dtype="float32", within=1.3)
@register_case(wavelet="db10", length=48, dtype="float32", within=1.3)
@register_case(wavelet="db10", length=1440, dtype="float64", within=1.3)
@register_case(wavelet="db10", length=25_000, dtype="float32", within=1.3)
@register_case(wavelet="db10", length=100_000, dtype="float64", within=1.3)
@register_case(wavelet="db10", length=525_600, dtype="float64", within=1.3)
@register_case(wavelet="db3", length=2**20, dtype="float32", within=1.3)
@register_case(wavelet="db10", length=2**20, dtype="float32", within=1.3)
def benchmark_modwt_against_fft(wavelet, length, dtype):
    curves = create_curves(length, dtype)

    def create_fft_call():
        from wavemedoids.parallel.threads import get_thread_count

        return lambda: scipy.fft.rfft(curves, workers=get_thread_count(None))

    return Benchmark(
        lambda: wm.wavelet_features(curves, wavelet, transform="modwt"),
        references={"one FFT": DeferredCall(create_fft_call)},
    )


@register_case(length=48, target=1, quick=True)
def benchmark_ten_curves(length):
    curves = datasets.simulate_loads(10, length, "float64")
    return Benchmark(
        lambda: wm.wavelet_features(curves),
        {"PyWavelets": lambda: compute_pywavelets_energies(curves, "db3")},
    )


@register_case(length=48)
@register_case(length=1440)
def benchmark_column_major(length):
    """Use the memory layout of a DataFrame."""
    curves = np.asfortranarray(create_curves(length, "float64"))
    return Benchmark(
        lambda: wm.wavelet_features(curves),
        {"PyWavelets": lambda: compute_pywavelets_energies(curves, "db3")},
        create_read_reference(curves),
    )


@register_case(by="rhythm", length=1440)
@register_case(by="timing", length=48)
@register_case(by="timing", length=1440)
@register_case(by="shape", length=48)
@register_case(by="shape", length=17_520)
def benchmark_recipe(by, length):
    """Time an internal function: no public one applies a recipe without clustering."""
    from wavemedoids import features

    curves = create_curves(length, "float32")
    references = create_read_reference(curves)
    if not hasattr(features, "resolve_recipe"):  # version 0.1.0, under --baseline
        recipe = features.Recipe.named(by, points_per_day=48)
        return Benchmark(lambda: recipe.reduce(curves), references=references)
    recipe = features.resolve_recipe(by, points_per_day=48)
    return Benchmark(lambda: recipe.transform(curves[:, None], None), references=references)
