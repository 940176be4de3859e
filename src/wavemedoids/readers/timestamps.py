"""Parsing of distinct timestamps, in any format, into milliseconds since 1970."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.data.time_grid import EPOCH, MILLISECOND
from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.arrow_arrays import from_numpy, from_strings, to_numpy
from wavemedoids.readers.cell_types import PADDING
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.dictionaries import encode_text
from wavemedoids.readers.time_patterns import (
    HALF_DAY_PREFIXES,
    MONTH_PREFIXES,
    RANGE_SEPARATOR,
    TIME_OF_DAY,
    TIMESTAMP,
)
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000  # in milliseconds
MIN_TIME, MAX_TIME = -62_000_000_000_000, 253_000_000_000_000  # within the years 1 to 9999
INVALID_TIME = np.iinfo(np.int64).min  # an error if it has a reading
NO_TIME = INVALID_TIME + 1  # a stray timestamp, whose readings are dropped
NO_OFFSET = INVALID_TIME
DATE_TIME_SEPARATOR = "|"  # between a date and a time of day that come from different cells

PERIODS_PER_DAY = (24, 48, 96, 144, 288)
SPREADSHEET_DAYS = range(20_000, 80_000)  # the day counts of the years 1954 to 2119
SPREADSHEET_EPOCH_DAY = 25_569
MAX_SPREADSHEET_ROUNDING = 5 * SECOND
UNIX_SECONDS = (3e8, 1e10)  # the years 1979 to 2286
ISSDA_EPOCH = datetime(2008, 12, 31)
ISSDA_LONG_DAYS = (298, 669)

_NO_CLOCK = "\x1f"  # stands for the time of day of a date alone
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d+)")
_RANGE = rf"(\d:\d\d.*?)(?:{RANGE_SEPARATOR})\d.*"
_DASHED_RANGE = re.compile(r"(\d\d?:\d\d(?::\d\d)?)-(\d\d?:\d\d(?::\d\d)?)")


@dataclass
class ParsedTimes:
    """Times as written, and their offsets from UTC or `NO_OFFSET`, in milliseconds."""

    written: Array
    offsets: Array
    has_2400: bool = False  # whether midnight is always written 24:00
    convention: str | None = None  # "start" or "end", if the cells show it
    abbreviations: frozenset[str] = frozenset()  # of zones, such as CET

    @classmethod
    def from_naive(cls, written: Array) -> ParsedTimes:
        """Return times with no offsets."""
        return cls(written, np.full(len(written), NO_OFFSET))


def parse_timestamps(texts: pa.Array, date_order: str | None, log: DecisionLog) -> ParsedTimes:
    """Parse all timestamps at once, so that any of them can determine the date order.

    Arrow splits each into a date and a time of day, and Python parses only the distinct ones.
    """
    texts = pc.utf8_trim(texts, PADDING)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        for suffix, prefixes in HALF_DAY_PREFIXES.items():
            texts = pc.replace_substring_regex(texts, rf"(?:{prefixes}) ?([\d:]+)", rf"\1 {suffix}")
    # Matching is several times faster than replacing.
    has_ranges = pc.any(pc.match_substring_regex(texts, _RANGE)).as_py()
    starts = pc.replace_substring_regex(texts, _RANGE, r"\1") if has_ranges else texts
    marked = pc.replace_substring_regex(
        starts, r"^([^|]*?[^|\s])(?: - |[T\s,:_\x{a0}\x{202f}]+)(\d\d?:\d\d[^|]*)$", r"\1|\2"
    )
    (date_codes, dates), (time_codes, times) = _split_distinct(marked)
    times, has_dashed_ranges = _remove_range_ends(times)

    matches = [TIMESTAMP.fullmatch(date) for date in dates]
    is_day_first = infer_day_first([match["date"] for match in matches if match], date_order, log)
    parsed_dates = [
        _parse_date_cell(*pair, is_day_first) for pair in zip(dates, matches, strict=True)
    ]
    time_matches = [TIME_OF_DAY.fullmatch(time) for time in times]
    parsed_times = [
        _parse_time_match(match) if match or time == _NO_CLOCK else (INVALID_TIME, NO_OFFSET)
        for time, match in zip(times, time_matches, strict=True)
    ]
    days, day_offsets = np.array(parsed_dates, np.int64).reshape(-1, 2)[date_codes].T
    clock, offsets = np.array(parsed_times, np.int64).reshape(-1, 2)[time_codes].T
    is_valid = (days != INVALID_TIME) & (clock != INVALID_TIME)
    return ParsedTimes(
        np.where(is_valid, days + clock, INVALID_TIME),
        np.maximum(offsets, day_offsets),
        has_2400=bool(clock.max(initial=0) == DAY and not (clock == 0).any()),
        convention="start" if has_ranges or has_dashed_ranges else None,
        abbreviations=frozenset(m["abbreviation"] for m in time_matches if m and m["abbreviation"]),
    )


def infer_day_first(dates: Sequence[str], date_order: str | None, log: DecisionLog) -> bool:
    """Return True if dates such as 01/02/2024 have the day first. Ask if none shows it."""
    matches = [match for date in sorted(dates) if (match := _YEAR_LAST.fullmatch(date))]
    if date_order or not matches:
        return date_order != "mdy"
    n_day_first = sum(int(match[1]) > 12 for match in matches)
    n_month_first = sum(int(match[3]) > 12 for match in matches)
    # With dots the day comes first.
    ambiguous = [
        match[0] for match in matches if match[2] != "." and int(match[1]) != int(match[3])
    ]
    if ambiguous and not n_day_first + n_month_first:
        raise AmbiguousDateError(ambiguous[0])
    is_day_first = n_day_first >= n_month_first
    text = f"Dates have the {'day' if is_day_first else 'month'} first"
    log.record(text, Option("date_order", "mdy" if is_day_first else "dmy"))
    return is_day_first


class AmbiguousDateError(InputError):
    """No date shows whether the day or the month comes first. The caller locates `date`."""

    def __init__(self, date: str) -> None:
        self.date = date
        super().__init__(
            t"{quote_text(date)} may have the day or the month first. "
            t"Pass {Option('date_order', 'dmy')} or {Option('date_order', 'mdy')}."
        )


def parse_issda_codes(texts: Sequence[str]) -> Array:
    """Parse the Irish trial's DDDTT codes: a day from 1 = 2009-01-01, and a half-hour from 1."""
    codes = np.array([int(text) if re.fullmatch(r"\s*\d{1,6}\s*", text) else -1 for text in texts])
    days, slots = np.divmod(codes, 100)
    for long_day in ISSDA_LONG_DAYS:  # Slots 5 and 6 repeat 3 and 4, if the day has 50 slots.
        if np.isin((49, 50), slots[days == long_day]).all():
            slots[(days == long_day) & (slots > 4)] -= 2
    times = to_milliseconds(ISSDA_EPOCH) + days * DAY + (slots - 1) * 30 * MINUTE
    return np.select([codes < 0, (slots < 1) | (slots > 48)], [INVALID_TIME, NO_TIME], times)


