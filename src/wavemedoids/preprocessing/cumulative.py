"""Detection and differencing of cumulative register readings."""

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.data.views import read_rows
from wavemedoids.exceptions import InputError, Option
from wavemedoids.preprocessing.base import PreprocessingState
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

MIN_REGISTER_FRACTION = 0.8
MIN_REGISTER_READINGS = 12  # fewer may increase by chance
MIN_INCREASES_PER_DROPOUT = 8  # fewer indicate an interval meter
MAX_SAMPLED_METERS = 200


def is_cumulative(curves: Curves) -> bool:
    """Return True if nearly all curves never decrease. Constant curves are ignored."""
    sample_rows = np.arange(0, len(curves), len(curves) // MAX_SAMPLED_METERS + 1)
    n_points, n_registers, n_others = curves.values.shape[-1], 0, 0
    for rows in iter_row_batches(0, len(sample_rows), MAX_SAMPLED_METERS * n_points):
        batch = read_rows(curves.values, sample_rows[rows]).reshape(-1, n_points)
        is_register, is_interval = _classify_meters(batch)
        n_registers, n_others = n_registers + is_register.sum(), n_others + is_interval.sum()
        if n_others > (1 - MIN_REGISTER_FRACTION) * len(sample_rows) + 1:
            return False
    return bool(n_registers and n_registers >= MIN_REGISTER_FRACTION * (n_registers + n_others))


def check_not_cumulative(curves: Curves) -> None:
    """Reject curves that `is_cumulative` accepts."""
    if is_cumulative(curves):
        raise InputError(
            t"the meters never decrease, so these look like cumulative register readings. Pass "
            t"{Option('registers', 'diff')} to take their differences, or "
            t"{Option('registers', 'keep')} to compare them unchanged."
        )


def find_dropouts(registers: Array) -> Array:
    """Mark zeros, and single low readings, after which a register resumes at its earlier level."""
    nonzero = np.where(registers == 0, np.nan, registers)
    before = _get_previous_readings(nonzero)
    after = _get_previous_readings(nonzero[:, ::-1])[:, ::-1]
    is_dropout = (registers < before) & ((after >= before) | (registers == 0) & np.isnan(after))
    # A zero before the first reading is one if the step from it exceeds all later growth.
    with np.errstate(over="ignore"):
        growth = np.fmax.reduce(nonzero, axis=1, keepdims=True) - after
    return is_dropout | (registers == 0) & np.isnan(before) & (growth > 0) & (after > growth)


def difference_registers(state: PreprocessingState) -> None:
    """Replace the readings by their differences. A dropout or a decrease becomes a gap."""

    def compute_differences(batch: Array) -> Array:
        is_dropout = find_dropouts(batch)
        differences = np.diff(np.where(is_dropout, np.nan, batch), axis=1)
        is_reset = differences < 0  # The register rolled over or was replaced.
        differences[is_reset] = np.nan
        state.count_dropped("register_dropouts", is_dropout.sum())
        state.count_dropped("register_resets", is_reset.sum())
        return differences

    grid = state.curves.grid
    state.transform_curves(compute_differences, state.n_points - 1, grid, "differenced")


def _classify_meters(batch: Array) -> tuple[Array, Array]:
    """Return masks of the rows that are registers, and of those that decrease otherwise."""
    is_dropout = find_dropouts(batch)
    readings = np.where(is_dropout, np.nan, batch)
    previous = _get_previous_readings(readings)
    n_increases = np.count_nonzero(readings > previous, axis=1)
    n_dropouts = np.count_nonzero(np.diff(is_dropout, prepend=False) & is_dropout, axis=1)
    is_interval = (readings < previous).any(axis=1)
    is_interval |= MIN_INCREASES_PER_DROPOUT * n_dropouts > n_increases
    n_readings = np.count_nonzero(~np.isnan(readings), axis=1)
    is_interval |= 2 * is_dropout.sum(axis=1) > n_readings
    return ~is_interval & (n_readings >= MIN_REGISTER_READINGS) & (n_increases > 1), is_interval


def _get_previous_readings(batch: Array) -> Array:
    """Return the last value other than NaN before each point, or NaN."""
    shifted = np.pad(batch[:, :-1], ((0, 0), (1, 0)), constant_values=np.nan)
    indices = np.where(np.isnan(shifted), 0, np.arange(batch.shape[1]))
    return np.take_along_axis(shifted, np.maximum.accumulate(indices, axis=1), axis=1)
