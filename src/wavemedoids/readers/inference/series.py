"""Which series of readings are meters, channels or flags, once all rows are read.

A series is a distinct combination of a meter, or a file, and the values of the qualifier columns.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavemedoids.data.curves import TextArray
from wavemedoids.data.units import UNITS, get_conversion_factor, normalize_unit, parse_unit
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.header_words import is_channel_name, is_metadata_name, matches_role
from wavemedoids.readers.inference.channels import (
    MAX_UNNAMED_CHANNELS,
    Terms,
    match_channels,
    record_possible_channels,
)
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.time_patterns import are_calendar_names
from wavemedoids.utils.formatting import format_count, format_name_list, quote_text
from wavemedoids.utils.text_arrays import find_first_duplicate
from wavemedoids.utils.types import Array

VALUE_NAME = "\0"  # the qualifier that holds the name of a series' value column
MIN_SHARED_FRACTION = 0.2  # of a meter's readings, at times that another series also has
MAX_CHANNELS = 8  # that a column of unknown meaning may name
QUALITY_LETTERS = frozenset("AEFMRSV")  # actual, estimated, final, measured, real...


@dataclass(frozen=True, eq=False)
class SeriesTable:
    """The series in order of first appearance, with the span and the number of their readings."""

    meters: TextArray
    is_named_by_file: Array
    qualifiers: dict[str, TextArray]
    units: TextArray  # that the table states
    firsts: Array
    lasts: Array
    counts: Array
    get_step: Callable[[], int | None]  # None if the times are irregular
    default_channel: str | None = None
    channel_column: str | None = None

    @cached_property
    def step(self) -> int | None:
        """The step of all readings, in the unit of `firsts`."""
        return self.get_step()

    def get_values(self, name: str) -> list[str]:
        """Return the distinct values of a qualifier."""
        return [value for value in factorize(self.qualifiers[name])[0].tolist() if value]

    def count_shared_times(self, groups: Array) -> Array:
        """Return how many more readings each group of series has than its span can hold."""
        return np.maximum(0, np.bincount(groups, self.counts) - self.measure_spans(groups))

    def measure_spans(self, groups: Array) -> Array:
        """Return the number of points from each group's first reading to its last."""
        firsts, lasts = np.full(groups.max() + 1, np.inf), np.full(groups.max() + 1, -np.inf)
        is_read = self.counts > 0
        np.minimum.at(firsts, groups[is_read], self.firsts[is_read])
        np.maximum.at(lasts, groups[is_read], self.lasts[is_read])
        return np.maximum(0, np.round((lasts - firsts) / (self.step or 1)) + 1)


@dataclass(frozen=True, eq=False)
class SeriesPlan:
    """The meter and the source channel of each series. A negative row leaves it out."""

    ids: TextArray
    rows: Array  # meter * n_sources + source
    scales: Array  # that convert each series to the common unit
    signs: Array  # of shape (n_channels, n_sources)
    channels: tuple[str, ...]
    unit: str | None


def factorize(*columns: Array) -> tuple[Array, Array]:
    """Return the first column's value for each distinct row, and each row's index among them."""
    combined = columns[0]
    for column in columns[1:]:
        combined = factorize(combined)[1] * len(column) + factorize(column)[1]
    if (combined == combined[:1]).all():
        return columns[0][:1], np.zeros(len(combined), int)
    if combined.dtype.kind == "U" and find_first_duplicate(combined) is None:
        return columns[0], np.arange(len(combined))
    _, firsts, inverse_indices = np.unique(combined, return_index=True, return_inverse=True)
    return columns[0][np.sort(firsts)], np.argsort(np.argsort(firsts))[inverse_indices]


def shares_timestamps(series: SeriesTable, groups: Array, values: Array) -> bool:
    """Return True if, within some group, series with different `values` have the same times."""
    owners, pairs = factorize(groups, values)
    if len(owners) == groups.max() + 1 or series.step is None:
        return len(owners) > groups.max() + 1
    remaining = np.bincount(owners, series.count_shared_times(pairs))
    separated = series.count_shared_times(groups) - remaining
    return bool((separated > MIN_SHARED_FRACTION * np.bincount(groups, series.counts)).any())


def interleaves(series: SeriesTable, groups: Array, values: Array) -> bool:
    """Return True if, within some group, the spans of different `values` overlap."""
    owners, pairs = factorize(groups, values)
    return len(owners) > groups.max() + 1 and bool(
        (np.bincount(owners, series.measure_spans(pairs)) > series.measure_spans(groups)).any()
    )


def is_channel_qualifier(name: str, values: list[str]) -> bool:
    """Return True if the words of a column's name or of its values denote channels."""
    if len(values) > MAX_CHANNELS:
        return matches_role(name, "channel")
    n_named = sum(is_channel_name(v) or matches_role(v, "value") for v in values)
    has_names = any(map(is_channel_name, values)) and 2 * n_named > len(values)
    return has_names or matches_role(name, "channel")


