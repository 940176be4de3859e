"""Computation of the report's data, from a sample of each cluster."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from wavemedoids.data.source import resample_to_longest
from wavemedoids.features import Recipe, resolve_recipe
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import (
    QUANTILES,
    AssignmentData,
    ClusterProfile,
    ReportData,
    Scaling,
    Summary,
    scale_curves,
)
from wavemedoids.pipeline.scatter import ScatterSampler
from wavemedoids.pipeline.timeline import View
from wavemedoids.preprocessing.imputation import interpolate_linear
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.labels import count_labels
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array

MAX_PROFILES = 60
MAX_DRAWN_CHANNELS = 24
MAX_CHART_ROWS = 360  # a row for each drawn cluster and channel
SAMPLE_VALUES = 2**22  # per cluster, within these bounds on the number of curves:
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 50, 500


def build_report_data(
    data: AssignmentData,
    curves: DistributedCurves,
    statistics: dict[str, Any],
    summary: Summary,
) -> ReportData:
    """Collect what the report shows of a clustering or an assignment. Collective."""
    table, totals, recipe = summary.cluster_table, statistics["totals"], data.model.recipe
    assert table is not None
    sums = totals.curve_sums.reshape(len(data.sizes), -1, data.schema.n_points)
    medoids = _read_drawn_curves(curves, data.model.medoids) if data.search else None
    farthest = _read_drawn_curves(curves, np.array([curve.row for curve in summary.farthest], int))
    scalings = [Scaling.NONE] * min(len(table.channels), MAX_DRAWN_CHANNELS)
    if recipe.is_scale_invariant:
        drawn = table.channels[:MAX_DRAWN_CHANNELS]
        scalings = [Scaling.MEAN if each.is_additive else Scaling.STANDARD for each in drawn]
    views = table.timeline.get_views()
    energy_recipe = _get_energy_recipe(recipe)
    member_rows = _sample_members(data, curves)
    scatter = ScatterSampler(data, curves, member_rows)
    profiles = [
        _compute_profiles(curves, rows, views, scalings, energy_recipe, scatter)
        for rows in member_rows
    ]
    period_text = ", over the mean week" if recipe.get_options()["period"] == "week" else ""
    first, *others = (
        ReportData(
            summary=summary,
            recipe_description=recipe.description + period_text,
            timeline=table.timeline,
            scaling=scaling,
            is_additive=table.channels[index].is_additive,
            medoid_curves=None if medoids is None else medoids[:, index],
            cluster_sums=sums[:, index],
            profiles=[each[index] for each in profiles if each],
            farthest_curves=farthest[:, index],
            statistics=statistics,
            schema=data.schema,
            cluster_table=table,
            channel=table.channels[index],
        )
        for index, scaling in enumerate(scalings)
    )
    return replace(first, other_channels=others, scatter=scatter.project_sample())


def _read_drawn_curves(curves: DistributedCurves, rows: Array) -> Array:
    return resample_to_longest(curves.source.read_batch(rows))[:, :MAX_DRAWN_CHANNELS]


def _get_energy_recipe(recipe: Recipe) -> Recipe:
    options = recipe.get_options()
    names = ("wavelet", "transform") if options["kind"] else ()
    return resolve_recipe("rhythm", **{name: options[name] for name in names})


def _sample_members(data: AssignmentData, curves: DistributedCurves) -> list[Array]:
    """Return this rank's rows of a sample of each drawn cluster, the same on any ranks."""
    n_clusters, row_values = len(data.sizes), data.schema.curve_size
    sample_size = min(max(SAMPLE_VALUES // row_values, MIN_SAMPLE_SIZE), MAX_SAMPLE_SIZE)
    n_drawn = min(MAX_PROFILES, MAX_CHART_ROWS // min(data.schema.n_channels, MAX_DRAWN_CHANNELS))
    rng = np.random.default_rng(0)
    samples = [  # indices among the members of each cluster
        draw_sorted_indices(size, sample_size, rng) for size in data.sizes[:n_drawn]
    ]
    slices = list(curves.iter_local_slices())
    counts = np.array(
        curves.map_local_slices(lambda rows: count_labels(data.labels[rows], n_clusters)[:n_drawn]),
        np.int64,
    ).reshape(len(slices), len(samples))
    counts_by_rank = curves.communicator.allgather(counts.sum(axis=0))
    offsets = sum(counts_by_rank[: curves.communicator.rank], np.cumsum(counts, axis=0) - counts)

    def find_members(rows: slice) -> list[Array]:
        index, parts = rows.start // ROW_BATCH_SIZE, []
        # NumPy sorts bytes by counting. The label -1 and the undrawn clusters sort last.
        keys = np.minimum(data.labels[rows].view(np.uint32), n_drawn).astype(np.uint8)
        members = np.split(keys.argsort(kind="stable"), np.cumsum(counts[index]))
        for label, sample in enumerate(samples):
            indices = sample - offsets[index, label]
            indices = indices[(indices >= 0) & (indices < counts[index, label])]
            parts.append(curves.start + rows.start + members[label][indices])
        return parts

    parts = [[np.empty(0, np.int64)] * len(samples), *curves.map_local_slices(find_members)]
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _compute_profiles(
    curves: DistributedCurves,
    rows: Array,
    views: list[View],
    scalings: list[Scaling],
    energy_recipe: Recipe,
    scatter: ScatterSampler,
) -> list[ClusterProfile]:
    """Return one cluster's profile for each channel; on ranks other than 0, none. Collective."""
    schema, local_parts = curves.schema, []
    for positions in iter_row_batches(0, len(rows), schema.curve_size):
        batch = curves.source.read_batch(rows[positions])
        scatter.add_members(rows[positions], batch)
        values = resample_to_longest(batch)
        part = []
        for channel, scaling in enumerate(scalings):
            energies, is_constant = energy_recipe.transform(
                values[:, [channel]], curves.context.n_threads
            )
            energies[is_constant] = 0
            scaled = scale_curves(values[:, channel], scaling)
            part.append([energies, *(view.reduce_curves(scaled) for view in views)])
        local_parts.append(part)
    parts = list(chain(*curves.communicator.gather(local_parts)))
    if curves.communicator.rank:
        return []
    if not parts:
        return [ClusterProfile([], np.zeros(1), 0)] * len(scalings)
    profiles = []
    for channel_parts in zip(*parts, strict=True):
        energies, *view_values = map(np.concatenate, zip(*channel_parts, strict=True))
        quantiles = list(map(_compute_quantiles, view_values))
        fractions = energies.sum(axis=0, dtype=np.float64) / (energies.sum(dtype=np.float64) or 1)
        profiles.append(ClusterProfile(quantiles, fractions, len(energies)))
    return profiles


def _compute_quantiles(values: Array) -> Array:
    """Return the `QUANTILES` of each column. One sort is faster than the selections of NumPy."""
    ordered = np.sort(values, axis=0)
    fractions, lower = np.modf(np.multiply(QUANTILES, len(values) - 1))
    lower = lower.astype(np.intp)
    upper = np.minimum(lower + 1, len(values) - 1)
    return interpolate_linear(ordered[lower], ordered[upper], fractions[:, None])