def parse_numeric_time(text: str) -> tuple[int, int] | None:
    """Parse 20240131, 202401310630, a spreadsheet's day count or Unix time, with its offset."""
    with suppress(ValueError):
        if re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", text) and (len(text) != 10 or text[0] == "2"):
            with suppress(ValueError):
                digits = text.ljust(14, "0")
                date = datetime(int(digits[:4]), int(digits[4:6]), int(digits[6:8]))
                hour, minute, second = (int(digits[i : i + 2]) for i in (8, 10, 12))
                time = hour * HOUR + minute * MINUTE + second * SECOND
                return to_milliseconds(date) + time, NO_OFFSET
        number = float(text.replace(",", "."))
        if SPREADSHEET_DAYS.start <= number < SPREADSHEET_DAYS.stop:
            exact = (number - SPREADSHEET_EPOCH_DAY) * DAY
            unit = (
                MINUTE
                if abs(exact - round(exact / MINUTE) * MINUTE) < MAX_SPREADSHEET_ROUNDING
                else SECOND
            )
            return round(exact / unit) * unit, NO_OFFSET
        for ticks_per_second in (1, 1e3, 1e6, 1e9):
            if number == 0 or UNIX_SECONDS[0] <= number / ticks_per_second < UNIX_SECONDS[1]:
                return round(number / ticks_per_second * SECOND), 0
    return None


def parse_month_name(text: str) -> int:
    """Return the number of the first month that `text` names. It must name one."""
    matches = (re.search(prefixes, text, re.I) for prefixes in MONTH_PREFIXES)
    return min((match.start(), n) for n, match in enumerate(matches, 1) if match)[1]


