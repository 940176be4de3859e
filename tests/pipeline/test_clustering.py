import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.features import FeatureOverflowError
from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.utils import batching


@pytest.mark.parametrize(
    ("options", "metric"),
    [
        ({}, {}),
        ({"by": "raw"}, {}),
        ({"metric": "minkowski", "p": 3}, {"metric": "minkowski", "p": 3}),
        ({"by": "raw", "metric": "dtw", "window": 0.2}, {"metric": "dtw", "window": 0.2}),
        ({"method": "subsample", "subsample_size": 30}, {}),
    ],
)
def test_cluster_curves_labels_and_distortion_match_medoids(curves, small_batches, options, metric):
    result = wm.cluster_curves(curves, 4, random_state=0, **options)
    features = (
        curves if "by" in options else np.sqrt(reference.compute_wavelet_energies(curves, "db3"))
    )
    to_medoids = reference.compute_distances(features, features[result.medoids], **metric)
    np.testing.assert_array_equal(result.labels, to_medoids.argmin(axis=1))
    np.testing.assert_allclose(result.distances, to_medoids.min(axis=1), atol=1e-9)
    assert result.distortion == pytest.approx(to_medoids.min(axis=1).sum())
    assert result.sizes.tolist() == np.bincount(result.labels).tolist()
    assert result.sizes.tolist() == sorted(result.sizes, reverse=True)
    assert result.ids.tolist() == [str(row) for row in range(90)]


def test_shape_recipe_compares_standardized_curves_by_dtw(curves):
    result = wm.cluster_curves(curves, 3, by="shape", random_state=0)
    standardized = (curves - curves.mean(axis=1, keepdims=True)) / curves.std(axis=1, keepdims=True)
    to_medoids = reference.compute_dtw(standardized, standardized[result.medoids], window=0.1)
    np.testing.assert_allclose(result.distances, to_medoids.min(axis=1), atol=1e-9)


@pytest.mark.parametrize("by", ["energy", "rhythm", "timing", "shape", "raw"])
def test_cluster_curves_is_independent_of_threads_and_batches(curves, by, monkeypatch):
    curves[[3, 50]] = 1
    expected = wm.cluster_curves(curves, 5, by=by, random_state=1, n_threads=1)
    monkeypatch.setattr(batching, "BATCH_VALUES", 280)
    with ThreadPoolExecutor(3) as pool:
        others = pool.map(
            lambda n: wm.cluster_curves(curves, 5, by=by, random_state=1, n_threads=n), [1, 2, 3]
        )
    for result in others:
        np.testing.assert_array_equal(result.labels, expected.labels)
        np.testing.assert_array_equal(result.distances, expected.distances)
        np.testing.assert_array_equal(result.medoids, expected.medoids)


def test_recorded_seed_reproduces_result(curves):
    options = {"method": "subsample", "subsample_size": 20, "refine": False}
    first = wm.cluster_curves(curves, 6, **options)
    repeated = wm.cluster_curves(curves, 6, random_state=first.seed, **options)
    np.testing.assert_array_equal(repeated.medoids, first.medoids)


@pytest.mark.parametrize("by", ["rhythm", "timing", "shape"])
def test_excluded_curves_keep_their_rows(curves, small_batches, by):
    curves[0], curves[41], curves[20, 2:] = 0, 0.1, np.nan
    valid_rows = np.delete(np.arange(90), [0, 20, 41])
    result = wm.cluster_curves(curves, 3, by=by, random_state=0)
    expected = wm.cluster_curves(curves[valid_rows], 3, by=by, random_state=0)
    np.testing.assert_array_equal(result.labels[valid_rows], expected.labels)
    np.testing.assert_array_equal(result.medoids, valid_rows[expected.medoids])
    assert (result.labels[[0, 20, 41]] == -1).all() and np.isnan(result.distances).sum() == 3
    assert list(result.set_aside) == [0, 20, 41]
    assert result.set_aside[0] == result.set_aside[41] == "flat" != result.set_aside[20]
    exclusions = result.summary()["set_aside"]
    assert (exclusions["count"], exclusions["flat"], exclusions["gaps"]) == (3, 2, 1)
    assert [curve["id"] for curve in exclusions["curves"]] == ["0", "20", "41"]


def test_energy_recipe_labels_constant_curves(curves):
    curves[5] = 0
    result = wm.cluster_curves(curves, 3)
    assert result.labels.min() == 0 and result.summary()["faults"]["flat_curves"] == 1


def test_gaps_are_imputed_and_counted_once_without_modifying_input(curves, small_batches):
    curves[[7, 70], 10] = (curves[[7, 70], 9] + curves[[7, 70], 11]) / 2
    expected = wm.cluster_curves(curves.copy(), 3, random_state=0)
    curves[[7, 70], 10] = np.nan
    result = wm.cluster_curves(curves, 3, random_state=0)
    np.testing.assert_allclose(result.distances, expected.distances, atol=1e-12)
    np.testing.assert_allclose(result.group_sums(), expected.group_sums())
    assert result.summary()["faults"]["filled"] == 2 == np.isnan(curves).sum()


