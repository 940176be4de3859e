"""Offsets from UTC and clock changes, from `zoneinfo`. Times are milliseconds since 1970."""

import functools
import operator
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from wavemedoids.data.time_grid import MILLISECOND
from wavemedoids.readers.timestamps import DAY, HOUR, MINUTE, parse_utc_offset, to_datetime
from wavemedoids.utils.types import Array

QUARTER_HOUR = 15 * MINUTE  # Every zone changes its offset on a multiple of it.
FIXED_ZONES = ("UTC", "GMT", "Etc/", "+", "-")  # prefixes of the zones with no clock changes
DEFAULT_CLOCK_ZONE = "Europe/Berlin"  # preferred where only the day of a clock change is known


def get_zone(name: str) -> tzinfo:
    """Return the zone with an IANA name, or with a fixed offset such as "+01:00"."""
    if name.startswith(("+", "-")):
        return timezone(timedelta(milliseconds=parse_utc_offset(name)))
    return ZoneInfo(name)


def get_offsets_at_instants(instants: Array, zone: tzinfo) -> Array:
    """Return the offset of `zone` at each time in UTC."""
    return _map_times(instants, lambda time: zone.fromutc(time.replace(tzinfo=zone)).utcoffset())


def get_offsets_at_local_times(times: Array, zone: tzinfo, fold: int = 0) -> Array:
    """Return the offset at each wall-clock time. `fold=1` takes the second of a repeated hour."""
    return _map_times(times, lambda time: zone.utcoffset(time.replace(fold=fold)))


def find_zone(instants: Array, offsets: Array) -> str | None:
    """Return the name of a zone, or a fixed offset, that has `offsets` at `instants`, if any."""
    if not np.ptp(offsets):
        hours, minutes = divmod(abs(int(offsets[0])) // MINUTE, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
    order = np.argsort(instants)
    changes = np.flatnonzero(np.diff(offsets[order]))
    indices = order[np.r_[0, changes, changes + 1, -1]]
    times = [to_datetime(instant).replace(tzinfo=UTC) for instant in instants[indices].tolist()]
    expected = [offset * MILLISECOND for offset in offsets[indices].tolist()]
    for zone in _load_all_zones():
        actual = (time.astimezone(zone).utcoffset() for time in times)
        if all(map(operator.eq, actual, expected, strict=True)):
            return str(zone)
    return None


def find_repeated_times(times: Array, zone_name: str | None) -> Array:
    """Mark the times that clocks show twice in a zone, or in any zone if `zone_name` is None.

    A time counts whether it starts or ends its interval.
    """
    is_repeated = np.zeros(len(times), bool)
    for day in np.unique(times // DAY).tolist():
        indices = np.flatnonzero(times // DAY == day)
        for zone in find_changing_zones(day, zone_name):
            for candidates in (times[indices], times[indices] - 1):
                first, second = (get_offsets_at_local_times(candidates, zone, f) for f in (0, 1))
                is_repeated[indices] |= first > second
    return is_repeated


def find_changing_zones(day: int, zone_name: str | None) -> list[tzinfo]:
    """Return the named zone, or else all zones, whose clocks change on a day since 1970."""
    before, after = to_datetime(day * DAY - 2 * HOUR), to_datetime((day + 1) * DAY + 2 * HOUR)
    zones = [get_zone(zone_name)] if zone_name else _load_all_zones()
    return [zone for zone in zones if zone.utcoffset(before) != zone.utcoffset(after)]


def convert_elapsed_times(times: Array, midnight: int, excess: int, zone_name: str | None) -> Array:
    """Convert times elapsed since `midnight` to wall-clock time, on a day `excess` too long."""
    for zone in find_changing_zones(midnight // DAY, zone_name):
        offsets = get_offsets_at_local_times(np.array([midnight, midnight + DAY]), zone)
        if offsets[0] - offsets[1] == excess:
            return times - offsets[0] + get_offsets_at_instants(times - offsets[0], zone)
    return times


def uses_abbreviations(zone: tzinfo, abbreviations: frozenset[str], year: int) -> bool:
    """Return True if `abbreviations`, such as CET and CEST, are those of `zone` in `year`."""
    return abbreviations <= {zone.tzname(datetime(year, month, 15)) for month in (1, 7)}


@functools.cache
def _load_all_zones() -> Sequence[tzinfo]:
    return [ZoneInfo(name) for name in (DEFAULT_CLOCK_ZONE, *sorted(available_timezones()))]


def _map_times(times: Array, get_offset: Callable[[datetime], timedelta | None]) -> Array:
    """Evaluate `get_offset` once a day, and once a quarter of an hour on days when it changes."""

    def evaluate(values: Array, unit: int) -> Array:
        distinct, inverse_indices = np.unique(values // unit, return_inverse=True)
        offsets = [get_offset(to_datetime(value * unit)) for value in distinct.tolist()]
        return np.array([(o or timedelta()) // MILLISECOND for o in offsets], int)[inverse_indices]

    offsets = evaluate(times, DAY)
    is_changing = offsets != evaluate(times + DAY, DAY)
    offsets[is_changing] = evaluate(times[is_changing], QUARTER_HOUR)
    return offsets