def parse_times_of_day(names: Sequence[str]) -> Array:
    """Return the time after midnight that each column is named by, or that its range starts at.

    Columns that are in order but for one return to midnight continue into the next day.
    """
    times = np.array([_parse_time_match(TIME_OF_DAY.search(name))[0] for name in names])
    for name, time in zip(names, times, strict=True):
        if time == INVALID_TIME or not TIME_OF_DAY.search(name):
            raise InputError(f"column {quote_text(name)} is not named by a time of day.")
    intervals = np.diff(times)
    is_wrap = intervals < -DAY // 2
    if len(set((intervals + DAY * is_wrap).tolist())) == 1:
        times[1:] += DAY * np.cumsum(is_wrap)
    return times


def format_time_of_day(time: int) -> str:
    """Format milliseconds after midnight, with hours past 24 for the next day."""
    return f"{time // HOUR}:{time % HOUR // MINUTE:02}:{time % MINUTE / SECOND:06.3f}"


def sort_distinct(times: Array) -> Array:
    """Return `np.unique(times)`, whose hash table is far slower than a sort on many times."""
    times = np.sort(times)
    return times[np.r_[True, times[1:] != times[:-1]][: len(times)]]


def to_milliseconds(time: datetime) -> int:
    """Return the milliseconds since 1970."""
    return (time - EPOCH) // MILLISECOND


def to_datetime(milliseconds: int) -> datetime:
    """Invert `to_milliseconds`, clipping to the range of `datetime`."""
    return EPOCH + timedelta(milliseconds=min(max(int(milliseconds), MIN_TIME), MAX_TIME))


def _split_distinct(texts: pa.Array) -> Iterator[tuple[Array, list[str]]]:
    """Yield the codes and the distinct texts of the dates, and then of the times of day."""
    parts = pc.split_pattern(texts, DATE_TIME_SEPARATOR, max_splits=1)
    cells, offsets = parts.flatten(), to_numpy(parts.offsets)
    cells = pa.concat_arrays([cells, from_strings([_NO_CLOCK])])
    time_indices = np.where(np.diff(offsets) > 1, offsets[:-1] + 1, len(cells) - 1)
    for indices in (offsets[:-1], time_indices):
        codes, keys = encode_text(cells.take(from_numpy(indices)))
        yield codes, [key.strip(PADDING) for key in keys.to_pylist()]


def _remove_range_ends(times: list[str]) -> tuple[list[str], bool]:
    """Tell the range 00:00-00:30 from an offset: its second part varies with the first."""
    ends = {match[2] for time in times if (match := _DASHED_RANGE.search(time))}
    if len(ends) <= max(2, len(times) // 2):
        return times, False
    return [_DASHED_RANGE.sub(r"\1", time) for time in times], True


def _parse_date_cell(text: str, match: re.Match[str] | None, is_day_first: bool) -> tuple[int, int]:
    if not match:
        return parse_numeric_time(text) or (INVALID_TIME, NO_OFFSET)
    time, offset = _parse_time_match(match)
    with suppress(ValueError):
        if time != INVALID_TIME:
            return to_milliseconds(_parse_date(match["date"], is_day_first)) + time, offset
    return INVALID_TIME, NO_OFFSET


def _parse_date(date: str, is_day_first: bool) -> datetime:
    numbers = re.findall(r"\d+", date)
    if len(numbers) == 1:
        year, month, day = date[:4], date[4:6], date[6:]
    elif len(numbers) == 2:
        month = str(parse_month_name(date))
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers if is_day_first else (numbers[1], numbers[0], numbers[2])
    full_year = datetime.strptime(year, "%y").year if len(year) == 2 else int(year)
    return datetime(full_year, int(month), int(day))


def _parse_time_match(match: re.Match[str] | None) -> tuple[int, int]:
    """Return the time after midnight, up to the end of the next day, and the offset from UTC."""
    if not match or not match["hour"]:
        return 0, NO_OFFSET
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    second = float((match["second"] or "0").replace(",", "."))
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    if hour > 47 or minute > 59 or second >= 61:
        return INVALID_TIME, NO_OFFSET
    time = hour * HOUR + minute * MINUTE + round(second * SECOND)
    return time, parse_utc_offset(match["zone"]) if match["zone"] else NO_OFFSET


def parse_utc_offset(zone: str) -> int:
    """Parse "Z", "UTC" or an offset such as "+01:00"."""
    match = re.search(r"([-+])(\d\d?):?(\d\d)?$", zone)
    if not match:
        return 0
    return int(f"{match[1]}1") * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)
