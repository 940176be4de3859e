"""The frames, the `repr` and the HTML view of the result types."""

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from wavemedoids.exceptions import OptionError

MARKUP = "<script>x</script>"


@pytest.fixture
def readings(rng):
    times = pd.date_range("2024-03-04 06:00", periods=14 * 24, freq="h")
    return pd.DataFrame(rng.random((len(times), 60)), times, [f"{MARKUP}{i}" for i in range(60)])


@pytest.mark.parametrize(
    "compute_result",
    [
        lambda frame: wm.cluster_curves(frame, 40, by="profile"),
        lambda frame: wm.cluster_curves(frame, 3).model,
        lambda frame: wm.cluster_curves(frame, 3).assign(frame),
        lambda frame: wm.read_curves(frame, unit=MARKUP),
        lambda frame: wm.select_representative_days(frame, 3),
        lambda frame: wm.classify_curves(frame, classes=np.arange(60) % 2),
        lambda frame: wm.kmedoids(frame.to_numpy(), 40),
        lambda frame: wm.choose_k(frame.to_numpy()[:40, :3], range(2, 5)),
    ],
)
def test_result_has_short_repr_and_escaped_html_view(readings, compute_result):
    result = compute_result(readings)
    assert len(repr(result)) < 160 and repr(result).startswith(f"<{type(result).__name__}: ")
    view = result._repr_html_()
    assert "<table>" in view and "<script>" not in view and len(view) < 12_000


@pytest.mark.parametrize("per", [None, "day"])
def test_to_frame_matches_labels_csv(readings, tmp_path, per):
    readings.iloc[:, 7] = 0
    result = wm.cluster_curves(readings, 3, by="profile", per=per)
    for name, each in {"fit": result, "assign": result.assign(readings)}.items():
        each.save(tmp_path / name)
        expected, actual = (
            pd.read_csv(tmp_path / name / "labels.csv", index_col="id"),
            each.to_frame(),
        )
        assert list(actual) == list(expected)
        columns = ["cluster", "distance"]
        pd.testing.assert_frame_equal(actual[columns], expected[columns], check_dtype=False)


def test_curves_to_frame_transposes_readings(readings):
    frame = wm.read_curves(readings).to_frame()
    assert frame.columns.tolist() == readings.index.tolist()
    np.testing.assert_array_equal(frame.loc[readings.columns].T, readings)


def test_kmedoids_to_frame_keeps_index_of_input(readings):
    result = wm.kmedoids(readings.T, 3)
    assert result.to_frame()["cluster"].to_dict() == dict(zip(readings, result.labels, strict=True))
    assert wm.kmedoids([[0], [1]], 1).to_frame().index.tolist() == [0, 1]


def test_curve_frames_have_time_index(readings):
    result = wm.cluster_curves(readings, 3)
    for method in (result.group_sums, result.group_means, result.medoid_curves):
        frame = method(as_frame=True)
        assert frame.index.tolist() == readings.index.tolist()
        np.testing.assert_array_equal(frame.T, method())
    means, times = result.group_means(as_frame=True), readings.index
    expected = means.groupby(times - times.normalize()).mean()
    assert result.group_profiles().index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(result.group_profiles(), expected)


def test_curve_frames_without_dates_are_indexed_by_offset_or_point(rng):
    curves = rng.random((9, 48))
    daily = wm.cluster_curves(curves, 2, points_per_day=24).group_sums(as_frame=True)
    assert daily.index[25] == pd.Timedelta(hours=25)
    result = wm.cluster_curves(curves, 2)
    assert result.group_sums(as_frame=True).index.tolist() == list(range(48))
    with pytest.raises(OptionError, match="points_per_day"):
        result.group_profiles()
