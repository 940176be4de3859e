"""Readings at irregular times: folding on a period, binning, and interpolation of registers."""

import math
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from wavemedoids.data import Curves, Decision, TimeGrid
from wavemedoids.data.curves import TextArray
from wavemedoids.data.time_grid import DAY, EPOCH, MILLISECOND, MONDAY, format_duration
from wavemedoids.data.units import MAGNITUDE_UNITS, get_quantity
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.preprocessing.cumulative import find_dropouts
from wavemedoids.preprocessing.options import MAX_POINTS, PreprocessingOptions
from wavemedoids.utils.formatting import format_name_list
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array

type Series = Iterator[tuple[int, Array, Array]]  # row, ascending times, values

# Surveys write a non-detection as a magnitude such as 99.999 or -99.
MAX_MAGNITUDE, MIN_SENTINEL_MAGNITUDE = 40, 90


def grid_irregular_readings(
    ids: TextArray,
    rows: Array,
    times: Array,
    values: Array,
    options: PreprocessingOptions,
    has_dates: bool,
    is_magnitude: bool = False,
) -> Curves:
    """Fold, bin or interpolate the readings `values` of the curves `rows`, as `options` request.

    `times` count days; if `has_dates`, since 1970. `options.periods` must be a mapping, not a path.
    """
    order = np.lexsort((values, times, rows))
    row_indices = np.split(order, np.searchsorted(rows[order], np.arange(1, len(ids))))
    parts = [(row, indices) for row, indices in enumerate(row_indices) if len(indices)]
    if options.periods is not None:
        is_magnitude = options.unit.lower() in MAGNITUDE_UNITS if options.unit else is_magnitude
        return _fold_curves(
            ids, ((r, times[i], values[i]) for r, i in parts), options, is_magnitude
        )
    step = options.get_duration("bin") or options.step_duration
    assert step is not None
    # Rounding to milliseconds keeps a reading at the edge of a bin on the right side of it.
    origin = (MONDAY - EPOCH) / DAY if has_dates else times.min()
    positions = np.round((times - origin) * (DAY / MILLISECOND)) / (step / MILLISECOND)
    first = math.floor(positions.min()) if options.bin else math.ceil(positions.min())
    n_points = math.floor(positions.max()) - first + 1
    if not 2 <= n_points <= MAX_POINTS:
        option = Option("bin" if options.bin else "step", format_duration(step))
        raise OptionError(t"{option} must give 2 to {MAX_POINTS:,} points; got {n_points:,}.")
    matrix = _allocate_curves(len(ids), n_points)
    series = ((row, positions[i] - first, values[i]) for row, i in parts)
    faults = (_bin_curves if options.bin else _interpolate_registers)(matrix, series, options)
    grid = TimeGrid(MONDAY + first * step, step) if has_dates else None
    action = "binned" if options.bin else "interpolated"
    decision = Decision(f"Irregular readings are {action} every {format_duration(step)}.")
    lengths = np.full(len(ids), n_points)  # NaN at the end of a curve is a gap, not padding.
    return Curves(matrix, ids, grid=grid, faults=faults, decisions=(decision,), lengths=lengths)


