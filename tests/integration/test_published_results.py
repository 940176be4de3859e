"""1-NN error rates against those that the UCR archive publishes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

import wavemedoids as wm

DATASETS = [
    "ArrowHead",
    "BeetleFly",
    "CBF",
    "Car",
    "Computers",
    "ElectricDevices",
    "GunPoint",
    "Haptics",
    "HouseTwenty",
    "InsectWingbeatSound",
    "ItalyPowerDemand",
    "Lightning7",
    "MixedShapesRegularTrain",
    "PowerCons",
]
PUBLISHED_AFTER_Z_NORMALIZATION = ("HouseTwenty", "PowerCons")
ROUNDING_TOLERANCE = 5.1e-5  # The archive gives four decimals.
# (Euclidean, DTW). Two test curves of this data set each have nearest neighbors of different
# classes whose Euclidean distances agree to 15 digits. Depending on the summation order, 3,463 to
# 3,465 curves are misclassified; the archive counts 3,464.
TIE_TOLERANCES = {"ElectricDevices": (1 / 7711, 0.003)}


@pytest.mark.parametrize("name", DATASETS)
def test_one_nearest_neighbor_matches_published_error_rate(data_directory, name):
    def load_split(split):
        matrix = np.loadtxt(data_directory / f"ucr/{name}_{split}.tsv.gz")
        curves, classes = matrix[:, 1:], matrix[:, 0]
        if name in PUBLISHED_AFTER_Z_NORMALIZATION:
            curves = zscore(curves, axis=1)
        return curves, classes

    def compute_error_rate(**metric_options):
        return 1 - wm.KNeighborsClassifier(1, **metric_options).fit(*train).score(*test)

    train, test = load_split("TRAIN"), load_split("TEST")
    published = pd.read_csv(data_directory / "ucr/DataSummary.csv", index_col="Name").loc[name]
    euclidean_tolerance, dtw_tolerance = TIE_TOLERANCES.get(name, (0, 0))

    expected = float(published["ED (w=0)"])
    tolerance = ROUNDING_TOLERANCE + euclidean_tolerance
    assert compute_error_rate() == pytest.approx(expected, abs=tolerance)

    expected, window_percent = published["DTW (learned_w) "].split()
    actual = compute_error_rate(metric="dtw", window=int(window_percent.strip("()")) / 100)
    assert actual == pytest.approx(float(expected), abs=max(ROUNDING_TOLERANCE, dtw_tolerance))
