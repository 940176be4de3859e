"""The options that define a curve, independently of the format of its file."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np

from wavemedoids.data.calendar_filter import ALL_MONTHS, ALL_WEEKDAYS, WEEKDAY_SETS, CalendarFilter
from wavemedoids.data.hemispheres import HEMISPHERES
from wavemedoids.data.time_grid import DAY, format_duration, parse_duration
from wavemedoids.data.units import QUANTITIES, normalize_unit
from wavemedoids.distances.shapes import CHANNELS_FIRST_AXES, CHANNELS_LAST_AXES
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.validation import check_choice, check_integer, get_float_dtype

MAX_POINTS = 50_000_000
PREPROCESSING_CHOICES = {
    "registers": ("diff", "keep"),
    "per": ("day", "week"),
    "days": tuple(WEEKDAY_SETS),
    "dtype": ("float32", "float64"),
    "quantity": QUANTITIES,
    "hemisphere": HEMISPHERES,
}
TIME_OPTIONS = ("per", "step", "timezone")
CALENDAR_OPTIONS = ("days", "months")
GRID_OPTIONS = ("grid_start", "grid_step")
GAP_OPTIONS = ("max_gap", "max_missing")
DURATION_OPTIONS = ("step", "grid_step", "bin")
# The options that only a parser can apply, so that a converted file cannot change them.
PARSING_OPTIONS = ("timezone", "input_timezone", "timestamps", "channel", "channel_column", "bin")
PERSISTENT_OPTIONS = (
    *("per", "step", "registers", "resample", *GAP_OPTIONS, "dtype", "unit", "quantity"),
    *(*GRID_OPTIONS, *PARSING_OPTIONS, "channel_axis", *CALENDAR_OPTIONS, "hemisphere"),
)
DEFAULT_PHASE_BINS = 64
UTC_OFFSET_PATTERN = re.compile(r"[+-]([01]\d|2[0-3]):[0-5]\d")


@dataclass(frozen=True)
class PreprocessingOptions:
    """Validated options; `read_curves` documents each."""

    timezone: str | None = None
    step: str | timedelta | None = None
    start: str | date | None = None
    end: str | date | None = None
    days: str | None = None
    months: str | int | Iterable[int] | None = None
    hemisphere: str | None = None
    registers: str | None = None
    per: str | None = None
    resample: int | None = None
    max_gap: int | None = None
    max_missing: float = 0.25
    dtype: Any = None
    unit: str | None = None
    quantity: str | None = None
    grid_start: str | date | None = None
    grid_step: str | timedelta | None = None
    channel_axis: int | None = None
    periods: str | os.PathLike[str] | Mapping[Any, float] | None = None
    bin: str | float | timedelta | None = None

    def __post_init__(self) -> None:
        if self.dtype in (np.float32, np.float64):
            object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        for name, choices in PREPROCESSING_CHOICES.items():
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, choices)
        for name, minimum in (("resample", 2), ("max_gap", 0)):
            value = getattr(self, name)
            if value is not None and check_integer(name, value, minimum) > MAX_POINTS:
                raise OptionError(t"{Option(name)} must be <= {MAX_POINTS:,}; got {value}.")
        fraction = self.max_missing
        if not (isinstance(fraction, Real) and 0 <= fraction <= 1):
            raise OptionError(t"{Option('max_missing')} must be in [0, 1]; got {fraction!r}.")
        if self.months is not None:
            object.__setattr__(self, "months", parse_months(self.months))
        if self.timezone is not None:
            check_timezone("timezone", self.timezone)
        if self.unit is not None:
            if not isinstance(self.unit, str) or not self.unit.strip():
                raise OptionError(t"{Option('unit')} must be text such as kWh; got {self.unit!r}.")
            object.__setattr__(self, "unit", normalize_unit(self.unit))
        if self.bin is not None:
            with suppress(ValueError, TypeError):  # A number without a unit counts days.
                object.__setattr__(self, "bin", f"{float(self.bin):f} days")
        for name in DURATION_OPTIONS:
            self.get_duration(name)
        parse_time("grid_start", self.grid_start)
        if self.channel_axis not in (None, *CHANNELS_FIRST_AXES, *CHANNELS_LAST_AXES):
            raise OptionError(
                t"{Option('channel_axis')} must be 1 or -1; got {self.channel_axis!r}."
            )
        if self.periods is not None:
            if self.bin is not None:
                raise OptionError(t"{Option('bin')} must be None if {Option('periods')} is set.")
            object.__setattr__(self, "resample", self.resample or DEFAULT_PHASE_BINS)
        start, end = self.window
        if start and end and start >= end:
            raise OptionError(
                t"{Option('start', str(self.start))} must be before {Option('end', str(self.end))}."
            )

    @property
    def is_irregular(self) -> bool:
        """Whether the readings are folded or binned, and need no regular step."""
        return self.periods is not None or self.bin is not None

    @property
    def step_duration(self) -> timedelta | None:
        """`step` as a duration."""
        return self.get_duration("step")

    @property
    def window(self) -> tuple[datetime | None, datetime | None]:
        """`start` and `end` as the bounds of a half-open interval."""
        return parse_time("start", self.start), parse_time("end", self.end)

    @property
    def calendar(self) -> CalendarFilter | None:
        """`days` and `months` as a filter, or None if neither is set."""
        if self.days is None and self.months is None:
            return None
        weekdays = WEEKDAY_SETS[self.days] if self.days else ALL_WEEKDAYS
        return CalendarFilter(weekdays, tuple(parse_months(self.months or ALL_MONTHS)))

    def get_duration(self, name: str) -> timedelta | None:
        """Return one of the `DURATION_OPTIONS` as a duration."""
        return None if (value := getattr(self, name)) is None else parse_duration(value, name)

    def resolve_dtype(self, values: Any) -> np.dtype[Any]:
        """Return the float type in which the curves in `values` are processed."""
        return np.dtype(self.dtype or get_float_dtype(values.dtype))


def select_persistent_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the valid `keywords` that a model stores and applies to new input, as JSON values."""
    options = {n: keywords[n] for n in PERSISTENT_OPTIONS if keywords.get(n) is not None}
    for name in options.keys() & DURATION_OPTIONS:
        options[name] = format_duration(parse_duration(options[name], name))
    if "grid_start" in options:
        options["grid_start"] = str(options["grid_start"])
    # tolist() converts NumPy scalars to Python's.
    return {name: np.array(value).tolist() for name, value in options.items()}


