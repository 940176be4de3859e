import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from tests.support.regression import DATA_DIRECTORY
from wavemedoids.data import Curves
from wavemedoids.datasets import GRID
from wavemedoids.exceptions import InputError, OptionError, WavemedoidsError
from wavemedoids.pipeline.serialization import compute_model_checksum, serialize_model

FORMAT_1_FILE = DATA_DIRECTORY / "model-format-1.json"


def build_peak_curves():
    """Return the input of the format 1 model: days with a peak near one of three hours."""
    hours, peaks = np.arange(48) / 2, np.array([6, 6.5, 7, 7.5, 8, 12, 13, 14, 19, 20, 21, 20.5])
    return 1 / (1 + (hours - peaks[:, None]) ** 2)


def test_load_requires_callable_metric(tmp_path):
    def metric(X, Y):
        return reference.compute_distances(X, Y, "manhattan")

    result = wm.cluster_curves(build_peak_curves(), 3, metric=metric)
    result.save(tmp_path)
    with pytest.raises(InputError, match="pass it to load"):
        wm.load(tmp_path)
    assignment = wm.load(tmp_path, metric=metric).assign(build_peak_curves())
    np.testing.assert_array_equal(assignment.labels, result.labels)


def test_load_rejects_metric_for_model_with_named_metric():
    with pytest.raises(OptionError) as error:
        wm.load(FORMAT_1_FILE, metric=reference.compute_distances)
    assert error.value.parameter == "metric"


def test_model_save_writes_format_2_with_all_keys_of_format_1(tmp_path):
    wm.load(FORMAT_1_FILE).save(tmp_path / "model.json")
    old, new = (json.loads(path.read_text()) for path in (FORMAT_1_FILE, tmp_path / "model.json"))
    assert new["format_version"] == 2 and new["recipe"].pop("steps")
    del new["recipe"]["period"]
    old["reading"] |= {"timestamps": "start", "quantity": "energy", "registers": "keep"}
    old["reading"]["timestamps_forced"] = True
    assert [key for key in old if old[key] != new[key]] == ["format_version", "checksum"]


def test_failed_model_save_keeps_previous_file(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("previous")
    monkeypatch.setattr("wavemedoids.api.results.serialize_model", lambda model: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        wm.load(FORMAT_1_FILE).save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_load_reads_format_1():
    """Never regenerate that file: every release must open it."""
    assigned = wm.load(FORMAT_1_FILE).assign(build_peak_curves())
    assert assigned.labels.tolist() == [0, 0, 0, 0, 0, 2, 2, 2, 1, 1, 1, 1]
    np.testing.assert_allclose(assigned.distances[assigned.medoids], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "corrupt: invalid JSON"),
        (lambda text: "[" * 100_000, "corrupt"),
        (lambda text: text.replace('"n_points": 48', '"n_points": 47'), "corrupt: its checksum"),
        (lambda text: text.replace('version": 1', 'version": 3'), "Upgrade wavemedoids"),
        (lambda text: '{"n_clusters": 3}', "Not a model"),
    ],
)
def test_load_rejects_corrupt_or_newer_model(tmp_path, change, message):
    (tmp_path / "model.json").write_text(change(FORMAT_1_FILE.read_text()))
    with pytest.raises(InputError, match=message):
        wm.load(tmp_path)


def test_load_rejects_directory_without_model(tmp_path):
    with pytest.raises(InputError, match="There is no model at"):
        wm.load(tmp_path)


STRINGS = [
    "raw",
    "rhythm",
    "shape",
    "dtw",
    "function",
    "precomputed",
    "minkowski",
    "float32",
    "day",
]
STRINGS += ["db20", "modwt", "log", "1h", "UTC", "9999-12-31T00:00:00", "0001-01-01T00:00:00", ""]
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([0, 1, 2, 47, 10**6, 5 * 10**7, 10**13, 10**400])
    | st.floats()
    | st.sampled_from(STRINGS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@st.composite
def generate_mutated_models(draw):
    """Return a model of either format with entries replaced or removed, and a valid checksum."""
    format_2_text = serialize_model(wm.load(FORMAT_1_FILE))
    content = json.loads(draw(st.sampled_from([FORMAT_1_FILE.read_text(), format_2_text])))
    for _ in range(draw(st.integers(1, 2))):
        parent, key = content, draw(st.sampled_from(sorted(content)))
        while isinstance(child := parent[key], dict | list) and child and draw(st.integers(0, 3)):
            keys = sorted(child) if isinstance(child, dict) else range(len(child))
            parent, key = child, draw(st.sampled_from(keys))
        if draw(st.integers(0, 7)):
            parent[key] = draw(JSON_VALUES)
        else:
            del parent[key]
    return json.dumps({**content, "checksum": compute_model_checksum(content)}).encode()


@st.composite
def generate_spliced_files(draw):
    text = FORMAT_1_FILE.read_bytes()
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.binary(max_size=4)) + text[start + draw(st.integers(0, 4)) :]


@pytest.mark.slow
@settings(max_examples=10 * settings().max_examples)
@given(text=generate_mutated_models() | generate_spliced_files())
def test_mutated_model_gives_labels_or_typed_error(tmp_path, text):
    (tmp_path / "model.json").write_bytes(text)
    for curves in (build_peak_curves(), Curves(build_peak_curves(), grid=GRID)):
        try:
            model = wm.load(tmp_path)
            assigned = model.assign(curves)
        except WavemedoidsError as error:
            assert 20 < len(str(error)) < 1000
        else:
            assert set(assigned.labels) <= set(range(-1, model.n_clusters))
            json.dumps(assigned.summary(), allow_nan=False)
