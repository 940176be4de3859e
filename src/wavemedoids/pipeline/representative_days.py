"""Selection of representative days: medoids of the summed load, with calibrated weights."""

from dataclasses import dataclass, replace

import numpy as np

from wavemedoids.data import CurveBatch, CurveSource
from wavemedoids.exceptions import InputError, NonFiniteError, Option, OptionError
from wavemedoids.medoids import kmedoids
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.compatibility import check_single_channel
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.quality.meters import MeterView
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.types import Array, DataFrame
from wavemedoids.utils.validation import check_integer

MAX_TILT = 8.0  # No two weights are scaled more than exp(MAX_TILT) apart.
N_BISECTIONS = 52


@dataclass(frozen=True, repr=False)
class RepresentativeDays:
    """The result of `select_representative_days`, in chronological order.

    Attributes
    ----------
    dates : ndarray of shape (n_days,)
        The selected dates as `datetime64`; without timestamps, equal to `indices`.
    indices : ndarray of shape (n_days,)
        Their indices among the whole days of the input.
    weights : ndarray of shape (n_days,)
        The number of days that each represents. ``weights @ curves.sum(axis=1)`` is the total.
    curves : ndarray of shape (n_days, points_per_day)
        The load on the selected days, summed over the meters.
    is_peak : ndarray of shape (n_days,)
        True for the day with the highest summed load.
    labels : ndarray of shape (n_input_days,)
        The representative of each whole day of the input, as an index into `dates`.
    times : ndarray of shape (points_per_day,)
        The time of day of each point as text; without timestamps, its index.
    rmse : float
        The root mean square error of ``curves[labels]``.
    n_excluded : int
        The number of meters that are not in the sum: for their gaps, or as cumulative registers.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> days = wm.select_representative_days([[1, 2, 1, 2, 5, 9]], 2, points_per_day=2)
    >>> days.curves.tolist(), days.labels.tolist()
    ([[1.0, 2.0], [5.0, 9.0]], [0, 0, 1])
    """

    dates: Array
    indices: Array
    weights: Array
    curves: Array
    is_peak: Array
    labels: Array
    times: Array
    rmse: float
    n_excluded: int

    @property
    def index_name(self) -> str:
        """The heading of `dates` in a table: "date", or "day" without timestamps."""
        return "date" if self.dates.dtype.kind == "M" else "day"

    def __len__(self) -> int:
        return len(self.dates)

    def __repr__(self) -> str:
        return f"<RepresentativeDays: {len(self):,} of {len(self.labels):,}, RMSE {self.rmse:.4g}>"

    def _repr_html_(self) -> str:
        columns = {self.index_name: self.dates, "weight": self.weights, "is_peak": self.is_peak}
        return render_html_view(self, columns)

    def to_frame(self) -> DataFrame:
        """Return the table that the command writes.

        Returns
        -------
        DataFrame
            Indexed by date, with `weight`, `is_peak` and a column for each time of day.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> days = wm.select_representative_days([[1, 2, 1, 2, 5, 9]], 2, points_per_day=2)
        >>> days.to_frame()["weight"].round(6).tolist()
        [2.0, 1.0]
        """
        import pandas as pd

        index = pd.Index(self.dates, name=self.index_name)
        frame = pd.DataFrame(self.curves, index, self.times, copy=True)
        frame.insert(0, "is_peak", self.is_peak)
        frame.insert(0, "weight", self.weights)
        return frame


