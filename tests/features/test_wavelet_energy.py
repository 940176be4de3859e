import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import InputError, NonFiniteError, OptionError
from wavemedoids.features import FeatureOverflowError

KINDS = ["energy", "norm", "relative", "log"]
ORTHOGONAL = [name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)]
SHORT_LENGTHS = [2, 3, 4, 5, 13, 15, 16, 17, 47, 64, 65, 100, 101, 256, 365, 511, 512]
LONG_LENGTHS = [513, 1023, 1024, 2100]

# These cover every code path of the kernel: short and long curves, by filter bank and by spectrum.
each_algorithm = pytest.mark.parametrize(
    ("wavelet", "transform", "n_points"),
    [
        (wavelet, transform, n_points)
        for wavelet, transform in [("db3", "dwt"), ("haar", "modwt"), ("sym8", "modwt")]
        for n_points in (48, 701)
    ],
)


def compute_energies(curves, wavelet, transform):
    return wm.wavelet_features(curves, wavelet, transform=transform, kind="energy")


def assert_matches_reference(curves, wavelet, transform):
    actual = compute_energies(curves, wavelet, transform)
    assert actual.dtype == curves.dtype
    total = curves.var(axis=1, dtype=float, keepdims=True) * curves.shape[1]
    tolerance = 1e-5 if curves.dtype == np.float32 else 1e-9
    expected = reference.compute_wavelet_energies(curves, wavelet, transform)
    np.testing.assert_allclose(actual / total, expected / total, rtol=0, atol=tolerance)
    np.testing.assert_allclose(actual.sum(axis=1, dtype=float), total[:, 0], rtol=tolerance)


def make_random_walks(rng, n_curves, n_points, dtype=np.float64):
    """Return curves with energy at both coarse and fine scales."""
    noise = rng.normal(size=(n_curves, n_points))
    return (noise + noise.cumsum(axis=1) / np.sqrt(n_points) * 3).astype(dtype)


@pytest.mark.parametrize("transform", ["dwt", "modwt"])
@pytest.mark.parametrize("wavelet", ["haar", "db2", "db3", "db10"])
def test_wavelet_features_match_reference_at_block_boundaries(isa, dtype, rng, wavelet, transform):
    for n_points in SHORT_LENGTHS + LONG_LENGTHS:
        assert_matches_reference(make_random_walks(rng, 17, n_points, dtype), wavelet, transform)


def test_wavelet_features_match_reference_for_every_orthogonal_wavelet(rng):
    for wavelet in ORTHOGONAL:
        for n_points in (3, 47, 1000):
            assert_matches_reference(make_random_walks(rng, 2, n_points), wavelet, "dwt")
        assert_matches_reference(make_random_walks(rng, 2, 47), wavelet, "modwt")


@given(
    st.integers(2, 1200),
    st.integers(1, 35),
    st.sampled_from(["haar", "db2", "db4", "sym5", "coif4"]),
    st.sampled_from(["dwt", "modwt"]),
)
def test_wavelet_features_match_reference_for_any_shape(
    isa, dtype, n_points, n_curves, wavelet, transform
):
    curves = make_random_walks(np.random.default_rng(n_points), n_curves, n_points, dtype)
    assert_matches_reference(curves, wavelet, transform)


@pytest.mark.parametrize(
    ("wavelet", "transform", "n_points"),
    [
        ("db3", "dwt", 2_000_003),
        ("haar", "modwt", 300_001),
        ("db2", "modwt", 2**18),
        ("db2", "modwt", 2**18 + 1),
    ],
)
def test_wavelet_features_are_accurate_on_long_float32_curves(rng, wavelet, transform, n_points):
    curves = make_random_walks(rng, 3, n_points, np.float32)
    curves[1] = np.resize([0.3, 1.1], n_points)  # equal terms, whose rounding errors accumulate
    curves[2, 0] = 1e6  # the kernel subtracts the first sample from the others
    assert_matches_reference(curves, wavelet, transform)


@pytest.mark.parametrize("wavelet", ["haar", "db4"])
def test_modwt_matches_stationary_transform_at_powers_of_two(rng, wavelet):
    curves = make_random_walks(rng, 3, 512)
    details = pywt.swt(curves, wavelet, trim_approx=True, norm=True)[1:]
    expected = np.transpose([(scale**2).sum(axis=1) for scale in details])
    np.testing.assert_allclose(compute_energies(curves, wavelet, "modwt"), expected, rtol=1e-9)


@pytest.mark.parametrize("wavelet", ["haar", "db4"])
def test_modwt_is_invariant_to_circular_shifts(rng, wavelet):
    curve = make_random_walks(rng, 1, 365)[0]
    actual = compute_energies([np.roll(curve, shift) for shift in (0, 1, 100)], wavelet, "modwt")
    np.testing.assert_allclose(actual, actual[[0, 0, 0]], rtol=1e-10)


