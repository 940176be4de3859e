import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.mpi import run_python
from wavemedoids.exceptions import InputError, OptionError, OutputError


def read_text_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def peaks(rng):
    """Return randomly shifted curves with one or two peaks: 40 in TRAIN and 20 in TEST."""
    y, time = np.arange(60) % 2 + 1, np.arange(100) - rng.integers(30, 60, (60, 1))
    X = np.exp(-(time**2) / 2) + (y[:, None] - 1) * np.exp(-((time - 6) ** 2) / 2) / 2
    X = np.round(X + rng.normal(0, 0.01, X.shape), 4)
    for name, rows in [("a_TRAIN.tsv", slice(40)), ("a_TEST.tsv", slice(40, 60))]:
        np.savetxt(name, np.column_stack([y, X])[rows], "%g", "\t")
    return X, y


def test_classify_matches_estimator(peaks):
    X, y = peaks
    arguments = ["classify", "a_TRAIN.tsv", "a_TEST.tsv", "-k", 3, "--weights", "distance"]
    process = run_python("-m", "wavemedoids", *arguments, "-o", "new/out.csv")
    assert process.returncode == 0, process.stderr
    model = wm.KNeighborsClassifier(3, weights="distance").fit(X[:40], y[:40])
    distances, indices = model.kneighbors(X[40:])
    expected = {
        "id": range(20),
        "class": model.predict(X[40:]),
        "vote_share": model.predict_proba(X[40:]).max(axis=1),
        "nearest": indices[:, 0],
        "distance": distances[:, 0],
        "known_class": y[40:],
    }
    pd.testing.assert_frame_equal(pd.read_csv("new/out.csv"), pd.DataFrame(expected))
    assert f"Accuracy: {model.score(X[40:], y[40:]):.2%}" in process.stdout
    table = pd.crosstab(y[40:], expected["class"]).reset_index().to_numpy().astype(str).tolist()
    assert all(row in [line.split() for line in process.stdout.splitlines()] for row in table)


def test_classify_selects_k_by_leave_one_out(peaks):
    accuracies = wm.leave_one_out_accuracy(peaks[0][:40], peaks[1][:40], 15, metric="manhattan")
    output = run_command("classify", "a_TRAIN.tsv", "--metric", "manhattan")
    assert f"Neighbors that vote: {accuracies.argmax() + 1}, the best" in output
    assert f"Leave-one-out accuracy: {accuracies.max():.2%}" in output


def test_classify_selects_smallest_best_window(peaks):
    X, y = peaks[0][:40], peaks[1][:40]
    output = run_command("classify", "a_TRAIN.tsv", "a_TEST.tsv", "--metric", "dtw", "-k", 1)
    selected_window = float(output.split("window ")[1].split(",")[0])
    accuracy = [
        wm.leave_one_out_accuracy(X, y, 1, metric="dtw", window=window)[0]
        for window in (0, selected_window - 0.02, selected_window)
    ]
    assert accuracy[0] <= accuracy[1] < accuracy[2] == 1


def test_classify_selects_adtw_penalty(peaks):
    X, y = peaks[0][:40], peaks[1][:40]
    output = run_command("classify", "a_TRAIN.tsv", "a_TEST.tsv", "--metric", "adtw", "-k", 1)
    selected_penalty = float(output.split("penalty ")[1].split(",")[0])
    accuracies = [
        wm.leave_one_out_accuracy(X, y, 1, metric="adtw", metric_params={"penalty": penalty})[0]
        for penalty in (100, selected_penalty)
    ]
    assert accuracies[0] < accuracies[1] == 1


@pytest.mark.parametrize(
    ("flags", "description"),
    [
        (["adtw", "--metric-param", "penalty=0.5"], "penalty 0.5."),
        (["dtw", "--metric-param", "radius=3"], "metric dtw, radius 3."),
        (["msm", "--metric-param", "c=2", "--metric-param", "radius=4"], "msm, radius 4, c 2."),
    ],
)
def test_classify_keeps_explicit_metric_params(peaks, flags, description):
    assert description in run_command("classify", "a_TRAIN.tsv", "-k", 1, "--metric", *flags)


