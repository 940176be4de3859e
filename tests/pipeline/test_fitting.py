"""The streamed path, which these tests enable for small inputs."""

import pickle
import tracemalloc

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.streaming import STREAMING_DEFAULTS
from wavemedoids.exceptions import OptionError
from wavemedoids.medoids import defaults
from wavemedoids.parallel import storage
from wavemedoids.pipeline import extraction, relabeling
from wavemedoids.utils import batching

N_CURVES = 40_000


@pytest.fixture(autouse=True)
def enable_streaming(monkeypatch):
    for name, value in STREAMING_DEFAULTS.items():
        monkeypatch.setattr(defaults, name, value)
    monkeypatch.setattr(storage, "SPILL_THRESHOLD_BYTES", 1000)
    monkeypatch.setattr(batching, "BATCH_VALUES", 2**15)


@pytest.fixture
def curves(rng):
    return rng.normal(size=(N_CURVES, 8)) + 2 * rng.integers(3, size=(N_CURVES, 1))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "dtw"])
def test_labels_are_nearest_medoids_in_order_of_size(curves, metric, dtype):
    curves = curves.astype(dtype)
    curves[::7] = np.nan
    result = wm.cluster_curves(curves, 4, by="raw", metric=metric, random_state=0)
    is_valid = result.labels >= 0
    distances = wm.pairwise_distances(curves[is_valid], curves[result.medoids], metric=metric)
    assert type(result.labels) is np.ndarray and result.method == "subsample"
    np.testing.assert_array_equal(is_valid, np.arange(N_CURVES) % 7 > 0)
    np.testing.assert_array_equal(result.labels[is_valid], distances.argmin(axis=1))
    np.testing.assert_allclose(result.distances[is_valid], distances.min(axis=1), 1e-4, 1e-6)
    assert np.isnan(result.distances[~is_valid]).all()
    assert result.sizes.tolist() == np.bincount(result.labels[is_valid]).tolist()
    assert result.sizes.tolist() == sorted(result.sizes, reverse=True)
    assert result.distortion == pytest.approx(distances.min(axis=1).sum(dtype=float), rel=1e-5)
    assert result.set_aside == dict.fromkeys(range(0, N_CURVES, 7), "no readings")
    np.testing.assert_array_equal(result.assign(curves).labels, result.labels)


def test_distortion_is_close_to_that_of_a_search_on_all_rows(curves):
    result = wm.cluster_curves(curves, 3, by="raw", random_state=0)
    assert result.distortion < 1.005 * wm.kmedoids(curves, 3, random_state=0).distortion


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
@pytest.mark.parametrize("seed", range(3))
def test_rare_far_clusters_are_found(curves, metric, seed):
    curves[100:103] += 1e4
    curves[-1] -= 1e6
    result = wm.cluster_curves(curves, 5, by="raw", metric=metric, random_state=seed)
    assert result.sizes[3:].tolist() == [3, 1] and result.labels[[100, -1]].tolist() == [3, 4]


def test_result_does_not_depend_on_threads_or_batches(curves, monkeypatch):
    first = wm.cluster_curves(curves, 4, by="raw", random_state=1, n_threads=1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).labels, first.labels)
    monkeypatch.setattr(batching, "BATCH_VALUES", 5000)
    second = wm.cluster_curves(curves, 4, by="raw", random_state=1, n_threads=3)
    np.testing.assert_array_equal(first.labels, second.labels)
    assert first.distortion == second.distortion


@pytest.mark.parametrize("n_valid", [3, 10_000])
def test_mostly_excluded_input_is_clustered(curves, n_valid):
    curves[n_valid:] = 1
    result = wm.cluster_curves(curves, 3, by="rhythm", random_state=0)
    assert result.sizes.sum() == n_valid and result.sizes.min() > 0


def test_distinct_curves_that_the_sample_misses_get_clusters():
    curves = np.zeros((N_CURVES, 4))
    curves[[11, 22]] = [[1], [2]]
    assert wm.cluster_curves(curves, 3, by="raw", random_state=0).distortion == 0
    with pytest.raises(OptionError, match=r"distinct curves \(3\)"):
        wm.cluster_curves(curves, 4, by="raw", random_state=0)


@pytest.mark.parametrize("options", [{"refine": False}, {"merge": "median"}, {"n_init": 2}])
def test_search_options_apply_to_the_sample(curves, options):
    result = wm.cluster_curves(curves, 3, by="raw", random_state=0, **options)
    assert result.sizes.min() > N_CURVES / 4


def test_k_selection_estimates_the_distortion_of_all_curves(rng):
    curves = rng.normal(size=(N_CURVES, 4)) + 20 * rng.integers(3, size=(N_CURVES, 1))
    result = wm.cluster_curves(curves, range(2, 5), by="raw", random_state=0)
    assert result.n_clusters == 3
    assert result.choice.table[1].distortion == pytest.approx(result.distortion, rel=0.05)


def test_memory_does_not_grow_with_the_curves(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "enable_buffer_reuse", lambda: None)

    def measure_peak_bytes(n_curves):
        np.save(tmp_path / "curves.npy", rng.random((n_curves, 8), np.float32))
        tracemalloc.start()
        try:
            wm.cluster_curves(tmp_path / "curves.npy", 3, random_state=0, n_threads=1).summary()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small_bytes = measure_peak_bytes(600_000)
    assert measure_peak_bytes(2_400_000) - small_bytes < 1_800_000  # under a byte per added curve


def test_stored_features_give_the_labels_of_recomputed_ones(rng, monkeypatch):
    curves = rng.normal(size=(N_CURVES, 64)) * rng.lognormal(size=(N_CURVES, 1))
    curves[5], curves[-1] = np.nan, 1e7 * curves[-1]
    stored = wm.cluster_curves(curves, 4, random_state=0)
    monkeypatch.setattr(relabeling, "MIN_CACHED_REDUCTION", 100)
    recomputed = wm.cluster_curves(curves, 4, random_state=0)
    np.testing.assert_array_equal(stored.labels, recomputed.labels)
    assert stored.distortion == recomputed.distortion and stored.labels[[5, -1]].tolist() == [-1, 3]
