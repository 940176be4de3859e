"""The wavelet energy of a curve at each time scale."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from wavemedoids.distances.shapes import CurvesLike, are_plain_matrices, check_curve_array
from wavemedoids.features.energy_plans import build_energy_plan
from wavemedoids.features.plan import TransformPlan, WaveletStep
from wavemedoids.features.scale_names import get_scale_names
from wavemedoids.features.wavelet_filters import (
    WaveletLike,
    get_low_pass_filter,
)
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_choice, get_float_dtype

TRANSFORMS = ("dwt", "modwt")
KINDS = ("energy", "norm", "relative", "log")


def wavelet_features(
    curves: CurvesLike,
    wavelet: WaveletLike = "db3",
    *,
    transform: str = "dwt",
    kind: str = "norm",
    channel_axis: int = 1,
    resample: int | None = None,
    n_threads: int | None = None,
) -> Array:
    """Compute the wavelet energy of each curve at each time scale.

    The energy of a scale is the sum of its squared detail coefficients [1]_. A curve's energies
    sum to its sum of squares about its mean.

    Parameters
    ----------
    curves : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
        Finite values, with `n_points >= 2`. A 2-D ndarray is never copied as a whole. With
        `resample`, also a list of curves of unequal length.
    wavelet : str or pywt.Wavelet, default="db3"
        An orthogonal wavelet: haar, or one of the db, sym and coif families.
    transform : {"dwt", "modwt"}, default="dwt"
        "dwt" is the discrete wavelet transform of the centered curve, padded with zeros to a
        power of two. "modwt" is the maximal overlap transform [2]_, whose energies are invariant
        to circular shifts.
    kind : {"energy", "norm", "relative", "log"}, default="norm"
        The energy, its square root, its fraction of the curve's total, or its natural logarithm.
        "log" first raises each energy to at least 1e-12 of the total.
    channel_axis : {1, -1}, default=1
        The axis of the channels in a 3-D array; -1 is tslearn's order.
    resample : int, optional
        First interpolate each curve linearly to this many points.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.

    Returns
    -------
    ndarray of shape (n_curves, n_channels * ceil(log2(n_points)))
        For each channel, in its own unit, the scales from coarse to fine; float32 for float32
        curves, otherwise float64. A constant channel has 0 at each scale, or -708.4 with
        `kind="log"`.

    Raises
    ------
    OptionError
        If an option is invalid, or the wavelet is not orthogonal.
    InputError
        If the curves have unequal lengths or fewer than 2 points, or a feature overflows the dtype.
    NonFiniteError
        If a curve contains NaN or infinity.

    References
    ----------
    .. [1] A. Antoniadis, X. Brossat, J. Cugliari and J.-M. Poggi, "Clustering functional data
       using wavelets", International Journal of Wavelets, Multiresolution and Information
       Processing 11(1), 2013.
    .. [2] D. B. Percival and A. T. Walden, "Wavelet Methods for Time Series Analysis",
       Cambridge University Press, 2000.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> curves = [[1, 1, 1, 1, 3, 3, 3, 3], [1, 3, 1, 3, 1, 3, 1, 3]]
    >>> wm.wavelet_features(curves, "haar", kind="energy").round(6)
    array([[8., 0., 0.],
           [0., 0., 8.]])
    """
    matrix, n_channels = _flatten_channels(curves, channel_axis, resample)
    check_choice("transform", transform, TRANSFORMS)
    check_choice("kind", kind, KINDS)
    taps = get_low_pass_filter(wavelet)
    dtype = get_float_dtype(matrix.dtype)
    plan = build_energy_plan(taps, transform, kind, matrix.shape[1], dtype)
    features, _ = plan.run(matrix, n_threads, n_channels)
    return features if n_channels == 1 else features.reshape(len(matrix) // n_channels, -1)


def _flatten_channels(curves: Any, channel_axis: int, resample: int | None) -> tuple[Array, int]:
    """Return a matrix with a row for each channel of each curve, and the channel count."""
    if are_plain_matrices([curves], channel_axis, resample):
        return curves, 1
    values = check_curve_array(curves, "curves", channel_axis, resample).get_equal_length_values()
    n_curves, n_channels, n_points = values.shape
    return values.reshape(n_curves * n_channels, n_points), n_channels


@dataclass(frozen=True)
class WaveletEnergy(WaveletStep):
    """`wavelet_features` as a step. `transform_type` is its `transform`."""

    name = "wavelet_energy"

    wavelet: str = "db3"
    transform_type: str = "dwt"
    kind: str = "norm"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("transform", self.transform_type, TRANSFORMS)
        check_choice("kind", self.kind, KINDS)

    @property
    def is_scale_invariant(self) -> bool:
        """True for relative energies."""
        return self.kind == "relative"

    @property
    def excludes_constant_curves(self) -> bool:
        """True for the kinds that are undefined at zero energy."""
        return self.kind in ("relative", "log")

    def get_plan(self, n_points: int, dtype: np.dtype[Any]) -> TransformPlan:
        """Return the fastest plan for this transform and length."""
        taps = get_low_pass_filter(self.wavelet)
        return build_energy_plan(taps, self.transform_type, self.kind, n_points, dtype)

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name each feature by its time scale."""
        return get_scale_names(len(input_names), time_step)
