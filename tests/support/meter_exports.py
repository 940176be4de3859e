"""Small simulated meter exports, for the tests of the readers."""

import numpy as np
import pandas as pd

IDS = ["007", "NA", "Müller"]


def simulate_table(ids=IDS, n_points=96, start="2021-01-12", step="30min", seed=0):
    """Return a meter per row, a time per column."""
    values = np.random.default_rng(seed).gamma(2, 0.3, (len(ids), n_points)).round(3)
    return pd.DataFrame(values, list(ids), pd.date_range(start, periods=n_points, freq=step))


def to_long(table):
    """Return a reading per row, with no rows for gaps."""
    return pd.DataFrame(
        {
            "meter": np.repeat(table.index, table.shape[1]),
            "time": np.tile(table.columns, len(table)),
            "kwh": table.to_numpy().ravel(),
        }
    ).dropna()


def to_wide(table):
    """Return a curve per row, under numbered columns."""
    names = [f"t{point}" for point in range(table.shape[1])]
    return table.set_axis(names, axis=1).rename_axis("id").reset_index()


def to_days(table, names=None):
    """Return a row per meter and day."""
    days = table.columns.normalize().unique()
    values = table.to_numpy().reshape(len(table) * len(days), -1)
    times_of_day = table.columns[: values.shape[1]].strftime("%H:%M")
    result = pd.DataFrame(values, columns=times_of_day if names is None else names)
    result.insert(0, "day", np.tile(days.strftime("%Y-%m-%d"), len(table)))
    result.insert(0, "meter", np.repeat(table.index, len(days)))
    return result


def to_columns(table):
    """Return a meter per column."""
    return table.T.rename_axis("timestamp").reset_index()


def to_dated_wide(table):
    """Return a curve per row, under timestamps."""
    return table.rename_axis("meter").reset_index()


def write_export(directory, content, name="export.csv", **csv_options):
    """Write a DataFrame, text or bytes, and return the path."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False, **csv_options)
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


def assert_curves_equal(curves, table):
    assert curves.ids.tolist() == table.index.tolist()
    np.testing.assert_array_equal(curves.values, table.to_numpy())
