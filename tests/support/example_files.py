"""The simulated input files that the manual's shell examples name."""

import shutil

import numpy as np
import pandas as pd

import wavemedoids as wm
from wavemedoids.datasets import GRID, POINTS_PER_DAY, simulate_households

N_METERS = 40
MONTHS = {"february": 2, "march": 3, "april": 4}
N_DAYS = 28 + 31 + 30


def write_example_files(directory):
    write_meter_files(directory)
    rng = np.random.default_rng(0)
    classes = np.arange(30) % 3
    for name in ("Shapes_TRAIN.tsv", "Shapes_TEST.tsv"):
        curves = np.sin(np.outer(0.1 * 3**classes, np.arange(64))) + rng.normal(0, 0.3, (30, 64))
        np.savetxt(directory / name, np.c_[classes, curves], "%g", "\t")


def write_meter_files(directory):
    households = simulate_households(N_METERS, N_DAYS * POINTS_PER_DAY)
    times = pd.date_range(GRID.start, periods=N_DAYS * POINTS_PER_DAY, freq=GRID.step, name="time")
    table = pd.DataFrame(households.values.T, times, pd.Index(households.ids, name="meter"))
    readings = table.stack().dropna().rename("kWh").reset_index()
    readings.to_csv(directory / "meters.csv", index=False)
    (directory / "exports").mkdir()
    for name, month in MONTHS.items():
        readings[readings["time"].dt.month == month].to_csv(directory / f"{name}.csv", index=False)
        shutil.copy(directory / f"{name}.csv", directory / "exports")
    customers = pd.DataFrame({"meter": households.ids, "kind": households.labels})
    customers.to_csv(directory / "customers.csv", index=False)
    np.save(directory / "curves.npy", wm.read_curves(households).values)