def test_value_errors_report_global_row(curves, small_batches):
    curves[61, 5] = 1e200
    with pytest.raises(FeatureOverflowError, match="row 61 "):
        wm.cluster_curves(curves, 3, kind="energy")
    curves[61, 5] = np.inf
    with pytest.raises(InputError, match="Row 61 "):
        wm.cluster_curves(curves, 3)


@pytest.mark.parametrize(
    ("k", "options", "parameter", "message"),
    [
        (0, {}, "n_clusters", "must be an integer"),
        (2.5, {}, "n_clusters", "got 2.5"),
        ([], {}, "n_clusters", "n_clusters"),
        (range(1, 10**12), {}, "n_clusters", "1,000"),
        (3, {"by": "size"}, "by", "must be one of"),
        (3, {"by": "raw", "kind": "log"}, "kind", "only valid with"),
        (3, {"per": "day", "kind": "log"}, "kind", "only valid with"),
        (3, {"metric": "precomputed"}, "metric", "kmedoids"),
        (3, {"window": 0.2}, "window", "dtw"),
        (3, {"method": "bogus"}, "method", "must be one of"),
        (3, {"by": "shape", "merge": "mean"}, "merge", "euclidean"),
    ],
)
def test_invalid_options_are_rejected_before_reading(tmp_path, k, options, parameter, message):
    with pytest.raises(OptionError, match=message) as error:
        wm.cluster_curves(tmp_path / "missing.csv", k, **options)
    assert error.value.parameter == parameter


@pytest.mark.parametrize("keyword", ["init", "fixed", "max_iter", "bogus"])
def test_cluster_curves_rejects_unknown_keywords(curves, keyword):
    with pytest.raises(TypeError, match=keyword):
        wm.cluster_curves(curves, 3, **{keyword: 1})


@pytest.mark.parametrize(
    ("k", "options", "parameter", "message"),
    [
        (91, {}, "n_clusters", r"n_clusters=91 .* valid curves \(90\)"),
        (3, {"classes": [1, 2]}, "classes", "there are 90 curves"),
        (3, {"classes": {"H1": "a"}}, "classes", "No curve has a known class"),
    ],
)
def test_options_that_conflict_with_input_are_rejected(curves, k, options, parameter, message):
    with pytest.raises(OptionError, match=message) as error:
        wm.cluster_curves(curves, k, **options)
    assert error.value.parameter == parameter


def test_n_clusters_above_distinct_curve_count_is_rejected():
    curves = np.array([[0, 1.0], [0, 1], [0, 1], [0, 5]])
    assert wm.cluster_curves(curves, 2).sizes.tolist() == [3, 1]
    with pytest.raises(OptionError, match=r"distinct curves \(2\)"):
        wm.cluster_curves(curves, 3)
    with pytest.raises(OptionError, match="Of the input's 4 curves, 4 are constant"):
        wm.cluster_curves(np.ones((4, 8)), 1, by="rhythm")


def test_timing_recipe_finds_peak_hours_at_any_scale(rng):
    kinds, hours = rng.integers(3, size=600), np.arange(48) / 2
    days = 0.2 + np.exp(-(((hours - np.array([7, 13, 19])[kinds, None]) / 2) ** 2))
    days *= 10 ** rng.random((600, 1)) * rng.normal(1, 0.2, days.shape)
    result = wm.cluster_curves(days, 3, by="timing", random_state=0)
    assert wm.adequacy(result.labels, kinds) >= 0.98


def test_grid_determines_points_per_day(households):
    result = wm.cluster_curves(households, 4, by="timing", random_state=0)
    assert result.model.recipe.points_per_day == 48
    with pytest.raises(OptionError, match="points_per_day=96"):
        wm.cluster_curves(households, 4, points_per_day=96)


def test_cluster_totals_and_farthest_curves(curves, small_batches, dtype):
    curves[10], curves[11, 3] = 2, -1
    curves = curves.astype(dtype)
    result = wm.cluster_curves(curves, 4, by="rhythm", random_state=0)
    members = [curves[result.labels == cluster].astype(float) for cluster in range(4)]
    np.testing.assert_allclose(result.group_sums(), [values.sum(axis=0) for values in members])
    np.testing.assert_allclose(result.group_means(), [values.mean(axis=0) for values in members])
    np.testing.assert_array_equal(result.medoid_curves(), curves[result.medoids])
    summary = result.summary()
    for cluster, entry in enumerate(summary["groups"]):
        assert entry["share_of_total"] == pytest.approx(
            members[cluster].sum() / sum(map(np.sum, members))
        )
        assert entry["mean_distance"] == pytest.approx(
            result.distances[result.labels == cluster].mean()
        )
    assert [c["row"] for c in summary["farthest"]] == np.argsort(-result.distances)[:8].tolist()
    assert summary["faults"]["negative_curves"] == 1


