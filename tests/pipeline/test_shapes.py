"""Channels, unequal lengths and units, from the input to the result files."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.data import Curves
from wavemedoids.datasets import GRID
from wavemedoids.evaluation import adjusted_rand_index
from wavemedoids.exceptions import InputError

CLASSES = np.arange(36) % 3


def simulate_curve(rng, label, n_points):
    """Return two channels, of which only the second, in a far smaller unit, shows the class."""
    signal = np.sin(2 * np.pi * (1, 3, 8)[label] * np.linspace(0, 1, n_points))
    background = np.cos(np.linspace(0, 9, n_points))
    return np.array([background, signal]) * [[1000], [1]] + rng.normal(
        0, [[50], [0.05]], (2, n_points)
    )


@pytest.fixture
def X(rng):
    return np.array([simulate_curve(rng, label, 96) for label in CLASSES])


@pytest.fixture
def ragged(rng):
    return [simulate_curve(rng, label, rng.integers(100, 160)) for label in CLASSES]


@pytest.mark.parametrize("shape", [(36, 1, 96), (36, 96, 1)])
def test_single_channel_gives_result_of_matrix(X, shape):
    matrix, values = X[:, 1], X[:, 1].reshape(shape)
    expected, result = (wm.cluster_curves(each, 3, random_state=0) for each in (matrix, values))
    np.testing.assert_array_equal(result.distances, expected.distances)
    np.testing.assert_array_equal(result.group_means(), expected.group_means())
    np.testing.assert_array_equal(wm.read_curves(values).values, matrix)
    np.testing.assert_array_equal(wm.wavelet_features(values), wm.wavelet_features(matrix))
    estimator = wm.WaveMedoids(3, random_state=0).fit(values)
    np.testing.assert_array_equal(estimator.predict(matrix), expected.labels)


@pytest.mark.parametrize("by", ["energy", "rhythm", "timing", "profile", "shape", "raw", "pattern"])
def test_channels_count_equally_in_any_unit_and_order(tmp_path, X, by):
    result = wm.cluster_curves(X, 3, by=by, random_state=0)
    assert adjusted_rand_index(result.labels, CLASSES) == 1
    rescaled = (X * [[1 / 1024], [64]]).swapaxes(1, 2)
    estimator = wm.WaveMedoids(3, by=by, channel_axis=-1, random_state=0).fit(rescaled)
    np.testing.assert_array_equal(estimator.labels_, result.labels)
    np.testing.assert_array_equal(estimator.predict(rescaled), result.labels)
    np.testing.assert_array_equal(estimator.cluster_centers_, rescaled[result.medoids])
    result.save(tmp_path)
    np.testing.assert_array_equal(wm.load(tmp_path).assign(X).labels, result.labels)
    with pytest.raises(InputError, match="n_channels=2"):
        result.assign(X[:, 0])


def test_unscaled_channels_use_dependent_dtw(X):
    for options in ({"scale_channels": False}, {"unit": "kWh"}):
        result = wm.cluster_curves(X, 3, by="raw", metric="dtw", random_state=0, **options)
        expected = wm.pairwise_distances(X, X[result.medoids], metric="dtw").min(axis=1)
        np.testing.assert_allclose(result.distances, expected)


def test_raw_channels_of_similar_spread_are_scaled_only_on_request(X):
    X[:, 0] /= 300
    options = {"by": "raw", "metric": "dtw", "random_state": 0}
    result = wm.cluster_curves(X, 3, **options)
    np.testing.assert_array_equal(result.model.centers, X[result.medoids].reshape(3, -1))
    scaled = wm.cluster_curves(X, 3, scale_channels=True, **options)
    expected = X[scaled.medoids] / X.std(axis=(0, 2))[:, None]
    np.testing.assert_allclose(scaled.model.centers, expected.reshape(3, -1))


def test_classifier_takes_unequal_lengths(ragged):
    curves = [curve.T for curve in ragged]
    classifier = wm.CurveClassifier("shape", channel_axis=-1).fit(curves[:18], CLASSES[:18])
    np.testing.assert_array_equal(classifier.predict(curves[18:]), CLASSES[18:])
    assert classifier.predict(curves[-1:])[0] == CLASSES[-1]
    with pytest.raises(InputError, match=r"unequal lengths.*resample"):
        wm.CurveClassifier().fit(ragged, CLASSES)


def test_constant_channel_does_not_dominate_log_energies(X):
    X[::2, 0] = 0
    result = wm.cluster_curves(X, 6, kind="log", random_state=0)
    assert result.labels.min() == 0 and result.model.centers.min() > -50


def test_features_join_the_channels(tmp_path, X):
    expected = np.hstack([wm.wavelet_features(X[:, 0]), wm.wavelet_features(X[:, 1])])
    np.testing.assert_array_equal(wm.wavelet_features(X.swapaxes(1, 2), channel_axis=-1), expected)
    transformer = wm.WaveletFeatures().fit(X)
    np.testing.assert_array_equal(transformer.transform(X), expected)
    np.save(tmp_path / "a.npy", X)
    run_command("features", tmp_path / "a.npy", "-o", tmp_path / "features.csv")
    table = pd.read_csv(tmp_path / "features.csv", index_col=0)
    np.testing.assert_allclose(table, expected, rtol=1e-6)
    assert table.columns.tolist() == transformer.get_feature_names_out().tolist()
    with pytest.raises(InputError, match="1 channels"):
        transformer.transform(X[:, 0])


def test_result_files_have_each_channel(tmp_path, X):
    X[4, 1, 7] = np.nan
    curves = Curves(X, grid=GRID, channels=("import", "export"))
    result = wm.cluster_curves(curves, 3, per="day", random_state=0)
    days = wm.read_curves(curves, per="day").values
    np.testing.assert_array_equal(days[1], X[0, :, 48:])
    np.testing.assert_allclose(result.group_means()[1], days[result.labels == 1].mean(axis=0))
    np.testing.assert_array_equal(result.medoid_curves(), days[result.medoids])
    result.save(tmp_path)
    sums = pd.read_csv(tmp_path / "group_sums.csv").query("channel == 'export'")
    np.testing.assert_allclose(sums["cluster_2"], result.group_sums()[2, 1], rtol=1e-5)
    assert "export" in (tmp_path / "report.html").read_text()
    swapped = Curves(X[:, ::-1], grid=GRID, channels=("export", "import"))
    np.testing.assert_array_equal(result.assign(swapped).labels, result.labels)


@pytest.mark.parametrize(
    "options", [{"by": "shape"}, {"by": "raw", "metric": "msm"}, {"by": "energy", "resample": 64}]
)
def test_unequal_lengths_are_clustered_and_assigned(tmp_path, rng, ragged, options):
    ragged[3][0, 5] = np.nan
    result = wm.cluster_curves(ragged, 3, random_state=0, **options)
    assert adjusted_rand_index(result.labels, CLASSES) == 1
    result.save(tmp_path)
    model = wm.load(tmp_path)
    np.testing.assert_allclose(model.assign(ragged).distances, result.distances, atol=1e-9)
    longer = model.assign([simulate_curve(rng, label, 170) for label in CLASSES])
    np.testing.assert_array_equal(longer.labels, result.labels)
    longer.save(tmp_path / "longer")
    estimator = wm.WaveMedoids(3, random_state=0, **options).fit(ragged)
    np.testing.assert_array_equal(estimator.predict(ragged[:5]), result.labels[:5])


def test_elastic_metric_compares_unequal_lengths_as_they_are(ragged):
    curves = [curve[1] for curve in ragged]
    result = wm.cluster_curves(curves, 3, metric="dtw", random_state=0)
    expected = wm.pairwise_distances(curves, [curves[row] for row in result.medoids], metric="dtw")
    np.testing.assert_allclose(result.distances, expected.min(axis=1))
    medoid = result.medoid_curves()[0]
    np.testing.assert_array_equal(medoid[~np.isnan(medoid)], curves[result.medoids[0]])


@pytest.mark.parametrize("options", [{}, {"by": "raw"}, {"by": "timing", "metric": "dtw"}])
def test_unsupported_lengths_name_the_alternatives(ragged, options):
    with pytest.raises(InputError, match=r"unequal lengths.*resample.*shape.*raw.*dtw.*msm"):
        wm.cluster_curves(ragged, 3, **options)


def test_commands_take_multichannel_ts_of_unequal_lengths(tmp_path, ragged):
    rows = (":".join(",".join(map(str, channel)) for channel in curve) for curve in ragged)
    lines = (f"{row}:{label}\n" for row, label in zip(rows, CLASSES, strict=True))
    (path := tmp_path / "a.ts").write_text("@classLabel true 0 1 2\n@data\n" + "".join(lines))
    assert "2 channels" in run_command("check", path)
    run_command("convert", path, "-o", converted := tmp_path / "a.npy")
    run_command("cluster", converted, "-k", 3, "--by", "shape", "-o", tmp_path / "fit")
    run_command("assign", tmp_path / "fit", path, "-o", tmp_path / "assigned")
    labels = pd.read_csv(tmp_path / "assigned/labels.csv")["cluster"]
    assert adjusted_rand_index(labels, CLASSES) == 1
    assert "100.00%" in run_command("classify", path, converted, "--by", "raw", "--metric", "dtw")


@pytest.mark.parametrize("options", [{}, {"kind": "log"}, {"kind": "energy"}, {"by": "raw"}])
def test_assign_converts_or_rejects_another_unit(tmp_path, X, options):
    values = X[:, 1]
    result = wm.cluster_curves(values, 3, unit="kWh", random_state=0, **options)
    result.model.save(tmp_path / "model.json")
    model = wm.load(tmp_path / "model.json")
    assert model.unit == "kWh"
    for assignment in (
        model.assign(values * 1000, unit="Wh"),
        model.assign(Curves(values / 1000, unit="MWh")),
    ):
        np.testing.assert_allclose(assignment.distances, result.distances, atol=1e-6)
    for factor in (1000, 0.001):
        with pytest.raises(InputError, match=r"units seem to differ.*unit"):
            model.assign(values * factor)
    model.assign(values * 1000, unit="kWh")
    model.assign(values[:19] * 1000)
    model.assign(values * 30)


def test_assign_ignores_units_under_scale_invariant_recipe(X):
    result = wm.cluster_curves(X[:, 1], 3, by="rhythm", unit="kWh", random_state=0)
    for options in ({}, {"unit": "kW"}):
        np.testing.assert_array_equal(
            result.assign(X[:, 1] * 1000, **options).labels, result.labels
        )


@pytest.mark.parametrize("rows", [[0], [0, 5], [0, 1, 2, 3]])
def test_padding_of_few_rows_is_not_a_gap_under_a_model_of_unequal_lengths(rows):
    values = np.random.default_rng(0).normal(size=(6, 40))
    values[np.arange(40) >= np.arange(15, 45, 5)[:, None]] = np.nan
    result = wm.cluster_curves(values, 2, metric="dtw", random_state=0)
    np.testing.assert_allclose(result.assign(values[rows]).distances, result.distances[rows])


@pytest.mark.parametrize("by", ["raw", "pattern"])
def test_classification_stops_if_gaps_exclude_most_curves(by):
    complete = np.random.default_rng(0).normal(size=(36, 40))
    incomplete = complete.copy()
    incomplete[12:, 5:25] = np.nan
    for inputs in [(incomplete,), (complete, incomplete)]:
        with pytest.raises(InputError, match=r"Over half .* 24 of 36"):
            wm.classify_curves(*inputs, classes=CLASSES, by=by)
    result = wm.classify_curves(complete, incomplete, classes=CLASSES, by=by, max_missing=0.3)
    assert result.labels.tolist().count(None) == 24


def test_feature_columns_have_the_channel_names(tmp_path):
    times = pd.date_range("2024-01-01", periods=48, freq="h")
    table = pd.DataFrame(np.random.default_rng(0).random((48, 2)), columns=["import", "export"])
    table.assign(meter="a", time=times).to_csv(tmp_path / "in.csv", index=False)
    run_command(
        "features", tmp_path / "in.csv", "--channel", "export,import", "-o", tmp_path / "f.csv"
    )
    prefixes = [name.split(":")[0] for name in pd.read_csv(tmp_path / "f.csv").columns[1:]]
    assert prefixes == ["export"] * 6 + ["import"] * 6


@pytest.mark.parametrize("n_channels", [1, 2])
@pytest.mark.parametrize("by", ["raw", "shape"])
def test_elastic_metrics_compare_unequal_lengths_with_equal_training_curves(
    tmp_path, by, n_channels
):
    rng = np.random.default_rng(0)
    training = rng.normal(size=(36, n_channels, 150))
    queries = [training[7], *(rng.normal(size=(n_channels, length)) for length in (90, 300))]
    options = {"by": by, "metric": "dtw", "window": 0.2}
    result = wm.cluster_curves(training, 3, random_state=0, **options)
    assignment = result.assign(queries)
    assignment.save(tmp_path / "assigned")
    prediction = wm.classify_curves(training, queries, classes=CLASSES, **options)
    assert assignment.distances[0] == pytest.approx(result.distances[7])
    assert prediction.distances[0] == 0
    if by == "raw":
        expected = wm.pairwise_distances(queries, training, metric="dtw", window=0.2)
        np.testing.assert_allclose(assignment.distances, expected[:, result.medoids].min(axis=1))
        np.testing.assert_allclose(prediction.distances, expected.min(axis=1))