@each_algorithm
def test_wavelet_features_derive_each_kind_from_energies(dtype, rng, wavelet, transform, n_points):
    curves = make_random_walks(rng, 5, n_points, dtype)
    energies = reference.compute_wavelet_energies(curves, wavelet, transform)
    expected_by_kind = {
        "norm": energies**0.5,
        "relative": energies / energies.sum(axis=1, keepdims=True),
        "log": np.log(energies),
    }
    for kind, expected in expected_by_kind.items():
        actual = wm.wavelet_features(curves, wavelet, transform=transform, kind=kind)
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_log_energy_floor_is_relative_to_total(dtype):
    curves = np.outer([1, 1000], [1, -1] * 4).astype(dtype)
    expected = np.log(np.outer([8, 8e6], [1e-12, 1e-12, 1]))
    np.testing.assert_allclose(wm.wavelet_features(curves, "haar", kind="log"), expected, 1e-6)


@each_algorithm
@pytest.mark.parametrize("kind", KINDS)
def test_wavelet_features_are_fixed_for_constant_curves(dtype, wavelet, transform, n_points, kind):
    curves = np.outer([0, 0.1, -3e38, 1e-44, 0], np.ones(n_points)).astype(dtype)
    curves[-1, ::2] = -0.0
    actual = wm.wavelet_features(curves, wavelet, transform=transform, kind=kind)
    np.testing.assert_allclose(actual, -708.3964 if kind == "log" else 0, rtol=1e-6)


@each_algorithm
def test_wavelet_features_are_accurate_with_large_offset(isa, rng, wavelet, transform, n_points):
    curves = make_random_walks(rng, 3, n_points, np.float32) + 1e6
    assert_matches_reference(curves, wavelet, transform)


@each_algorithm
@pytest.mark.parametrize(
    ("precision", "factor"),
    [("f4", 1e-35), ("f4", 1e-20), ("f4", 1e18), ("f4", 1e35), ("f8", 1e-300), ("f8", 1e300)],
)
def test_wavelet_features_rescale_extreme_magnitudes(
    rng, wavelet, transform, n_points, precision, factor
):
    curves = make_random_walks(rng, 4, n_points, precision)
    factors = np.array([[1], [factor], [1], [factor]], precision)
    remove_factors_by_kind = {
        "norm": lambda features: features / factors,
        "relative": lambda features: features,
        "log": lambda features: features - 2 * np.log(factors),
    }
    for kind, remove_factors in remove_factors_by_kind.items():
        expected = wm.wavelet_features(curves, wavelet, transform=transform, kind=kind)
        scaled = wm.wavelet_features(curves * factors, wavelet, transform=transform, kind=kind)
        np.testing.assert_allclose(remove_factors(scaled), expected, rtol=1e-4, atol=2e-4)


def test_wavelet_features_rescale_when_differences_overflow():
    curves = np.float32([[3e38, -3e38] * 4])
    np.testing.assert_allclose(wm.wavelet_features(curves, kind="relative"), [[0, 0, 1]], atol=1e-6)


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_wavelet_features_reject_energies_out_of_range(rng, factor):
    curves = (make_random_walks(rng, 3, 48) * [[1], [1], [factor]]).astype(np.float32)
    with pytest.raises(
        FeatureOverflowError, match="energy of row 2 is out of the range of float32"
    ) as caught:
        wm.wavelet_features(curves, kind="energy")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.kind, error.dtype) == (2, "energy", "float32")


def test_wavelet_features_are_accurate_for_small_energies(rng):
    curves = (make_random_walks(rng, 3, 48) * 1e-17).astype(np.float32)
    assert_matches_reference(curves, "db3", "dwt")


