"""The parts of a result that need the input again, computed on first use."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from wavemedoids.data.views import compute_checksum, create_change_error
from wavemedoids.exceptions import InputError, WavemedoidsError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.pipeline.aggregation import run_second_pass
from wavemedoids.pipeline.classes import KnownClasses
from wavemedoids.pipeline.customers import Customers
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.profiles import build_report_data
from wavemedoids.pipeline.results import AssignmentData, MeterCounts, ReportData, Summary
from wavemedoids.pipeline.summary import build_summary
from wavemedoids.pipeline.transitions import LabelReader, Transitions, compute_transitions
from wavemedoids.utils.types import Array


class Analysis:
    """The result of the first pass, `data`, and cached properties that derive from it.

    All are collective, except `medoid_curves`. Pickling evaluates them and omits the input.
    Under MPI it is not collective, so the copy has only those that were already evaluated.
    """

    def __init__(
        self,
        data: AssignmentData,
        curves: DistributedCurves,
        known_classes: KnownClasses | None,
        customers: Customers | None = None,
        read_previous: LabelReader | None = None,
        cluster_sums: dict[str, Any] | None = None,
    ) -> None:
        self.data, self.communicator = data, curves.communicator
        self.timer, self.n_threads = curves.context.timer, curves.context.n_threads
        self._curves: DistributedCurves | None = curves
        self._known_classes, self._read_previous = known_classes, read_previous
        has_second_pass = data.search is not None or read_previous is not None
        self._checksum = (
            compute_checksum(curves.source.raw_curves.values) if has_second_pass else None
        )
        self._customers = customers
        self._cluster_sums = cluster_sums  # the statistics of CLUSTER_SUMS, from the first pass

    def __getstate__(self) -> dict[str, Any]:
        if self._curves is not None and self.communicator.size == 1:
            for name, attribute in vars(Analysis).items():
                if isinstance(attribute, cached_property):
                    with suppress(InputError):  # If the input has changed, the labels still hold.
                        getattr(self, name)
        return vars(self) | {
            "communicator": Communicator(),
            "_curves": None,
            "_known_classes": None,
            "_read_previous": None,
            "_customers": None,
        }

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The result of each accumulator. An assignment needs `transitions` for a second pass."""
        if self.data.search is None and self.transitions is None:
            return self.data.statistics
        statistics = self.data.statistics | {"transitions": self.transitions}
        if self._cluster_sums is not None:
            return statistics | self._cluster_sums
        with self.timer.measure_stage("sums"):
            return statistics | run_second_pass(self._get_curves(), self.data)

    @cached_property
    def transitions(self) -> Transitions | None:
        """The comparison of an assignment with earlier labels, if there are any."""
        if self._read_previous is None:
            return None
        with self.timer.measure_stage("transitions"):
            return compute_transitions(self.data, self._get_curves(), self._read_previous)

    @cached_property
    def summary(self) -> Summary:
        """The content of summary.json."""
        return build_summary(
            self.data, self._get_curves(), self.statistics, self._known_classes, self._customers
        )

    @cached_property
    def medoid_curves(self) -> Array | None:
        """The medoids' curves, or None for an assignment."""
        return self._get_curves().read_curves(self.data.model.medoids) if self.data.search else None

    @cached_property
    def report_data(self) -> ReportData | None:
        """The content of the report, or None if there is no second pass."""
        if "totals" not in self.statistics:
            return None
        return build_report_data(self.data, self._get_curves(), self.statistics, self.summary)

    @cached_property
    def meter_counts(self) -> MeterCounts | None:
        """The labels of each meter's curves, or None if the curves were not cut from meters."""
        meters = self.data.metadata.meters
        return (
            None if meters is None else _count_meter_labels(meters, self.data, self._get_curves())
        )

    def _get_curves(self) -> DistributedCurves:
        if self._curves is None:
            raise WavemedoidsError(
                "This result was pickled without its input, under MPI or after the input changed. "
                "Call this method, on all ranks, before pickling."
            )
        values = self._curves.source.raw_curves.values
        if self._checksum is not None and self._checksum != compute_checksum(values):
            raise create_change_error()
        return self._curves


def _count_meter_labels(
    meters: Any, data: AssignmentData, curves: DistributedCurves
) -> MeterCounts:
    n_bins = len(data.sizes) + 1  # Bin 0 counts the label -1.
    run_meters, run_counts = [], []  # for each run of consecutive curves of one meter
    for rows in curves.iter_local_slices():
        names = np.asarray(meters[curves.get_global_slice(rows)])
        is_run_start = np.append(True, names[1:] != names[:-1])
        cells = (np.cumsum(is_run_start) - 1) * n_bins + data.labels[rows] + 1
        run_meters += names[is_run_start].tolist()
        n_cells = is_run_start.sum() * n_bins
        run_counts.append(np.bincount(cells, minlength=n_cells).reshape(-1, n_bins))
    runs = curves.communicator.allgather((run_meters, run_counts))
    codes: dict[str, int] = {}
    run_codes = [codes.setdefault(name, len(codes)) for names, _ in runs for name in names]
    counts = np.zeros((len(codes), n_bins), np.int64)
    np.add.at(counts, run_codes, np.concatenate([part for _, parts in runs for part in parts]))
    n_labeled = counts[:, 1:].sum(axis=1)
    fractions = counts[:, 1:] / np.where(n_labeled, n_labeled, np.nan)[:, None]
    return MeterCounts(np.array(list(codes), object), n_labeled, counts[:, 0], fractions)