@pytest.mark.parametrize("container", ["input", "list", "mapping", "series"])
def test_summary_compares_known_classes(households, small_batches, container):
    known = np.arange(120) % 4 > 0 if container in ("mapping", "series") else np.ones(120, bool)
    by_id = dict(zip(households.ids[known], households.labels[known], strict=True))
    classes = {"list": list(households.labels), "mapping": by_id, "series": pd.Series(by_id)}
    curves = households if container == "input" else replace(households, labels=None)
    result = wm.cluster_curves(
        curves, 3, by="timing", classes=classes.get(container), random_state=0
    )
    compared = known & (result.labels >= 0)
    labels, true_classes = result.labels[compared], households.labels[compared]
    comparison = result.summary()["known_classes"]
    assert comparison["cross_table"] == pd.crosstab(labels, true_classes).to_numpy().tolist()
    assert comparison["classes"] == sorted(set(true_classes))
    assert comparison["adjusted_rand_index"] == pytest.approx(
        adjusted_rand_score(labels, true_classes)
    )
    assert comparison["adequacy"] == pytest.approx(wm.adequacy(labels, true_classes))


def test_cluster_curves_selects_k_from_range(rng):
    patterns = rng.normal(size=(4, 32))
    curves = patterns[rng.integers(4, size=200)] + rng.normal(0, 0.05, (200, 32))
    result = wm.cluster_curves(curves, range(2, 8), by="raw", random_state=0)
    assert result.n_clusters == result.choice.k == 4
    assert [row["k"] for row in result.summary()["choice_of_k"]["table"]] == list(range(2, 8))


def test_per_day_defaults_to_timing_and_counts_labels_by_meter(households, monkeypatch):
    monkeypatch.setattr(RowPartition.iter_local_slices, "__defaults__", (100,))
    result = wm.cluster_curves(households, 4, per="day", random_state=0)
    assert result.model.recipe.by == "timing" and result.n_curves == 120 * 28
    days = result.labels.reshape(120, 28)
    counts = np.stack([(days == cluster).sum(axis=1) for cluster in range(4)], axis=1)
    expected = pd.DataFrame(counts).div(counts.sum(axis=1), axis=0)
    fractions = result.meter_shares()
    np.testing.assert_allclose(fractions, expected)
    assert fractions.index.tolist() == households.ids.tolist()


def test_cluster_curves_reads_once_in_bounded_memory(tmp_path, rng):
    class CountingArray:
        """An array-like that generates 160 MB of rows."""

        shape, dtype, ndim, n_read = (20_000, 2000), np.dtype("f4"), 2, 0
        patterns = rng.random((101, 2000), "f4")

        def __getitem__(self, rows):
            rows = np.arange(20_000)[rows]
            CountingArray.n_read += len(rows)
            return self.patterns[rows % 101]

    tracemalloc.start()
    result = wm.cluster_curves(CountingArray(), 3, n_threads=1, n_init=1)
    assert CountingArray.n_read == 20_000
    result.save(tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and CountingArray.n_read < 42_000


def test_energy_recipe_matches_baseline_on_swiss_households(data_directory):
    baseline = pytest.importorskip("kmedoids")
    file = data_directory / "meters/swiss/households.csv.gz"
    result = wm.cluster_curves(file, 5, random_state=0)
    curves = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:]
    features = np.sqrt(reference.compute_wavelet_energies(curves, "db3"))
    distances = reference.compute_distances(features, features)
    assert result.distortion == pytest.approx(
        reference.compute_distortion(distances, result.medoids)
    )
    best = min(
        baseline.fasterpam(distances, 5, random_state=seed, n_cpu=1).loss for seed in range(10)
    )
    assert result.distortion <= 1.005 * best
    (note,) = result.summary()["notes"]
    assert result.sizes[-1] == 1 and result.ids[curves.sum(axis=1).argmax()] in note
    assert "the recipe rhythm" in note


def test_rhythm_recipe_agrees_with_swiss_heating_types(data_directory):
    result = wm.cluster_curves(
        data_directory / "meters/swiss/households.csv.gz", 3, by="rhythm", random_state=0
    )
    assert list(result.set_aside.values()) == ["flat"] * 6
    survey = pd.read_csv(data_directory / "meters/swiss/heating.csv", dtype=str, index_col=0)
    heating = survey["heating_type"].reindex(result.ids)
    known = heating.notna().to_numpy() & (result.labels >= 0)
    assert adjusted_mutual_info_score(heating[known], result.labels[known]) >= 0.15