@pytest.mark.parametrize(
    ("flags", "description"),
    [(["--by", "shape"], "shape, metric dtw, window 0.1."), (["--by", "rhythm"], "euclidean.")],
)
def test_classify_excludes_constant_curves(peaks, flags, description):
    np.save("new.npy", np.vstack([peaks[0][:2] * 50, np.ones(100)]))
    output = run_command("classify", "a_TRAIN.tsv", "new.npy", "-k", 1, *flags, "-o", "out.csv")
    assert description in output
    assert "set aside, as flat or with gaps that cannot be filled: 1." in output
    expected = [["1", "0"], ["2", "1"], ["", ""]]
    assert read_text_table("out.csv")[["class", "nearest"]].to_numpy().tolist() == expected


def test_classify_predicts_unlabeled_training_curves(tmp_path):
    (tmp_path / "homes.csv").write_text("id,a,b\nw,0,1\n=x,0,2\ny,9,8\nz,9,9\nnew,0,3\n")
    (tmp_path / "kinds.csv").write_text("id,kind\nw,+gas\n=x,+gas\ny,pump\nz,pump\n")
    assert ["new", "+gas", "100.0%", "=x"] in [
        line.split()
        for line in run_command("classify", "homes.csv", "--labels", "kinds.csv").splitlines()
    ]
    assert "100.00% (4 of 4" in run_command(
        "classify", "homes.csv", "--labels", "kinds.csv", "-o", "out.csv"
    )
    assert read_text_table("out.csv").iloc[-1].tolist() == ["new", "'+gas", "1", "'=x", "1", ""]


def test_leave_one_out_excludes_curves_of_same_meter(rng, tmp_path):
    times = pd.date_range("2024-01-01", periods=5 * 24, freq="h")
    levels = np.repeat([1, 2, 3, 4], len(times)) + rng.random(4 * len(times)) / 100
    readings = {"meter": np.repeat(list("abcd"), len(times)), "time": [*times] * 4, "kwh": levels}
    pd.DataFrame(readings).to_csv("meters.csv", index=False)
    (tmp_path / "kinds.csv").write_text("id,kind\na,odd\nb,even\nc,odd\nd,even\n")
    output = run_command("classify", "meters.csv", "--per", "day", "--labels", "kinds.csv", "-k", 1)
    assert "Leave-one-out accuracy: 0.00% (0 of 20" in output


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        (["short.npy"], OptionError, "no classes"),
        (["a_TRAIN.tsv", "short.npy"], InputError, "100.* 50"),
        (["a_TRAIN.tsv", "-k", 40], OptionError, "n_neighbors=40 .*39"),
        (["a_TRAIN.tsv", "--window", 0.1], OptionError, "metric='dtw'"),
        (["a_TRAIN.tsv", "-o", "out.npy"], OutputError, r"\*\.csv"),
        (["a_TRAIN.tsv", "existing.csv", "-o", "existing.csv"], OutputError, "is an input"),
        (["a_TRAIN.tsv", "infinite.npy", "-o", "existing.csv"], InputError, "Row 1 is infinite"),
    ],
)
def test_classify_invalid_arguments_write_no_output(
    peaks, tmp_path, arguments, error_type, message
):
    np.save("short.npy", peaks[0][:, :50])
    np.save("infinite.npy", np.outer([1, np.inf], np.ones(100)))
    (tmp_path / "existing.csv").write_text("previous")
    with pytest.raises(error_type, match=message):
        run_command("classify", *arguments)
    assert (tmp_path / "existing.csv").read_text() == "previous"


def test_row_number_labels_do_not_score_test_input(tmp_path):
    curves = np.array([[1.0, 2], [1, 3], [2, 2], [8, 9], [9, 9], [0, 0]])
    np.save("train.npy", curves)
    np.save("test.npy", curves[::-1])
    (tmp_path / "kinds.csv").write_text("id,kind\n0,a\n1,a\n2,a\n3,b\n4,b\n5,b\n")
    arguments = ["--labels", "kinds.csv", "-o", "out.csv"]
    assert "ccuracy" not in run_command("classify", "train.npy", "test.npy", *arguments)
    assert read_text_table("out.csv")["class"].tolist() == ["", *"bbaaa"]
    output = run_command("classify", "train.npy", *arguments)
    assert "Majority-class baseline: 60.00% (always predicting a)." in output


def test_classify_by_pattern_matches_function(peaks):
    output = run_command("classify", "a_TRAIN.tsv", "--by", "pattern", "-o", "out.csv")
    expected = wm.classify_curves("a_TRAIN.tsv", by="pattern")
    assert f"5-fold cross-validation accuracy: {expected.accuracy:.2%}" in output
    assert read_text_table("out.csv")["class"].tolist() == expected.labels.tolist()
