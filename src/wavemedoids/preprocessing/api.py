"""The sequence of preprocessing stages. Imputation follows later, whenever a batch is read."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

from wavemedoids.data import Curves
from wavemedoids.data.curves import restore_gaps
from wavemedoids.parallel.storage import ArrayStore
from wavemedoids.preprocessing.base import PreprocessingState
from wavemedoids.preprocessing.calendar import restore_skipped_days, select_days
from wavemedoids.preprocessing.cumulative import difference_registers
from wavemedoids.preprocessing.options import GAP_OPTIONS, PreprocessingOptions
from wavemedoids.preprocessing.resampling import downsample_curves, resample_curves
from wavemedoids.preprocessing.segmentation import crop_to_window, segment_curves


def select_pending_options(curves: Curves, options: PreprocessingOptions) -> PreprocessingOptions:
    """Return `options` without those that `curves` already reflect, as a converted file does."""
    applied = curves.read_options
    is_differenced = applied.get("registers") == "diff"
    is_resampled = applied.get("resample") == options.resample == curves.values.shape[-1]
    # Under an equal step, this stage still fills in the meters with a coarser one.
    is_aggregated = curves.grid and applied and options.step_duration == curves.grid.step
    return replace(
        options,
        step=None if is_aggregated else options.step,
        registers=None if is_differenced else options.registers,
        per=None if options.per == curves.per else options.per,
        resample=None if is_resampled or options.periods is not None else options.resample,
        periods=None,
        days=None if options.days == applied.get("days") else options.days,
        months=None if options.months == applied.get("months") else options.months,
    )


def requires_preprocessing(curves: Curves, options: PreprocessingOptions) -> bool:
    """Return True if `options` change the values of `curves`."""
    pending = select_pending_options(curves, options)
    stages = (
        pending.start,
        pending.end,
        pending.step,
        pending.per,
        pending.resample,
        pending.calendar,
    )
    return any(stages) or pending.registers == "diff"


def preprocess_curves(curves: Curves, options: PreprocessingOptions, store: ArrayStore) -> Curves:
    """Apply the stages that `options` request, with their results in `store`."""
    applied = curves.read_options
    options = select_pending_options(curves, options)
    has_new_gap_rules = any(applied.get(name) != getattr(options, name) for name in GAP_OPTIONS)
    # Days and weeks were imputed from the rest of their meter, which cannot be repeated.
    if not curves.per and (has_new_gap_rules or requires_preprocessing(curves, options)):
        curves = restore_gaps(curves)
    state = PreprocessingState(curves, options, store, Counter(curves.faults))
    calendar, grid = options.calendar, curves.grid
    if grid and grid.calendar and not curves.per and requires_preprocessing(curves, options):
        calendar = grid.calendar.intersect(calendar) if calendar else grid.calendar
        restore_skipped_days(state)
    if options.start or options.end:
        crop_to_window(state)
    if step := options.step_duration:
        downsample_curves(state, step)
    if options.registers == "diff":
        difference_registers(state)
    if options.per:
        segment_curves(state)
    if calendar:
        select_days(state, calendar)
    if n_points := options.resample:
        n_channels = math.prod(state.channel_shape)
        resample = partial(resample_curves, n_points=n_points, n_channels=n_channels)
        state.transform_curves(resample, n_points, None, "resampled")
    lengths = None if options.resample else curves.lengths
    if lengths is not None:
        lengths = (lengths - (options.registers == "diff")).clip(1)
    faults = {name: int(count) for name, count in state.counts.items() if count}
    return replace(state.curves, faults=faults, lengths=lengths)
