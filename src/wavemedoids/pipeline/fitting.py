"""The search for medoids: on the features of all curves, or of a sample if there are many."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wavemedoids.distances import Metric
from wavemedoids.evaluation import KSelectionResult
from wavemedoids.evaluation.k_selection import select_k
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.features import Recipe
from wavemedoids.medoids import KMedoidsResult, fit_kmedoids
from wavemedoids.medoids.streaming import StreamingSearch, get_sample_stride
from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.pipeline.accumulators.exclusions import check_exclusions
from wavemedoids.pipeline.aggregation import run_first_pass
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch
from wavemedoids.pipeline.labeling import CurveLabeler
from wavemedoids.pipeline.options import ClusteringOptions
from wavemedoids.pipeline.relabeling import LabelingPasses
from wavemedoids.pipeline.results import SearchResult
from wavemedoids.pipeline.sampling import (
    FeatureSample,
    allocate_features,
    draw_feature_sample,
    read_features,
    remove_excluded_rows,
)
from wavemedoids.utils.labels import count_labels
from wavemedoids.utils.types import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class CurveFit:
    """Clusters numbered by descending size, with the `labels` and `distances` of local curves.

    `medoids` are rows of the input, and `centers` their features. `statistics` has the result of
    each first-pass accumulator.
    """

    medoids: Array
    centers: Array
    sizes: Array
    labels: Array
    distances: Array
    distortion: float
    statistics: dict[str, Any]
    search: SearchResult


@dataclass(frozen=True)
class CurveFitter:
    """A fitted recipe and the other inputs of the search. All methods are collective."""

    curves: DistributedCurves
    recipe: Recipe
    metric: Metric
    options: ClusteringOptions
    seed: int

    def fit_medoids(self) -> CurveFit:
        """Find the medoids, and label every curve."""
        curves, options = self.curves, self.options
        with curves.context.timer.measure_stage("features"):
            n_features = allocate_features(curves, self.recipe, 0).shape[1]
            stride = get_sample_stride(
                curves.n_rows, n_features, options.k_values[-1], self.metric, options.search
            )
            sample = draw_feature_sample(curves, self.recipe, stride, self.seed)
        return self._fit_all_curves() if sample is None else self._fit_sample(sample)

    def _fit_all_curves(self) -> CurveFit:
        curves, context = self.curves, self.curves.context
        with context.timer.measure_stage("features"):
            features, valid_mask, statistics = self._collect_features()
        valid_rows = RowPartition(curves.communicator.allgather(len(features)), curves.communicator)
        _check_curve_count(self.options.k_values[0], valid_rows.n_rows, curves.n_rows, statistics)
        check_exclusions(statistics["exclusions"], curves)
        n_clusters, k_selection = self._select_k(features)
        with context.timer.measure_stage("search"):
            search_options = self.options.search
            fit = fit_kmedoids(
                features, n_clusters, self.metric, search_options, self.seed, context
            )
        del features
        assert fit.centers is not None
        with context.timer.measure_stage("labels"):
            sizes = curves.communicator.allreduce_sum(count_labels(fit.labels, n_clusters))
            order = np.argsort(-sizes, kind="stable")
            labels, distances = _restore_excluded_rows(fit, np.argsort(order), valid_mask, curves)
        return CurveFit(
            medoids=_find_input_rows(fit.medoids[order], valid_rows, valid_mask, curves),
            centers=fit.centers[order],
            sizes=sizes[order],
            labels=labels,
            distances=distances,
            distortion=float(fit.distortion),
            statistics=statistics,
            search=SearchResult(self.seed, fit.method, bool(fit.converged), k_selection),
        )

    def _fit_sample(self, sample: FeatureSample) -> CurveFit:
        """Label all curves by the sample's medoids, and again if that pass finds better ones."""
        curves, recipe, options = self.curves, self.recipe, self.options.search
        measure_stage = curves.context.timer.measure_stage
        n_clusters, k_selection = self._select_k(sample.features)
        with measure_stage("search"):
            arguments = n_clusters, self.metric, options, self.seed, curves.context
            search = StreamingSearch(sample.features, sample.rows, *arguments)
            selector = search.create_selector() if options.refine else None
        with measure_stage("labels"):
            labeler = CurveLabeler(curves, self.metric, search.centers.dtype)
            labeler.begin_pass(search.centers, search.medoids)
            passes = LabelingPasses(curves, recipe, labeler)
            statistics = passes.label_curves(selector)
        check_exclusions(statistics["exclusions"], curves)
        with measure_stage("search"):
            read_rows = partial(read_features, curves, recipe)
            is_improved = selector is not None and search.improve_medoids(
                selector, labeler.count_members(), read_rows
            )
        with measure_stage("labels"):
            if is_improved:
                labeler.begin_pass(search.centers, search.medoids)
                passes.relabel_curves()
            del passes  # Free the stored features.
            labeler.label_medoids(search.medoids)
            order = np.argsort(-labeler.count_members(), kind="stable")
            labeler.renumber_clusters(np.argsort(order))
            distortion = labeler.compute_distortion()
        k_selection = k_selection and _extrapolate_scores(k_selection, sample.stride)
        return CurveFit(
            medoids=search.medoids[order],
            centers=search.centers[order],
            sizes=labeler.count_members(),
            labels=labeler.labels,
            distances=labeler.distances,
            distortion=distortion,
            statistics=statistics,
            search=SearchResult(self.seed, "subsample", search.converged, k_selection),
        )

    def _collect_features(self) -> tuple[Array, Array, dict[str, Any]]:
        """Return the features of the valid local curves, their mask and the statistics."""
        curves, n_rows = self.curves, len(self.curves.local_range)
        features = allocate_features(curves, self.recipe, n_rows)
        valid_mask = curves.context.store.allocate_array((n_rows,), bool)

        def store_batch(rows: slice, batch: FeatureBatch) -> None:
            features[rows], valid_mask[rows] = batch.features, batch.valid_mask

        statistics = run_first_pass(curves, self.recipe, "Extracting features", store_batch)
        return remove_excluded_rows(features, valid_mask), valid_mask, statistics

    def _select_k(self, features: Array) -> tuple[int, KSelectionResult | None]:
        k_values, context = self.options.k_values, self.curves.context
        if len(k_values) == 1:
            return k_values[0], None
        with context.timer.measure_stage("k_selection"):
            k_selection = select_k(features, k_values, self.metric, self.seed, context)
        return k_selection.k, k_selection


