"""`choose_k`: its recommendation, its table and its sampling."""

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import wavemedoids as wm
from tests.support import reference
from tests.support.mpi import run_python
from wavemedoids.datasets import simulate_households
from wavemedoids.evaluation.k_selection import check_k_values
from wavemedoids.exceptions import OptionError


def make_clusters(rng, centers, size):
    classes = np.repeat(np.arange(len(centers)), size)
    return np.asarray(centers)[classes] + rng.normal(size=(len(classes), len(centers[0]))), classes


@pytest.mark.parametrize(
    ("centers", "size"),
    [
        (12 * np.eye(2), 100),
        (12 * np.eye(5, 10), 30),
        ([[0], [12], [200], [212]], 60),  # the silhouette alone prefers two pairs
        ([[0, 0], [15, 0], [0, 15]], [300, 40, 12]),
    ],
)
@pytest.mark.parametrize("outlier", [None, 300, 1e6])
def test_choose_k_finds_true_clusters(rng, centers, size, outlier):
    X, classes = make_clusters(rng, centers, size)
    if outlier:
        X = np.vstack([X, np.full(X.shape[1], outlier)])
    result = wm.choose_k(X, range(2, 8), random_state=0)
    assert result.n_groups == len(centers)
    assert result.k - result.n_groups in {None: [0], 300: [0, 1], 1e6: [1]}[outlier]
    labels = wm.kmedoids(X, result.k, random_state=0).labels
    assert wm.adequacy(labels[: len(classes)], classes) == 1
    assert ("1 outlier" in result.reason) == (result.k > len(centers))


def test_choose_k_adds_no_cluster_only_for_outlier(rng):
    X = np.vstack([make_clusters(rng, 15 * np.eye(3), 50)[0], [[120, 0, 0]]])
    result = wm.choose_k(X, range(2, 7), random_state=0)
    three, four = result.table[1:3]
    assert four.smallest == 1 < three.smallest
    assert result.k == 3


def test_choose_k_recommends_one_cluster_without_structure(rng):
    X = rng.normal(size=(200, 10))
    assert wm.choose_k(X, range(1, 5), random_state=0).k == 1
    X[:2] += 1e4
    result = wm.choose_k(X, [2], random_state=0)
    assert (result.k, result.table[0].smallest) == (1, 2)
    assert "only isolates outliers" in result.reason


def test_choose_k_table_matches_kmedoids(rng):
    X = rng.random((150, 4))
    result = wm.choose_k(X, [5, 3, 3, 151], random_state=7)
    assert [row.k for row in result.table] == [3, 5]
    for row in result.table:
        fit = wm.kmedoids(X, row.k, random_state=7)
        assert (row.distortion, row.smallest) == (fit.distortion, np.bincount(fit.labels).min())
        assert row.silhouette == pytest.approx(silhouette_score(X, fit.labels))
        assert 0 < row.stability < 0.9
    assert str(result).endswith(result.reason)


def test_choose_k_sample_includes_outlier(rng):
    X, _ = make_clusters(rng, 15 * np.eye(3), 20_000)
    X[31_415] = 1e7
    result = wm.choose_k(X, range(2, 6), random_state=0)
    assert (result.k, result.n_groups) == (4, 3)
    assert result.table[2].smallest == 1
    best = wm.distortion(X, [*15 * np.eye(3), X[31_415]])
    assert result.table[2].distortion == pytest.approx(best, rel=0.02)


def test_choose_k_supports_any_metric(rng):
    X, _ = make_clusters(rng, 12 * np.eye(3, 30).repeat(4, axis=1), 25)
    for rows, metric in [
        (X, {"metric": "dtw", "window": 0.01}),
        (X, {"metric": "cosine"}),
        (X, {"metric": reference.compute_distances}),
        (reference.compute_distances(X, X), {"metric": "precomputed"}),
    ]:
        assert wm.choose_k(rows, range(2, 5), random_state=0, **metric).k == 3