def _fold_curves(
    ids: TextArray, series: Series, options: PreprocessingOptions, is_magnitude: bool
) -> Curves:
    """Average each curve in bins of phase, and rotate its brightness minimum to point 0."""
    periods = _match_periods(ids, options.periods)
    n_bins = options.resample
    assert n_bins is not None
    matrix = _allocate_curves(len(ids), n_bins)
    n_empty = n_sentinels = 0
    for row, times, values in series:
        if is_magnitude and (is_sentinel := _find_sentinels(values)).any():
            times, values = times[~is_sentinel], values[~is_sentinel]
            n_sentinels += int(is_sentinel.sum())
        bins = ((times - times[0]) / periods[row] % 1 * n_bins + 0.5).astype(np.intp) % n_bins
        occupied, means = _average_bins(bins, values)
        curve = np.interp(np.arange(n_bins), occupied, means, period=n_bins)
        matrix[row] = np.roll(curve, -(curve.argmax() if is_magnitude else curve.argmin()))
        n_empty += n_bins - len(occupied)
    minimum, other = ("largest magnitude", "flux") if is_magnitude else ("smallest flux", "mag")
    text = f"Each curve is folded on its period into {n_bins} bins, from its {minimum}."
    decisions = (Decision(text, Option("unit", other), is_notice=True),)
    faults = {"filled": n_empty} | dict.fromkeys(("dropped", "non_detections"), n_sentinels)
    unit = (options.unit or "mag") if is_magnitude else None
    return Curves(matrix, ids, faults=faults, unit=unit, decisions=decisions)


def _find_sentinels(magnitudes: Array) -> Array:
    """Return a mask of the non-detections, if all other values can be magnitudes."""
    sizes = np.abs(magnitudes)
    is_sentinel = sizes >= MIN_SENTINEL_MAGNITUDE
    return is_sentinel & (not is_sentinel.all() and sizes[~is_sentinel].max() <= MAX_MAGNITUDE)


def _match_periods(ids: TextArray, entries: Any) -> list[float]:
    """Return the period of each id. A key may also be the name of the curve's file."""
    periods = {PurePath(str(name)).stem: period for name, period in entries.items()}
    periods |= {str(name): period for name, period in entries.items()}
    names = list(map(str, ids.tolist()))
    if invalid := [name for name in names if not 0 < periods.get(name, 0) < math.inf]:
        raise InputError(
            t"{Option('periods')} has no period > 0 for {format_name_list(invalid)}. Expected an "
            t"id and a period, in the unit of the times, for every curve."
        )
    return [periods[name] for name in names]


def _bin_curves(matrix: Array, series: Series, options: PreprocessingOptions) -> dict[str, int]:
    """Average each bin, or sum it for energy, and interpolate the empty bins of a mean."""
    points = np.arange(matrix.shape[1])
    n_empty = 0
    is_energy = (options.quantity or get_quantity(options.unit)) == "energy"
    for row, positions, values in series:
        bins = positions.astype(np.intp)
        occupied, means = _average_bins(bins, values)
        if is_energy or bins[-1] - bins[0] + 1 < (1 - options.max_missing) * len(points):
            matrix[row, occupied] = np.bincount(bins, values)[occupied] if is_energy else means
        else:
            matrix[row] = np.interp(points, occupied, means)
            n_empty += len(points) - len(occupied)
    return {"filled": n_empty}


def _interpolate_registers(matrix: Array, series: Series, _: object) -> dict[str, int]:
    """Interpolate each register between its readings, but not across a reset."""
    points = np.arange(matrix.shape[1])
    n_dropouts = 0
    for row, positions, values in series:
        is_valid = ~find_dropouts(values[None])[0]
        positions, values = positions[is_valid], values[is_valid]
        matrix[row] = np.interp(points, positions, values, np.nan, np.nan)
        n_resets = np.cumsum(np.diff(values, prepend=values[0]) < 0)
        matrix[row, np.interp(points, positions, n_resets) % 1 > 0] = np.nan
        n_dropouts += len(is_valid) - len(values)
    return dict.fromkeys(("dropped", "register_dropouts"), n_dropouts)


def _average_bins(bins: Array, values: Array) -> tuple[Array, Array]:
    """Return the bins that have a reading, and the mean of each."""
    occupied = np.flatnonzero(counts := np.bincount(bins))
    return occupied, np.bincount(bins, values)[occupied] / counts[occupied]


def _allocate_curves(n_curves: int, n_points: int) -> Array:
    matrix = allocate_output((n_curves, n_points), np.float64, "the binned curves")
    matrix.fill(np.nan)
    return matrix
