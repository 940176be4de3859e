import json
import tracemalloc

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.mpi import run_python
from tests.support.patterns import simulate_waveforms


def cluster_patterns(curves, n_clusters=3, **options):
    return wm.cluster_curves(curves, n_clusters, by="pattern", random_state=0, **options)


@pytest.mark.parametrize(("n_curves", "noise"), [(60, 0.15), (2100, 0.3)])  # 1,500 are landmarks
def test_pattern_finds_waveforms_on_any_threads_and_model_repeats_labels(
    rng, dtype, tmp_path, n_curves, noise
):
    curves, classes = simulate_waveforms(rng, n_curves, noise=noise)
    curves = curves.astype(dtype)
    result = cluster_patterns(curves, n_threads=1)
    assert wm.adjusted_rand_index(result.labels, classes) > 0.9
    np.testing.assert_array_equal(cluster_patterns(curves, n_threads=3).distances, result.distances)
    result.model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
    assignment = wm.load(tmp_path / "model.json").assign(curves[::-1])
    np.testing.assert_array_equal(assignment.labels[::-1], result.labels)


def test_range_of_k_gives_result_of_selected_k(rng):
    curves, _ = simulate_waveforms(rng, 300)
    result = cluster_patterns(curves, range(2, 9))
    np.testing.assert_array_equal(result.labels, cluster_patterns(curves, 3).labels)
    assert len(cluster_patterns(rng.normal(size=(200, 64)), range(1, 5)).medoids) == 1
    assert len(cluster_patterns(np.tile(curves[:3], (9, 1)), range(2, 9)).medoids) == 3
    with pytest.raises(wm.OptionError, match="valid curves"):
        cluster_patterns(curves[:3], range(4, 6))


def test_channels_count_equally_whatever_their_unit(rng):
    curves, classes = simulate_waveforms(rng, 150)
    values = np.stack([rng.normal(size=curves.shape) * 1e6, curves], axis=1)
    result = cluster_patterns(values)
    assert wm.adjusted_rand_index(result.labels, classes) > 0.9
    np.testing.assert_array_equal(result.model.assign(values).labels, result.labels)
    classifier = wm.CurveClassifier(channel_axis=-1).fit(values[:90].swapaxes(1, 2), classes[:90])
    assert classifier.score(values[90:].swapaxes(1, 2), classes[90:]) > 0.9


@pytest.mark.parametrize("n_points", [8, 100_000])
def test_shortest_and_longest_curves(rng, n_points):
    classes = np.arange(12) % 2
    waves = np.sin(np.outer(1 + 2 * classes, np.linspace(0, 6, n_points)))
    curves = waves + rng.normal(0, 0.02, waves.shape)
    assert wm.adjusted_rand_index(cluster_patterns(curves, 2).labels, classes) == 1


@pytest.mark.parametrize("n_distinct", [1, 2, 3, 7])
def test_duplicate_and_constant_curves(rng, n_distinct):
    curves = np.tile(rng.normal(size=(n_distinct, 20)), (30, 1))
    labels = cluster_patterns(np.vstack([curves, np.ones(20)]), n_distinct).labels
    assert labels[-1] == -1
    assert wm.adjusted_rand_index(labels[:-1], np.arange(len(curves)) % n_distinct) == 1
    with pytest.raises(wm.OptionError, match="distinct curves"):
        cluster_patterns(curves, n_distinct + 1)


def test_wide_features_are_not_held(rng):
    curves = rng.random((40_000, 16), np.float32)
    tracemalloc.start()
    try:
        cluster_patterns(curves, n_threads=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    wide_bytes = len(curves) * 3 * 227 * 4
    assert peak_bytes < wide_bytes / 3


@pytest.mark.mpi
def test_labels_and_model_are_independent_of_ranks(rng, tmp_path):
    np.save(tmp_path / "curves.npy", simulate_waveforms(rng, 2000, 32)[0])
    arguments = ["-m", "wavemedoids", "cluster", tmp_path / "curves.npy", "-k", "2..4", "--seed", 1]
    for n_ranks in (1, 3):
        output = tmp_path / str(n_ranks)
        process = run_python(*arguments, "--by", "pattern", "-o", output, n_ranks=n_ranks)
        assert process.returncode == 0, process.stderr
    for name in ("labels.csv", "model.json", "report.html"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()
