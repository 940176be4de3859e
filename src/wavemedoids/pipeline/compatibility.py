"""Checks and conversions that make new curves comparable with those of a fit."""

from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from wavemedoids.data import CurveSchema, CurveSource
from wavemedoids.data.curves import add_decision
from wavemedoids.data.units import get_conversion_factor
from wavemedoids.data.views import RowView
from wavemedoids.exceptions import InputError, Option
from wavemedoids.features import Recipe
from wavemedoids.pipeline.extraction import extract_batch_features
from wavemedoids.pipeline.model import ModelData
from wavemedoids.preprocessing.normalization import describe_lengths, measure_lengths
from wavemedoids.readers.decisions import log_notices
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.formatting import format_name_list
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

MAX_NORM_RATIO = 100
MIN_COMPARED_CURVES, MAX_COMPARED_CURVES = 20, 201


def convert_source(
    source: CurveSource, recipe: Recipe, unit: str | None, channels: tuple[str, ...] | None
) -> CurveSource:
    """Return `source` in the `unit` and the order of `channels` on which `recipe` was fitted."""
    schema, layout = source.schema, recipe.layout
    if schema.n_channels != layout.n_channels:
        raise InputError(
            t"The model needs curves with n_channels={layout.n_channels}, but the input's have "
            t"{schema.n_channels}. If a 3-D array has its channels last, pass "
            t"{Option('channel_axis', -1)}."
        )
    if schema.has_unequal_lengths and not layout.has_lengths:
        raise InputError(
            t"{describe_lengths(source.raw_curves)} The model was fitted on equal lengths; pass "
            t"{Option('resample')} with that length."
        )
    if layout.has_lengths and not (schema.has_unequal_lengths or schema.grid):
        # As in the fit, NaN at the end of a row is padding, however few rows have it.
        lengths = measure_lengths(source.raw_curves)
        if lengths.min() < schema.n_points:
            source = source.replace_curves(replace(source.raw_curves, lengths=lengths))
    if channels and schema.channels and channels != schema.channels:
        source = _reorder_channels(source, channels)
    factor = compute_unit_factor(schema, recipe, unit)
    return source if factor is None else _convert_unit(source, unit, factor)


def check_single_channel(schema: CurveSchema, job: str) -> None:
    """Reject curves with several channels, and say how to select one for `job`."""
    if schema.n_channels == 1:
        return
    cause = f"{job} needs curves of one channel, but the input's have {schema.n_channels:,}"
    if not schema.channels:
        raise InputError(f"{cause}, without names. Pass one of them, such as array[:, 0].")
    first, second, *_ = schema.channels
    raise InputError(
        t"{cause}: {format_name_list(schema.channels)}. Read one with {Option('channel', first)}, "
        t"or a sum or difference, as with {Option('channel', f'{first}-{second}')}."
    )


def compute_unit_factor(schema: CurveSchema, recipe: Recipe, unit: str | None) -> float | None:
    """Return the factor from the unit of `schema` to `unit`, or None if none applies."""
    if unit and schema.unit and unit != schema.unit:
        step = schema.grid.step if schema.grid else None
        with suppress(InputError) if recipe.is_scale_invariant else nullcontext():
            return get_conversion_factor(schema.unit, unit, step)
    return None


def compute_typical_norm(centers: Array, sizes: Array, recipe: Recipe) -> float | None:
    """Return the median, by cluster size, of the medoids' feature norms that are not zero."""
    norms = _compute_norms(centers, recipe)
    if recipe.is_scale_invariant or not (is_valid := (norms > 0) & np.isfinite(norms)).any():
        return None
    return float(np.quantile(norms[is_valid], 0.5, weights=sizes[is_valid], method="inverted_cdf"))


def check_magnitude(source: CurveSource, model: ModelData) -> None:
    """Reject curves in an unknown unit whose norms differ from the model's by MAX_NORM_RATIO."""
    schema, recipe = source.schema, model.recipe
    is_unit_known = (schema.unit and model.unit) or source.options.get("unit")
    if is_unit_known or recipe.is_scale_invariant or schema.n_curves < MIN_COMPARED_CURVES:
        return
    rows = np.linspace(0, schema.n_curves - 1, min(schema.n_curves, MAX_COMPARED_CURVES), dtype=int)
    parts = []
    for positions in iter_row_batches(0, len(rows), schema.curve_size):
        with suppress(InputError):  # The pass over all curves reports it, with the right row.
            batch = extract_batch_features(source.read_batch(rows[positions]), recipe, 1)
            parts.append(
                _compute_norms(batch.features[batch.valid_mask & ~batch.is_constant], recipe)
            )
    norms = np.concatenate([[], *parts])
    medoid_norms = _compute_norms(model.centers, recipe)
    if len(norms) == 0 or len(medoid_norms := medoid_norms[medoid_norms > 0]) == 0:
        return
    # Without the clusters' sizes, as in format 1, a large medoid may be an outlier.
    lower = model.typical_norm or medoid_norms.min()
    upper = model.typical_norm or np.median(medoid_norms)
    if not lower / MAX_NORM_RATIO <= (norm := np.median(norms)) <= upper * MAX_NORM_RATIO:
        remedy = (
            f", which is converted to {model.unit}" if model.unit else ", to assign it unscaled"
        )
        raise InputError(
            t"The input's median feature norm is {norm:.3g}, and that of the model's medoids "
            t"{upper:.3g}: their units seem to differ, as Wh and kWh do. Rescale the input, or "
            t"pass {Option('unit')} with its unit{remedy}."
        )


def _compute_norms(features: Array, recipe: Recipe) -> Array:
    features = features[:, int(recipe.layout.has_lengths) :].astype(np.float64)
    kind = recipe.get_options()["kind"]
    with np.errstate(over="ignore"):  # Each norm is proportional to the size of its curve.
        energies = (
            np.exp(features) if kind == "log" else features if kind == "energy" else features**2
        )
        return np.sqrt(energies.sum(axis=1))


def _reorder_channels(source: CurveSource, channels: tuple[str, ...]) -> CurveSource:
    curves, names = source.raw_curves, source.schema.channel_names
    if set(channels).isdisjoint(names):
        return source
    if sorted(channels) != sorted(names):
        raise InputError(
            f"The model needs the channels {format_name_list(channels)}, but the input has "
            f"{format_name_list(names)}."
        )
    order = [names.index(name) for name in channels]
    values = RowView(curves.values, curves.values.shape[1:], lambda batch, _: batch[:, order])
    bits = None if curves.imputed_bits is None else curves.imputed_bits[:, order]
    return source.replace_curves(
        replace(curves, values=values, channels=channels, imputed_bits=bits)
    )


def _convert_unit(source: CurveSource, unit: str | None, factor: float) -> CurveSource:
    curves, dtype = source.raw_curves, source.schema.dtype
    values = RowView(
        curves.values,
        curves.values.shape[1:],
        lambda batch, _: convert_to_float(batch, dtype) * factor,
    )
    text = f"The input is converted from {curves.unit} to {unit}, the unit of the model."
    curves = add_decision(curves, text, Option("unit"), is_notice=True)
    log_notices(curves.decisions[-1:])
    return source.replace_curves(replace(curves, values=values, unit=unit, quantity=None))