def _extrapolate_scores(k_selection: KSelectionResult, stride: int) -> KSelectionResult:
    """Scale the distortions and the cluster sizes of a sample to estimates for all curves."""
    table = [
        replace(score, distortion=score.distortion * stride, smallest=score.smallest * stride)
        for score in k_selection.table
    ]
    return replace(k_selection, table=type(k_selection.table)(table))


def _check_curve_count(k: int, n_valid: int, n_curves: int, statistics: dict[str, Any]) -> None:
    if k <= n_valid:
        return
    message = t"{Option('n_clusters', k)} must be <= the number of valid curves ({n_valid:,})."
    if n_valid < n_curves:
        n_with_gaps = statistics["exclusions"].n_with_gaps
        n_suspect = statistics["exclusions"].n_suspect
        n_constant = n_curves - n_valid - n_with_gaps - n_suspect
        message += (
            t" Of the input's {n_curves:,} curves, {n_constant:,} are "
            t"constant and {n_with_gaps:,} have gaps that cannot be imputed."
        )
        if n_suspect:
            message += t" The quality rules exclude {n_suspect:,}."
    raise OptionError(message)


def _find_input_rows(
    indices: Array, valid_rows: RowPartition, valid_mask: Array, curves: DistributedCurves
) -> Array:
    """Convert global `indices` among the valid curves to rows of the input. Collective."""
    is_local = valid_rows.is_local(indices)
    local_indices = indices[is_local] - valid_rows.start
    if len(valid_rows.local_range) < len(valid_mask):
        local_indices = np.flatnonzero(valid_mask)[local_indices]
    rows = np.zeros(len(indices), np.int64)
    rows[is_local] = curves.start + local_indices
    return curves.communicator.allreduce_sum(rows)


def _restore_excluded_rows(
    fit: KMedoidsResult, label_map: Array, valid_mask: Array, curves: DistributedCurves
) -> tuple[Array, Array]:
    """Return the renumbered labels and the distances, with -1 and NaN for excluded curves."""
    labels = curves.context.store.allocate_array(valid_mask.shape, np.int32, -1)
    distances = curves.context.store.allocate_array(valid_mask.shape, fit.distances.dtype, np.nan)
    fitted = slice(0, 0)
    for rows in curves.iter_local_slices():
        mask = valid_mask[rows]
        fitted = slice(fitted.stop, fitted.stop + int(np.count_nonzero(mask)))
        labels[rows][mask] = label_map[fit.labels[fitted]]
        distances[rows][mask] = fit.distances[fitted]
    return labels, distances
