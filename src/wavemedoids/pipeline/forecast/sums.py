"""The one pass over the meters: impute each, find its cluster and add it to the sums."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.data import CurveBatch, CurveSource
from wavemedoids.exceptions import InputError
from wavemedoids.forecasting.imputation import (
    estimate_fleet_levels,
    find_observed_points,
    impute_gaps,
)
from wavemedoids.forecasting.model import DAYS_PER_WEEK
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.forecast.clusters import (
    apply_model,
    check_load_magnitude,
    fit_meter_clusters,
)
from wavemedoids.pipeline.forecast.history import DaySpan, count_training_days, find_whole_days
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.utils.labels import count_labels
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.types import Array

SAMPLE_VALUES = 2**23
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 200, 20_000
SAMPLE_STREAM, RANDOM_CLUSTER_STREAM = 1, 2


@dataclass(frozen=True)
class ClusterLoads:
    """Sums of imputed readings, each of shape (n_clusters, n_days, points_per_day).

    `backtest_sums` and `random_sums` cover the meters with readings before the backtest, and
    `sums` also the `n_late` others. `is_backtest_observed` and `is_observed` mark the points at
    which enough of the same meters have a reading.
    """

    span: DaySpan
    n_training_days: int
    by: str
    labels: Array  # of the local meters; -1 if a meter has no readings, or is a register
    sizes: Array
    sums: Array
    is_observed: Array
    mean_reading_count: float  # of the meters with a reading, over all points
    backtest_sums: Array
    is_backtest_observed: Array
    random_sums: Array
    n_late: int
    n_departed: int  # meters without a reading in the last week


class ClusterLoadReader:
    """The plan of the pass, made from a sample of the meters. Collective."""

    def __init__(
        self, source: CurveSource, options: ForecastOptions, context: ExecutionContext
    ) -> None:
        self.curves = DistributedCurves(source, context)
        self.options = options
        n_curves = source.schema.n_curves
        size = np.clip(SAMPLE_VALUES // source.schema.n_points, MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)
        rng = np.random.default_rng([options.seed, SAMPLE_STREAM])
        rows = draw_sorted_indices(n_curves, size, rng)
        sample = source.read_batch(rows, check_finite=False)
        self.span = span = find_whole_days(source, sample)
        model_clusters, n_model_days = None, None
        if options.model:
            model_clusters, n_model_days = apply_model(
                options.model, source, span, options.backtest_days
            )
        self.n_training_days = count_training_days(span.n_days, options.backtest_days, n_model_days)
        n_training_points = span.first_point + self.n_training_days * span.points_per_day
        training = source.select_points(0, min(n_training_points, source.schema.n_points))
        self._screened = ScreenedSource(training, context)

        readings = self._extract_readings(sample, rows)
        readings = readings[self._find_established(readings)]
        if not len(readings):
            raise InputError("No meter has a day of interval readings before the backtest.")
        self._levels = estimate_fleet_levels(readings, self.n_training_days)
        impute_gaps(readings, self._levels, self.n_training_days)
        loads = readings[:, : self.n_training_days]
        self.clusters = model_clusters or context.communicator.run_on_root(
            lambda: fit_meter_clusters(source, loads, span, options, context.n_threads)
        )
        if options.model:
            check_load_magnitude(options.model, self.clusters, source, readings)

    def sum_clusters(self) -> ClusterLoads:
        """Run the pass. Collective."""
        curves, k, span = self.curves, self.clusters.n_clusters, self.span
        labels = curves.context.store.allocate_array((len(curves.local_range),), np.int32)
        # The rows are the clusters of the established meters, those of the late ones, and random.
        sums = np.zeros((3 * k, span.n_days, span.points_per_day))
        reading_counts = np.zeros((2, *sums.shape[1:]), np.int64)
        meter_counts = np.zeros(2, np.int64)

        def process_batch(batch: CurveBatch) -> tuple[dict[int, Array], Array, Array]:
            loads = self._extract_readings(batch, batch.rows)
            is_known = np.isfinite(loads)
            is_established = self._find_established(loads)
            is_late = is_known.any(axis=(1, 2)) & ~is_established
            late_loads = loads[is_late]
            impute_gaps(late_loads, self._levels, span.n_days)
            loads[is_late] = late_loads
            impute_gaps(loads, self._levels, self.n_training_days)
            is_used = is_established | is_late
            clusters = self.clusters.label_meters(loads, curves.context.n_threads)
            labels[curves.get_local_slice(batch)] = np.where(is_used, clusters, -1)
            stream = np.random.PCG64([self.options.seed, RANDOM_CLUSTER_STREAM])
            stream.advance(batch.start)
            random_clusters = (stream.random_raw(len(loads)) % k).astype(np.intp)
            partial_sums = _sum_by_key(loads, clusters + k * is_late, is_used)
            partial_sums |= _sum_by_key(loads, random_clusters + 2 * k, is_established)
            counts = np.stack([is_known[is_established].sum(axis=0), is_known.sum(axis=0)])
            is_departed = is_used & ~is_known[:, -DAYS_PER_WEEK:].any(axis=(1, 2))
            return partial_sums, counts, np.sum([is_late, is_departed], axis=1)

        for partial_sums, counts, n_meters in curves.map_batches("Summing clusters", process_batch):
            for key, partial_sum in partial_sums.items():
                sums[key] += partial_sum
            reading_counts += counts
            meter_counts += n_meters
        sums, reading_counts, meter_counts, sizes = map(
            curves.communicator.allreduce_sum,
            (sums, reading_counts, meter_counts, count_labels(labels, k)),
        )
        established_sums, late_sums, random_sums = np.split(sums, 3)
        return ClusterLoads(
            span=span,
            n_training_days=self.n_training_days,
            by=self.clusters.recipe.by,
            labels=labels,
            sizes=sizes,
            sums=established_sums + late_sums,
            is_observed=find_observed_points(reading_counts[1]),
            mean_reading_count=float(reading_counts[1].mean()),
            backtest_sums=established_sums,
            is_backtest_observed=find_observed_points(reading_counts[0]),
            random_sums=random_sums,
            n_late=int(meter_counts[0]),
            n_departed=int(meter_counts[1]),
        )

    def _extract_readings(self, batch: CurveBatch, rows: slice | Array) -> Array:
        """Return the days of `batch`, which holds `rows`, with registers as meters without data."""
        readings = self.span.extract_readings(batch)
        if np.isinf(readings).any():
            self.curves.source.read_batch(rows)  # raises the error with the location
        training = CurveBatch(batch.start, batch.readings[..., : self._screened.schema.n_points])
        readings[list(self._screened.find_exclusions(training, rows))] = np.nan
        return readings

    def _find_established(self, readings: Array) -> Array:
        """Return a mask of the meters with at least a day of readings before the backtest."""
        counts = np.isfinite(readings[:, : self.n_training_days]).sum(axis=(1, 2))
        return counts >= self.span.points_per_day


def _sum_by_key(loads: Array, keys: Array, mask: Array) -> dict[int, Array]:
    return {key: loads[mask & (keys == key)].sum(axis=0) for key in set(keys[mask].tolist())}
