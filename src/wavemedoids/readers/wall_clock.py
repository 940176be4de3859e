"""From the keys of times to the wall-clock starts of their intervals, on a regular grid."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa

from wavemedoids.exceptions import Option
from wavemedoids.readers import time_zones as zones
from wavemedoids.readers.arrow_arrays import from_strings, to_numpy
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.inference.interval_ends import (
    has_end_span,
    resolve_convention,
    round_inclusive_ends,
)
from wavemedoids.readers.inference.time_step import infer_time_grid
from wavemedoids.readers.numbered_times import add_periods, parse_index, parse_index_numbers
from wavemedoids.readers.options import AS_WRITTEN
from wavemedoids.readers.reading_encoder import TimeFormat
from wavemedoids.readers.table import Location
from wavemedoids.readers.timestamps import (
    DATE_TIME_SEPARATOR,
    DAY,
    HOUR,
    INVALID_TIME,
    MAX_TIME,
    MIN_TIME,
    NO_OFFSET,
    NO_TIME,
    AmbiguousDateError,
    ParsedTimes,
    parse_issda_codes,
    parse_timestamps,
    sort_distinct,
    to_datetime,
)
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

type KeyLocator = Callable[[Callable[[str], bool]], tuple[Location, str]]

MIN_CLOCK_CHANGE_INTERVAL = 7 * DAY
MAX_CLOCK_CHANGE = HOUR


@dataclass(frozen=True, eq=False)
class Timeline:
    """The grid of an input, and the point of each of its distinct times."""

    start: int
    step: int
    points: Array
    clock_offsets: Array  # from UTC, or NO_OFFSET, to tell the passes of a repeated hour apart
    convention: str


class TimeKeys:
    """The distinct times of an input, as they are written."""

    def __init__(
        self, keys: dict[TimeFormat, pa.Array], context: ReadContext, locate: KeyLocator
    ) -> None:
        self._keys, self._locate = keys, locate
        self._options, self._log = context.options, context.log
        self.has_dates = all(time_format.encoding != "index" for time_format in keys)
        self._parts = {time_format: self._parse_keys(time_format) for time_format in keys}
        for time_format, times in self._parts.items() if self.has_dates else ():
            self._parts[time_format] = round_inclusive_ends(times, time_format.convention)
        stops = np.cumsum([len(each) for each in keys.values()]).tolist()
        self._ranges = dict(zip(keys, starmap(slice, pairwise([0, *stops])), strict=True))
        self.written = np.concatenate([part.written for part in self._parts.values()])
        is_far = (self.written > NO_TIME) & ((self.written < MIN_TIME) | (self.written > MAX_TIME))
        self.written[is_far] = NO_TIME
        self.offsets = np.concatenate([part.offsets for part in self._parts.values()])
        self.local_zone: str | None = None  # of the times with no offset

    def get_index_numbers(self) -> Array:
        """Return the numbers of an index as they are written."""
        return np.concatenate([parse_index_numbers(keys) for keys in self._keys.values()])

    def check_valid(self, counts: Array) -> None:
        """Reject a reading whose time is not valid."""
        for time_format, indices in self._ranges.items():
            is_invalid = (self.written[indices] == INVALID_TIME) & (counts[indices] > 0)
            if is_invalid.any():
                texts = {str(self._keys[time_format][i]) for i in np.flatnonzero(is_invalid)}
                location, key = self._locate(texts.__contains__)
                if key.startswith(DATE_TIME_SEPARATOR):
                    raise location.create_error("the date is empty. Each row needs its own.")
                text = (key or min(texts)).replace(DATE_TIME_SEPARATOR, " ").strip()
                hint = t"; see {Option('date_order')}" if re.match(r"\d\d?[-/.]\d", text) else ""
                raise location.create_error(t"{quote_text(text)} is not a valid time{hint}.")

    def resolve_zones(self, is_used: Array) -> None:
        """Settle the zone of the times with no offset, and ask if a conversion lacks it."""
        target, stated = self._options.preprocessing.timezone, self._options.format.input_timezone
        is_stored = "input_timezone" in self._options.stored_keywords
        for time_format, indices in self._ranges.items():
            written, offsets = self.written[indices], self.offsets[indices]
            is_naive = is_used[indices] & (offsets == NO_OFFSET)
            if not self.has_dates or not is_naive.any():
                continue
            zone, names = time_format.header_zone, self._parts[time_format].abbreviations
            year = to_datetime(written[is_naive].max()).year
            if names and target and zones.uses_abbreviations(zones.get_zone(target), names, year):
                zone = target
            if stated and not (is_stored and zone):
                zone = target if stated == AS_WRITTEN else stated
            elif zone:
                self._log.record(
                    f"Timestamps are in the time zone {zone}", Option("input_timezone")
                )
            elif target:
                self._log.ask(
                    t"the timestamps have no offset, so they may be UTC or local time. Pass "
                    t"{Option('input_timezone', 'UTC')} to convert them to {target}, or "
                    t"{Option('input_timezone', target)} if they are local already."
                )
            if zone and zone.startswith(zones.FIXED_ZONES):
                offsets[is_naive] = zones.get_offsets_at_local_times(
                    written[is_naive], zones.get_zone(zone)
                )
            else:
                self.local_zone = zone or self.local_zone
        is_known = is_used & (self.offsets != NO_OFFSET)
        if (
            not target
            and stated != AS_WRITTEN
            and has_mixed_offsets(self.written[is_known], self.offsets[is_known])
        ):
            self._log.ask(
                t"the timestamps mix offsets from UTC, so equal instants have different times. "
                t"Pass {Option('timezone')} to convert all to one zone, or "
                t"{Option('input_timezone', AS_WRITTEN)} to keep the times as written."
            )
        elif is_known.any() and not target:
            zone_text = "local time" if self.offsets[is_known].any() else "UTC"
            self._log.record(f"Times stay as written, in {zone_text}", Option("timezone"))

    def find_clock_zone(self, is_used: Array) -> str | None:
        """Return a zone whose wall clock the converted times follow, or None if it is unknown."""
        stored_zones = (time_format.stored_zone for time_format in self._keys)
        stated_zones = (self._options.preprocessing.timezone, self.local_zone, *stored_zones)
        if zone := next(filter(None, stated_zones), None):
            return zone
        is_known = is_used & (self.offsets != NO_OFFSET)
        offsets = self.offsets[is_known]
        return zones.find_zone(self.written[is_known] - offsets, offsets) if len(offsets) else None

    def convert_times(self, is_used: Array, shifts: Array | int = 0) -> tuple[Array, Array]:
        """Return the wall-clock time, and its offset if known, `shifts` before each used time."""
        target = self._options.preprocessing.timezone
        times, offsets = self.written - shifts * is_used, self.offsets.copy()
        is_known = is_used & (offsets != NO_OFFSET)
        instants = times[is_known] - offsets[is_known]
        if target:
            offsets[is_known] = zones.get_offsets_at_instants(instants, zones.get_zone(target))
        elif np.any(shifts) and len(instants) and not self._options.format.input_timezone:
            offsets[is_known] = _find_written_offsets(
                instants, self.written[is_known], offsets[is_known]
            )
        times[is_known] = instants + offsets[is_known]
        if target and self.local_zone not in (None, target):
            local = times[is_used & ~is_known]
            local -= zones.get_offsets_at_local_times(local, zones.get_zone(self.local_zone))
            times[is_used & ~is_known] = local + zones.get_offsets_at_instants(
                local, zones.get_zone(target)
            )
        return np.where(is_used, times, NO_TIME), offsets

    def build_timeline(self, counts: Array, is_used: Array) -> Timeline:
        """Infer the grid, and move the times that end their interval to its start."""
        times, offsets = self.convert_times(is_used)
        start, step, points = infer_time_grid(times, counts)
        if not self.has_dates:
            return Timeline(start, step, points, offsets, "start")
        # A blank first or last reading still belongs to the span.
        last = start + points.max() * step
        is_blank = (
            (counts == 0)
            & (times > start - DAY)
            & (times < last + DAY)
            & ((times - start) % step == 0)
        )
        wall = np.where(points >= 0, start + points * step, times)
        spans = (each[(points >= 0) | is_blank] for each in (wall, wall + self.written - times))
        is_end_span = any(has_end_span(each, step) for each in spans)
        shifts, conventions = np.zeros(len(times), np.int64), set()
        for time_format, part in self._parts.items():
            evidence = part.convention or time_format.convention
            convention = resolve_convention(
                evidence, part.has_2400, is_end_span, self._options, self._log
            )
            shifts[self._ranges[time_format]] = step * (convention == "end")
            conventions.add(convention)
        if "end" in conventions:
            times, offsets = self.convert_times(is_used, shifts)
            start, step, points = infer_time_grid(times, counts)
        return Timeline(start, step, points, offsets, min(conventions))

    def _parse_keys(self, time_format: TimeFormat) -> ParsedTimes:
        keys = self._keys[time_format]
        match time_format.encoding:
            case "typed" if time_format.stored_zone:
                instants = to_numpy(keys).clip(MIN_TIME, MAX_TIME)
                offsets = zones.get_offsets_at_instants(
                    instants, zones.get_zone(time_format.stored_zone)
                )
                return ParsedTimes(instants + offsets, offsets)
            case "typed":
                return ParsedTimes.from_naive(to_numpy(keys).clip(MIN_TIME - 1))
            case "issda":
                return ParsedTimes.from_naive(parse_issda_codes(keys.to_pylist()))
            case "index":
                return ParsedTimes.from_naive(parse_index(keys, self._keys.values()))
            case "period":
                dates, _, periods = zip(
                    *(k.rpartition(DATE_TIME_SEPARATOR) for k in keys.to_pylist()), strict=True
                )
                zone = self._options.format.input_timezone
                return add_periods(
                    self._parse_text(from_strings(dates)),
                    periods,
                    None if zone == AS_WRITTEN else zone,
                )
        times = self._parse_text(keys)
        if not self._options.format.date_order and may_have_year_first(
            text := str(keys[0]), times.written
        ):
            self._log.ask(
                t"{quote_text(text)} seems to have the year first. Write years with four digits, "
                t"or pass {Option('date_order')} if the year is last."
            )
        return times

    def _parse_text(self, texts: pa.Array) -> ParsedTimes:
        try:
            return parse_timestamps(texts, self._options.format.date_order, self._log)
        except AmbiguousDateError as error:
            date = error.date
            self._log.ask(self._locate(lambda key: date in key)[0].create_error(t"{error}"))
        return parse_timestamps(texts, "dmy", self._log)


def may_have_year_first(text: str, times: Array) -> bool:
    """Return True if dates such as 24-02-12 gave readings within days that are years apart."""
    if not re.match(r"\d\d[-/.]\d\d[-/.]\d\d\b", text):
        return False
    times = times[times > NO_TIME]
    dates = [to_datetime(day * DAY) for day in sort_distinct(times // DAY).tolist()]
    n_years, n_days = len({date.year for date in dates}), len({date.day for date in dates})
    return n_years > n_days and len(times) > len(dates)


def has_mixed_offsets(times: Array, offsets: Array) -> bool:
    """Return True if the offsets change too often, or too much, to be one zone's clock changes."""
    instants = times - offsets
    order = np.lexsort((offsets, instants))
    changes = np.diff(offsets[order])
    is_simultaneous = (np.diff(instants[order])[changes != 0] == 0).any()
    is_frequent = (np.diff(instants[order][1:][changes != 0]) < MIN_CLOCK_CHANGE_INTERVAL).any()
    return bool(is_simultaneous or is_frequent or (np.abs(changes) > MAX_CLOCK_CHANGE).any())


def _find_written_offsets(instants: Array, written: Array, offsets: Array) -> Array:
    """Return the offset that the input has at each of `instants`, or else the one given."""
    order = np.argsort(written - offsets)
    known = (written - offsets)[order]
    indices = np.searchsorted(known, instants).clip(max=len(known) - 1)
    return np.where(known[indices] == instants, offsets[order][indices], offsets)
