"""Results for a seed, and files that release 0.1.0 wrote, stay as they were."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support import regression

EXPECTED = json.loads((regression.DATA_DIRECTORY / "seed-3.json").read_text())
RELEASE_DIRECTORY = regression.DATA_DIRECTORY / "release-0.1.0"


def format_labels(result):
    return "".join(map(str, result.labels))


@pytest.mark.parametrize("case", regression.CLUSTER_CASES)
def test_cluster_curves_repeats_pinned_labels(case):
    curves = regression.simulate_curves(400, 96)
    result = wm.cluster_curves(curves, 7, random_state=3, **regression.CLUSTER_CASES[case])
    assert format_labels(result) == EXPECTED["labels"][case]


@pytest.mark.parametrize("case", regression.KMEDOIDS_CASES)
def test_kmedoids_repeats_pinned_medoids(case):
    options = regression.KMEDOIDS_CASES[case]
    n_rows = 6000 if options.get("method") == "subsample" else 1500
    X = regression.simulate_curves(6000, 12)[:n_rows]
    result = wm.kmedoids(X, 9, random_state=3, **options)
    assert result.medoids.tolist() == EXPECTED["medoids"][case]


@pytest.mark.parametrize("by", regression.RECIPES)
def test_format_1_model_repeats_labels(by, tmp_path):
    curves = regression.simulate_curves(400, 96)
    model = wm.load(RELEASE_DIRECTORY / "models" / f"{by}.json")
    assert format_labels(model.assign(curves)) == EXPECTED["labels"][f"{by}-auto"]
    model.save(tmp_path / "model.json")
    migrated = wm.load(tmp_path / "model.json")
    assert format_labels(migrated.assign(curves)) == EXPECTED["labels"][f"{by}-auto"]


def test_released_result_directory_repeats_labels(tmp_path):
    expected = pd.read_csv(RELEASE_DIRECTORY / "result/labels.csv")
    export = regression.write_export(tmp_path / "export.csv")
    result = wm.load(RELEASE_DIRECTORY / "result").assign(export)
    assert result.ids.tolist() == expected["id"].tolist()
    assert result.labels.tolist() == expected["cluster"].tolist()
    np.testing.assert_allclose(result.distances, expected["distance"], atol=1e-12)


def test_released_result_directory_is_replaced(tmp_path):
    directory = shutil.copytree(RELEASE_DIRECTORY / "result", tmp_path / "result")
    wm.cluster_curves(regression.simulate_curves(20, 24), 2).save(directory)
    assert len(pd.read_csv(directory / "labels.csv")) == 20
    assert not (directory / "meters.csv").exists()


def test_format_1_converted_curves_repeat_labels(tmp_path):
    converted = RELEASE_DIRECTORY / "converted/curves.npy"
    curves = wm.read_curves(converted)
    original = wm.read_curves(regression.write_export(tmp_path / "export.csv"))
    np.testing.assert_array_equal(curves.values, original.values)
    assert (curves.grid, curves.faults["filled"]) == (original.grid, 1)

    expected = pd.read_csv(RELEASE_DIRECTORY / "converted-labels.csv")
    result = wm.cluster_curves(converted, 3, random_state=0)
    assert result.ids.tolist() == expected["id"].tolist()
    assert result.labels.tolist() == expected["cluster"].tolist()