def parse_time(name: str, value: str | date | None) -> datetime | None:
    """Parse the option `name`. A date alone as "end" stands for the end of that day."""
    if value is None:
        return None
    text = str(value).strip()
    try:
        time = datetime.fromisoformat(text).replace(tzinfo=None)
        includes_day = name == "end" and len(text) <= len("2024-01-31")
        return time + DAY if includes_day else time
    except ValueError, OverflowError:
        raise OptionError(
            t"{Option(name)} must look like 2024-01-31 or '2024-01-31 06:30'; got {text!r}."
        ) from None


def parse_months(value: str | int | Iterable[int]) -> list[int]:
    """Return the option `months`, such as "12,1,2", as a sorted list."""
    parts = value.split(",") if isinstance(value, str) else value
    items = parts if isinstance(parts, Iterable) else [parts]
    names = {str(item).strip().removeprefix("0") for item in items}
    if not names or not names <= set(map(str, ALL_MONTHS)):
        raise OptionError(
            t"{Option('months')} must be numbers from 1 to 12, such as 12,1,2; got {value!r}."
        )
    return sorted(map(int, names))


def check_timezone(name: str, zone: str) -> None:
    """Reject a value of the option `name` that is neither an IANA time zone nor a UTC offset."""
    from zoneinfo import ZoneInfo

    if isinstance(zone, str) and UTC_OFFSET_PATTERN.fullmatch(zone):
        return
    try:
        ZoneInfo(zone)
    except KeyError, ValueError, OSError, TypeError:
        raise OptionError(
            t"{Option(name)} must be a name like Europe/London, or an offset like +01:00; "
            t"got {zone!r}."
        ) from None