def may_name_meters(name: str, values: list[str]) -> bool:
    """Return False if a column's name or values denote flags, units, dates or channels."""
    if name == VALUE_NAME or not values or is_channel_qualifier(name, values):
        return False
    if matches_role(name, "time") and re.search(r"\d{4}-\d\d-\d\d", values[0]):
        return False
    is_described = all(matches_role(v, "flag") or normalize_unit(v) in UNITS for v in values)
    return not (is_described or is_metadata_name(name) or matches_role(name, "flag"))


def infer_meter_qualifier(series: SeriesTable, channel_column: str | None) -> str | None:
    """Return the qualifier that names the meters of tables with no id column, if any does."""
    values = {name: series.get_values(name) for name in series.qualifiers if name != channel_column}
    candidates = [name for name in values if may_name_meters(name, values[name])]
    codes = [name for name in candidates if re.search(r"\d", values[name][0])]
    channels = [series.qualifiers[channel_column]] if channel_column else []
    files = factorize(series.meters, *channels)[1]

    def count_remaining(name: str) -> float:
        return series.count_shared_times(factorize(files, series.qualifiers[name])[1]).sum()

    def is_shared_word(name: str) -> bool:
        """Return True if several files have readings of one word at the same times."""
        meters = factorize(series.qualifiers[name], *channels)[1]
        return name not in codes and shares_timestamps(series, meters, files)

    separating = [
        name
        for name in candidates
        if shares_timestamps(series, files, series.qualifiers[name])
        and not (len(values[name]) <= MAX_UNNAMED_CHANNELS and is_shared_word(name))
    ]
    if codes:  # Beside a column of codes, a few words are channels.
        separating = [n for n in separating if n in codes or len(values[n]) > MAX_CHANNELS]
    if separating:
        return min(separating, key=count_remaining)
    for name in dict.fromkeys(codes + candidates):
        is_flag = is_shared_word(name) or QUALITY_LETTERS.issuperset(values[name])
        is_flag |= are_calendar_names(values[name])
        if not is_flag and not interleaves(series, files, series.qualifiers[name]):
            return name
    return None


def find_channel_qualifier(series: SeriesTable, meters: Array, excluded: str | None) -> str | None:
    """Return a qualifier whose values are channels: they share the times of a meter."""
    for name, column in series.qualifiers.items():
        values = series.get_values(name)
        if name == excluded or len(values) < 2:
            continue
        has_directions = all(
            any(matches_role(v, role) for v in values[:MAX_CHANNELS])
            for role in ("import", "export")
        )
        is_regular = series.step is not None or is_channel_qualifier(name, values)
        if (has_directions and len(values) <= MAX_CHANNELS) or (
            is_regular and shares_timestamps(series, factorize(meters)[1], column)
        ):
            return name
    return None


def plan_series(series: SeriesTable, options: ReadOptions, log: DecisionLog) -> SeriesPlan:
    """Assign each series to a meter and a channel, and record what is left out."""
    channel_column, channels = _match_requested_channels(series, options)
    names, meter_column = series.meters, None
    if series.is_named_by_file.any():
        if meter_column := infer_meter_qualifier(series, channel_column):
            column = series.qualifiers[meter_column]
            names = np.where(series.is_named_by_file & (column != ""), column, names)
        text = (
            f"The meter is {quote_text(meter_column)}" if meter_column else "Each file is one meter"
        )
        log.record(text, Option("meter_column"))
        if meter_column and not channel_column:
            record_possible_channels(series.get_values(meter_column), "The values", log)
    if not channels:
        channel_column = channel_column or find_channel_qualifier(series, names, meter_column)
        channels = _select_default_channel(series, channel_column, log)
    sources = list(dict.fromkeys(name for terms in channels.values() for name in terms))
    source_indices = np.zeros(len(names), int)
    if channels and channel_column:
        distinct, indices = factorize(series.qualifiers[channel_column])
        positions = [sources.index(value) if value in sources else -1 for value in distinct]
        source_indices = np.array(positions)[indices]
        _record_channels(series, channel_column, channels, names, source_indices >= 0, log)
    for name in series.qualifiers:
        if name not in (VALUE_NAME, meter_column, channel_column):
            text = f"Left out {quote_text(name)} ({format_name_list(series.get_values(name))})"
            log.record(text, Option("channel_column"))

    is_selected = source_indices >= 0
    ids, meter_indices = factorize(names[is_selected])
    rows = np.full(len(names), -1)
    rows[is_selected] = meter_indices * max(1, len(sources)) + source_indices[is_selected]
    signs = np.array(
        [[terms.get(name, 0) for name in sources] for terms in channels.values()] or [[1]]
    )
    units = infer_series_units(series, meter_column)
    scales, unit = _compute_unit_scales(
        units, signs[:, source_indices] * is_selected != 0, options, log
    )
    return SeriesPlan(ids, rows, scales, signs, tuple(channels), unit)