def test_choose_k_samples_large_matrix(rng, monkeypatch):
    monkeypatch.setattr("wavemedoids.evaluation.k_selection.MAX_SAMPLE_ROWS", 400)
    X, _ = make_clusters(rng, 12 * np.eye(3), 200)
    on_rows = wm.choose_k(X, [3], random_state=0)
    on_matrix = wm.choose_k(
        reference.compute_distances(X, X), [3], metric="precomputed", random_state=0
    )
    assert vars(on_matrix.table[0]) == pytest.approx(vars(on_rows.table[0]))


@pytest.mark.parametrize(("X", "k"), [([[0], [0], [0], [5], [5], [5]], 2), ([[1]] * 5, 1)])
def test_choose_k_handles_few_distinct_rows(X, k):
    assert wm.choose_k(X, range(2, 13), random_state=0).k == k


DISTRIBUTED_SCRIPT = """
import numpy as np, wavemedoids as wm
from wavemedoids.parallel.launcher import connect_to_launcher

comm = connect_to_launcher()
for n_rows in (90, 5000):
    X = np.random.default_rng(0).lognormal(size=(n_rows, 3)).astype("float32")
    rows = np.split(X, [0, 7])[comm.rank] if comm else X
    result = wm.choose_k(rows, range(2, 6), random_state=3, comm=comm, n_threads=1 if comm else 3)
    if not comm or comm.rank == 1:
        print("result:", result.k, result.reason, result.table)
"""


@pytest.mark.mpi
def test_choose_k_is_independent_of_rank_count():
    serial, distributed = (run_python("-c", DISTRIBUTED_SCRIPT, n_ranks=n) for n in (None, 3))
    assert serial.stdout.count("result:") == 2, serial.stderr
    assert distributed.stdout == serial.stdout, distributed.stderr


@pytest.mark.parametrize(
    ("ks", "message"),
    [
        (3, "iterable"),
        ([], "from 1 to 1,000"),
        (range(2, 10**12), "from 1 to 1,000"),
        ([0, 2], "integer >= 1; got 0"),
        ([4, 5], "has 3 rows"),
    ],
)
def test_choose_k_rejects_invalid_ks(ks, message):
    with pytest.raises(OptionError, match=message) as raised:
        wm.choose_k(np.eye(3), ks)
    assert raised.value.parameter == "ks"


def test_check_k_values_returns_sorted_distinct_list():
    assert check_k_values(4, "n_clusters") == [4]
    assert check_k_values(iter([5, 2, 5]), "n_clusters") == [2, 5]


@pytest.mark.parametrize(
    ("ks", "edge"), [([3, 4], "lower edge"), ([2, 3], "upper edge"), ([2, 3, 4], None), ([3], None)]
)
def test_reason_names_edge_of_range(rng, ks, edge):
    result = wm.choose_k(make_clusters(rng, 15 * np.eye(3), 20)[0], ks, random_state=0)
    assert result.k == 3
    assert edge in result.reason if edge else "edge" not in result.reason


def test_reason_quotes_scores_of_selected_row(rng):
    X = np.vstack([make_clusters(rng, 15 * np.eye(3), 50)[0], [[120, 0, 0]]])
    result = wm.choose_k(X, range(2, 6), random_state=0)
    (row,) = (row for row in result.table if row.k == result.k)
    assert f"stability {row.stability:.2f}, silhouette {row.silhouette:.2f}" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize("by", ["energy", "profile"])
def test_choice_on_swiss_households_agrees_across_seeds(data_directory, by):
    curves = wm.read_curves(data_directory / "meters/swiss/households.csv.gz")
    ks = [
        wm.cluster_curves(curves, range(2, 9), by=by, points_per_day=96, random_state=seed).choice.k
        for seed in range(10)
    ]
    print(by, ks)
    assert np.bincount(ks).max() >= 8


def test_touching_clusters_with_higher_silhouette_are_preferred():
    meters = simulate_households(300, 28 * 48)
    choice = wm.cluster_curves(meters, [2, 3, 4], by="profile", random_state=0).choice
    assert choice.k == 3 and "higher silhouette" in choice.reason