def run_day_selection(
    source: CurveSource,
    n_days: int,
    points_per_day: int | None,
    seed: int,
    context: ExecutionContext,
) -> RepresentativeDays:
    """Select `n_days` medoids among the whole days of the summed curves of `source`."""
    check_integer("n_days", n_days)
    first, day_length = _find_whole_days(source, points_per_day)
    n_input_days = max(0, source.schema.n_points - first) // day_length
    if n_days > n_input_days:
        raise OptionError(
            t"{Option('n_days', n_days)} must be <= the number of whole days ({n_input_days:,})."
        )
    total, n_excluded = _sum_curves(ScreenedSource(source, context, points_per_day), context)
    days = total[first : first + n_input_days * day_length].reshape(n_input_days, day_length)
    peak_day = int(days.max(axis=1).argmax())
    fit = kmedoids(days, n_days, fixed=[peak_day], random_state=seed, n_threads=context.n_threads)
    labels = fit.labels.copy()
    energies = days.sum(axis=1)
    labels[fit.medoids] = np.arange(n_days)  # Identical medoids each represent themselves.
    dates = fit.medoids
    times = np.arange(day_length)
    grid = source.schema.grid
    if grid and grid.has_dates:
        dates = grid.get_times(len(total))[first + day_length * fit.medoids].astype("M8[D]")
        day_grid = replace(grid.shift_start(first), has_dates=False)
        times = Timeline(day_length, day_grid).get_point_names()
    return RepresentativeDays(
        dates=dates,
        indices=fit.medoids,
        weights=calibrate_weights(np.bincount(labels), energies[fit.medoids], energies.sum()),
        curves=days[fit.medoids],
        is_peak=fit.medoids == peak_day,
        labels=labels,
        times=times,
        rmse=float(np.sqrt(np.mean(fit.distances**2) / day_length)),
        n_excluded=n_excluded,
    )


def calibrate_weights(counts: Array, energies: Array, total: float) -> Array:
    """Return positive weights near `counts` for which ``weights @ energies`` equals `total`.

    Each count is multiplied by an exponential of its energy, which keeps the sum of the counts.
    If no such tilt reaches `total`, the weights are scaled instead, and their sum differs.
    """
    if np.isclose(counts @ energies, total, rtol=np.finfo(float).eps, atol=0):
        return counts.astype(float)
    scaled = (energies - energies.min()) / (np.ptp(energies) or 1)

    def tilt_counts(tilt: float) -> Array:
        weights = counts * np.exp(tilt * scaled)
        return weights * counts.sum() / weights.sum()

    low = -MAX_TILT
    high = MAX_TILT
    weights = counts.astype(float)
    if tilt_counts(low) @ energies < total < tilt_counts(high) @ energies:
        for _ in range(N_BISECTIONS):
            middle = (low + high) / 2
            weights = tilt_counts(middle)
            low, high = (middle, high) if weights @ energies < total else (low, middle)
        return weights
    if total * (weights @ energies) <= 0:
        raise OptionError(
            t"No positive weights of {Option('n_days', len(counts))} days reproduce the total "
            t"energy of {total:g}. Select more days."
        )
    return weights * total / (weights @ energies)


def _find_whole_days(source: CurveSource, points_per_day: int | None) -> tuple[int, int]:
    """Return the first point of the first whole day, and the number of points in a day."""
    schema, grid = source.schema, source.schema.grid
    if schema.per:
        raise OptionError(
            t"Representative days need whole meters; got {Option('per', schema.per)}."
        )
    check_single_channel(schema, "The selection of representative days")
    if schema.has_unequal_lengths:
        raise InputError("Representative days need curves of equal length.")
    if not (grid.points_per_day if grid else points_per_day is not None):
        raise OptionError(
            t"Representative days need timestamps with a step that divides a day, or "
            t"{Option('points_per_day')}."
        )
    meters = MeterView(source, points_per_day)
    return -meters.offset % meters.day_length, meters.day_length


def _sum_curves(source: CurveSource, context: ExecutionContext) -> tuple[Array, int]:
    """Return the sum of the imputed curves, and the number of excluded ones."""

    def sum_batch(batch: CurveBatch) -> tuple[Array, int]:
        if not np.isfinite(batch.values).all():
            raise NonFiniteError(batch.start)
        return batch.values[:, 0].sum(axis=0, dtype=np.float64), len(batch.exclusions)

    total = np.zeros(source.schema.n_points)
    n_excluded = 0
    for sums, count in DistributedCurves(source, context).map_batches("Summing", sum_batch):
        total += sums
        n_excluded += count
    if n_excluded == source.schema.n_curves:
        raise InputError(
            t"All meters have gaps that cannot be imputed. Limit the period with {Option('start')} "
            t"and {Option('end')}, or raise {Option('max_missing')}."
        )
    return total, n_excluded
