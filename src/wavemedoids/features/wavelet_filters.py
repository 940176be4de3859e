"""The filters of the orthogonal wavelets, from PyWavelets, which is imported on first use."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from wavemedoids._kernels.wavelets import MAX_TAPS
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.types import Array

if TYPE_CHECKING:
    import pywt

type WaveletLike = str | pywt.Wavelet
type Taps = tuple[float, ...]

FAMILY_ORDERS = {"db": range(1, 39), "sym": range(2, 21), "coif": range(1, 18)}
WAVELET_NAMES = {"haar", *(f"{name}{n}" for name, orders in FAMILY_ORDERS.items() for n in orders)}
FAMILIES = "haar, db1 to db38, sym2 to sym20 or coif1 to coif17"
ORTHOGONALITY_TOLERANCE = 1e-10


def get_low_pass_filter(wavelet: WaveletLike) -> Taps:
    """Return the low-pass decomposition filter, after checking that the wavelet is orthogonal."""
    if isinstance(wavelet, str):
        return _load_low_pass_filter(wavelet.lower())
    if not hasattr(wavelet, "dec_lo"):
        raise OptionError(
            t"{Option('wavelet')} must be {FAMILIES}, or a pywt.Wavelet; got {wavelet!r}."
        )
    return _check_orthogonal(wavelet.name, tuple(wavelet.dec_lo), tuple(wavelet.dec_hi))


def build_filter_pair(low_pass: Taps) -> Array:
    """Stack the low-pass filter and its quadrature mirror, the high-pass filter."""
    return np.array([low_pass, low_pass[::-1] * (-1.0) ** np.arange(len(low_pass))])


def get_wavelet_name(wavelet: WaveletLike) -> str:
    """Return the name under which a model stores a built-in orthogonal wavelet."""
    if isinstance(wavelet, str) and wavelet in WAVELET_NAMES:
        return wavelet
    taps = get_low_pass_filter(wavelet)
    name = str(getattr(wavelet, "name", wavelet)).lower()
    if name not in WAVELET_NAMES or taps != get_low_pass_filter(name):
        raise OptionError(t"{Option('wavelet')} must be {FAMILIES}: a recipe stores it by name.")
    return name


@functools.cache
def _load_low_pass_filter(name: str) -> Taps:
    import pywt

    if name not in pywt.wavelist(kind="discrete"):
        raise OptionError(t"{Option('wavelet')} must be {FAMILIES}; got {name!r}.")
    return get_low_pass_filter(pywt.Wavelet(name))


@functools.lru_cache(16)
def _check_orthogonal(name: str, low_pass: Taps, high_pass: Taps) -> Taps:
    option = Option("wavelet", name)
    n_taps = len(low_pass)
    if n_taps > MAX_TAPS:
        raise OptionError(t"{option} has {n_taps} taps; the limit is {MAX_TAPS}.")
    mirror = build_filter_pair(low_pass)[1]
    even_lag_errors = np.correlate(low_pass, low_pass, "full")[n_taps - 1 :: 2]
    even_lag_errors[0] -= 1
    mirror_error = min(np.abs(mirror - high_pass).max(), np.abs(mirror + high_pass).max())
    if name.startswith(("bior", "rbio")):
        reason = "is biorthogonal"
    elif np.abs([*even_lag_errors, mirror_error, mirror.sum()]).max() < ORTHOGONALITY_TOLERANCE:
        return low_pass
    else:
        reason = "is not exactly orthogonal"
    raise OptionError(t"{option} {reason}, so it does not conserve energy. Use {FAMILIES}.")