def infer_series_units(series: SeriesTable, meter_column: str | None) -> TextArray:
    """Return each series' unit: from a column of units, its channel's name, or its table."""
    units = series.units
    for name, column in series.qualifiers.items():
        if name != meter_column and not matches_role(name, "meter"):
            distinct, indices = factorize(column)
            # A column of single letters holds flags, in which W is not the watt.
            is_unit_column = (
                matches_role(name, "attribute")
                or name == VALUE_NAME
                or (len(distinct) <= MAX_CHANNELS and max(map(len, distinct)) > 1)
            )
            if is_unit_column:
                parsed = np.array([parse_unit(value) or "" for value in distinct.tolist()])[indices]
                units = np.where(parsed == "", units, parsed)
    return units


def _match_requested_channels(
    series: SeriesTable, options: ReadOptions
) -> tuple[str | None, dict[str, Terms]]:
    """Return the qualifier that the options name or that `channel` matches, and the channels."""
    requested = options.format.channel
    if not requested:
        return series.channel_column, {}
    names = [series.channel_column] if series.channel_column else list(series.qualifiers)
    values = {name: series.get_values(name) for name in names}
    for name in sorted(names, key=lambda n: (requested not in values[n], len(values[n]) < 2)):
        if channels := match_channels(str(requested), values[name]):
            return name, channels
    if "channel" in options.stored_keywords:
        return series.channel_column, {}
    choices = "; ".join(
        f"{_format_qualifier(n)} has {format_name_list(values[n])}" for n in names if values[n]
    )
    raise OptionError(
        t"{Option('channel', requested)} matches no channel: {choices or 'there are none'}."
    )


def _select_default_channel(
    series: SeriesTable, column: str | None, log: DecisionLog
) -> dict[str, Terms]:
    if series.default_channel and column and series.default_channel in series.get_values(column):
        return {series.default_channel: {series.default_channel: 1}}
    values = series.get_values(column) if column else []
    if len(values) > 1:
        log.ask(
            t"a meter has several channels: {_format_qualifier(column)} has "
            t"{format_name_list(values)}. Choose with {Option('channel')}: a name or a word of "
            t"it, a+b, a-b, or a,b to keep both. If they are meters, pass {Option('meter_column')}."
        )
    return {value: {value: 1} for value in values[:1]}


def _record_channels(
    series: SeriesTable,
    column: str,
    channels: dict[str, Terms],
    names: TextArray,
    is_selected: Array,
    log: DecisionLog,
) -> None:
    for label, terms in channels.items():
        text = " ".join(
            f"{'+' if sign > 0 else '-'} {quote_text(name)}" for name, sign in terms.items() if sign
        )
        log.record(
            f"The channel {quote_text(label)} is {text.removeprefix('+ ')}",
            Option("channel"),
            is_notice=len(terms) > 1,
        )
    if unselected := factorize(series.qualifiers[column][~is_selected])[0].tolist():
        log.record(f"Left out the channels {format_name_list(unselected)}", Option("channel"))
    if missing := np.setdiff1d(names, names[is_selected]).tolist():
        text = f"Left out {format_count(len(missing), 'meter')} without that channel"
        log.record(f"{text}: {format_name_list(missing)}", Option("channel"), is_notice=True)


def _compute_unit_scales(
    units: TextArray, masks: Array, options: ReadOptions, log: DecisionLog
) -> tuple[Array, str | None]:
    """Return each series' factor to the unit of its channel, and the unit if all have the same."""
    scales, targets = np.ones(len(units)), set()
    for mask in masks:
        distinct = [unit for unit in factorize(units[mask])[0].tolist() if unit]
        target, factors = resolve_unit_factors(distinct, options, log)
        targets.add(target)
        for unit, factor in factors.items():
            scales[mask & (units == unit)] = factor
    return scales, targets.pop() if len(targets) == 1 else None


def resolve_unit_factors(
    units: list[str], options: ReadOptions, log: DecisionLog
) -> tuple[str | None, dict[str, float]]:
    """Return the unit to which `units` are converted, and the factor of each."""
    stated, factors = options.preprocessing.unit, {}
    target = stated if stated in units else next(iter(units), None)
    if target is None:
        return None, {}
    log.record(f"The unit is {target}", Option("unit"))
    for unit in (unit for unit in units if unit != target):
        try:
            factors[unit] = get_conversion_factor(unit, target)
            log.record(f"Converted {unit} to {target}", is_notice=True)
        except InputError:
            if not stated or "unit" in options.stored_keywords:
                raise
    return target, factors


def _format_qualifier(name: str | None) -> str:
    return "the header" if name in (VALUE_NAME, None) else f"column {quote_text(name)}"