@each_algorithm
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_wavelet_features_report_first_non_finite_row(rng, wavelet, transform, n_points, value):
    for points in (0, n_points // 2, n_points - 1, slice(None)):
        curves = make_random_walks(rng, 40, n_points, np.float32)
        curves[[21, 38], points] = value
        with pytest.raises(NonFiniteError) as caught:
            wm.wavelet_features(curves, wavelet, transform=transform, kind="log")
        assert (caught.value.row, caught.value.name) == (21, "curves")


@each_algorithm
def test_wavelet_features_are_independent_of_batch_and_threads(
    isa, dtype, rng, wavelet, transform, n_points
):
    curves = make_random_walks(rng, 300, n_points, dtype)
    curves[5], curves[6] = 0, curves[6] * 1e-25
    options = {"wavelet": wavelet, "transform": transform, "kind": "log"}
    expected = wm.wavelet_features(curves, **options, n_threads=1)
    np.testing.assert_array_equal(wm.wavelet_features(curves, **options, n_threads=3), expected)
    for rows in (slice(0, 1), slice(3, 10), slice(7, 42), slice(None, None, -1)):
        np.testing.assert_array_equal(wm.wavelet_features(curves[rows], **options), expected[rows])


def test_modwt_of_long_curves_is_independent_of_fft_batch(dtype, rng):
    curves = make_random_walks(rng, 19, 10_000, dtype)
    expected = compute_energies(curves, "db4", "modwt")
    for rows in (slice(0, 1), slice(2, 9)):
        actual = compute_energies(curves[rows], "db4", "modwt")
        np.testing.assert_array_equal(actual, expected[rows])


@each_algorithm
def test_wavelet_features_are_independent_of_layout(rng, tmp_path, wavelet, transform, n_points):
    curves = rng.integers(100, size=(200, n_points)).astype(float)
    np.save(tmp_path / "curves.npy", curves)
    layouts = [
        np.load(tmp_path / "curves.npy", mmap_mode="r"),
        np.frombuffer(b" " + curves.tobytes(), offset=1).reshape(curves.shape),
        curves.astype(">f8"),
        curves.astype(np.int16),
        curves.repeat(2, axis=0)[::2],
        curves.repeat(2, axis=1)[:, ::2],
        np.pad(curves, 3, constant_values=np.nan)[3:-3, 3:-3],
        np.asfortranarray(curves),
        curves.tolist(),
    ]
    expected = compute_energies(curves, wavelet, transform)
    for layout in layouts:
        np.testing.assert_array_equal(compute_energies(layout, wavelet, transform), expected)


@pytest.mark.parametrize(("wavelet", "transform"), [("db3", "dwt"), ("sym8", "modwt")])
def test_wavelet_features_copy_strided_input_in_blocks(rng, wavelet, transform):
    curves = rng.random((1000, 4000)).T
    wm.wavelet_features(curves[:1], wavelet, transform=transform)
    tracemalloc.start()
    wm.wavelet_features(curves, wavelet, transform=transform, n_threads=2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < curves.nbytes / 5


def test_wavelet_features_are_thread_safe(rng):
    inputs = [make_random_walks(rng, 500, n_points) for n_points in range(250, 262)]
    with ThreadPoolExecutor(4) as pool:
        for curves, actual in zip(inputs, pool.map(wm.wavelet_features, inputs), strict=True):
            np.testing.assert_array_equal(actual, wm.wavelet_features(curves))


def test_wavelet_features_accept_wavelet_objects(rng):
    curves = make_random_walks(rng, 3, 50)
    custom = pywt.Wavelet("custom", filter_bank=pywt.Wavelet("sym4").filter_bank)
    expected = wm.wavelet_features(curves, "sym4")
    for wavelet in (custom, pywt.Wavelet("sym4"), "SYM4"):
        np.testing.assert_array_equal(wm.wavelet_features(curves, wavelet), expected)


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("wavelet", "bior2.2", "biorthogonal.*conserve"),
        ("wavelet", pywt.Wavelet("rbio3.1"), "biorthogonal.*conserve"),
        ("wavelet", "dmey", "not exactly orthogonal.*conserve"),
        ("wavelet", pywt.Wavelet("custom", [[1, 1], [-1, 1], [1, 1], [1, -1]]), "not exactly"),
        ("wavelet", pywt.Wavelet("custom", np.ones((4, 130)).tolist()), "130 taps"),
        ("wavelet", "morl", "wavelet must be haar.*'morl'"),
        ("wavelet", 3, "wavelet must be haar.*3"),
        ("transform", "cwt", "transform must be one of dwt, modwt"),
        ("kind", "power", "kind must be one of"),
        ("n_threads", 0, "n_threads must be"),
    ],
)
def test_wavelet_features_reject_invalid_options(parameter, value, message):
    with pytest.raises(OptionError, match=message) as caught:
        wm.wavelet_features([[1.0, 2.0, 4.0]], **{parameter: value})
    assert caught.value.parameter == parameter


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ([[1.0], [2.0]], "at least 2 points"),
        ([1.0, 2.0], "2 dimensions"),
        (np.empty((0, 4)), "no rows"),
    ],
)
def test_wavelet_features_reject_invalid_shapes(curves, message):
    with pytest.raises(InputError, match=message):
        wm.wavelet_features(curves)


@pytest.mark.parametrize("shape", [(1, 5), (2, 2), (3, 17), (35, 7), (2800, 50), (70, 2100)])
def test_wavelet_features_of_column_major_curves_equal_row_major(isa, dtype, rng, shape):
    curves = rng.normal(size=shape).astype(dtype)
    expected = wm.wavelet_features(curves)
    np.testing.assert_array_equal(wm.wavelet_features(np.asfortranarray(curves)), expected)
    reversed_columns = np.asfortranarray(curves[:, ::-1])[:, ::-1]
    np.testing.assert_array_equal(wm.wavelet_features(reversed_columns), expected)
