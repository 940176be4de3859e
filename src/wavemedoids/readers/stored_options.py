"""The reading options that converted files and models store, and how they apply to an input."""

from typing import Any

from wavemedoids.data import Curves
from wavemedoids.data.hemispheres import find_hemisphere
from wavemedoids.data.segment_dates import has_segment_dates
from wavemedoids.data.time_grid import DAY, WEEK, parse_duration
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.preprocessing.options import (
    CALENDAR_OPTIONS,
    GAP_OPTIONS,
    GRID_OPTIONS,
    PARSING_OPTIONS,
    PERSISTENT_OPTIONS,
    TIME_OPTIONS,
    check_timezone,
    select_persistent_options,
)
from wavemedoids.readers.options import FORCED_TIMESTAMPS, ReadOptions
from wavemedoids.readers.point_names import POINT_NAMES
from wavemedoids.utils.validation import check_choice

# The options of a converted file that still act on its curves. The others are a record.
INHERITED_OPTIONS = (*GAP_OPTIONS, "registers")
CLOCK_ZONE = "clock_zone"  # A stored entry: the named zone of times that were not converted.
UTC_ZONES = ("UTC", "Etc/UTC", "+00:00")


def check_stored_options(options: dict[str, Any]) -> dict[str, Any]:
    """Validate and return the options that a file stores."""
    keywords = {name: value for name, value in options.items() if name != FORCED_TIMESTAMPS}
    if not all(isinstance(name, str) for name in keywords.pop(POINT_NAMES, ())):
        raise OptionError(f"{POINT_NAMES} must be strings.")
    if (zone := keywords.pop(CLOCK_ZONE, None)) is not None:
        check_timezone(CLOCK_ZONE, zone)
    for name in keywords:
        check_choice("reading", name, PERSISTENT_OPTIONS)
    ReadOptions.from_keywords(**keywords)
    return options


def resolve_options(options: ReadOptions, defaults: dict[str, Any], curves: Curves) -> ReadOptions:
    """Complete `options` with a model's `defaults` that apply, then with the curves' own."""
    _check_parsing_options(options, curves)
    if CLOCK_ZONE in defaults and "timezone" not in options.explicit_keywords:
        _check_clock(curves, defaults[CLOCK_ZONE])
    grid, per, omitted = curves.grid, defaults.get("per"), list[str]()
    has_dates = grid is not None and grid.has_dates
    if has_dates or curves.per or _is_one_period(curves, defaults):
        omitted += GRID_OPTIONS
    keywords = {n: v for n, v in defaults.items() if n not in omitted} | options.explicit_keywords
    has_dates = has_dates or keywords.get("grid_start") is not None
    has_step = grid is not None or keywords.get("grid_step") is not None
    if (per not in (None, curves.per) and not has_dates) or ("step" in defaults and not has_step):
        omitted += TIME_OPTIONS
    if not (has_dates or has_segment_dates(curves, curves.per)):
        omitted += CALENDAR_OPTIONS
    inherited = {
        name: value for name, value in curves.read_options.items() if name in INHERITED_OPTIONS
    }
    return options.apply_defaults(
        inherited | {n: v for n, v in defaults.items() if n not in omitted}
    )


def record_options(parsed: Curves, result: Curves, options: ReadOptions) -> dict[str, Any]:
    """Return the options that shaped `result`: `options`, and those that shaped `parsed`."""
    keywords = options.to_keywords() | {"per": result.per}
    keywords["timestamps"] = result.timestamps or keywords.get("timestamps")
    if parsed.unit in (None, keywords["unit"]):
        keywords["unit"] = None  # It must not override the unit that other input states.
    stored = parsed.read_options | select_persistent_options(keywords)
    if parsed.read_options.get("registers") == "diff":
        stored["registers"] = "diff"
    if stored.get("resample") != result.values.shape[-1]:
        stored.pop("resample", None)
    overridden = {each.option.name for each in parsed.decisions if each.option}
    if options.explicit_keywords.get("timestamps") and "timestamps" in overridden:
        stored[FORCED_TIMESTAMPS] = True
    if (zone := result.timezone) and zone[0] not in "+-" and "timezone" not in stored:
        stored[CLOCK_ZONE] = zone
    hemisphere = find_hemisphere(result.timezone) or find_hemisphere(stored.get("input_timezone"))
    if hemisphere and ("hemisphere" not in stored or "hemisphere" in options.stored_keywords):
        stored["hemisphere"] = hemisphere
    stored.pop(POINT_NAMES, None)
    return stored | ({POINT_NAMES: list(result.point_names)} if result.point_names else {})


def _is_one_period(curves: Curves, defaults: dict[str, Any]) -> bool:
    """Return True if undated curves are no longer than the day or week of a model."""
    if not (defaults.get("per") and defaults.get("grid_step")):
        return False
    period = DAY if defaults["per"] == "day" else WEEK
    return curves.values.shape[-1] <= period // parse_duration(defaults["grid_step"])


def _check_clock(curves: Curves, model_zone: str) -> None:
    """Reject UTC where a model has local time, and the reverse. Two local times are comparable."""
    zone, grid = curves.timezone, curves.grid
    if not (zone and grid) or (zone in UTC_ZONES) == (model_zone in UTC_ZONES):
        return
    from wavemedoids.readers.time_zones import get_zone  # pyarrow is slow to import.

    n_points = curves.values.shape[-1]
    times = [grid.get_time(point) for point in (0, n_points // 2, n_points - 1)]
    if any(get_zone(zone).utcoffset(t) != get_zone(model_zone).utcoffset(t) for t in times):
        raise InputError(
            t"The model's times are in the zone {model_zone}, and the input's in {zone}. Pass "
            t"{Option('timezone', model_zone)} to convert them, or {Option('timezone', zone)} to "
            t"keep them."
        )


def _check_parsing_options(options: ReadOptions, curves: Curves) -> None:
    """Reject an option that would have changed how converted curves were parsed."""
    stored = curves.read_options
    if not stored:
        return
    step = options.preprocessing.step_duration
    has_gaps = curves.faults.get("filled") or curves.faults.get("register_resets")
    is_coarser = step and curves.grid and step != curves.grid.step
    if stored.get("registers") == "diff" and has_gaps and is_coarser:
        raise OptionError(
            t"{Option('step', options.preprocessing.step)} cannot follow the differences in "
            t"{curves.description}: their gaps hide consumption that the registers show. Pass it "
            t"when the original is read or converted."
        )
    for name, value in select_persistent_options(options.explicit_keywords).items():
        is_fixed = name in PARSING_OPTIONS or (name in GRID_OPTIONS and name in stored)
        if is_fixed and value != stored.get(name):
            raise OptionError(
                t"{Option(name, value)} cannot change {curves.description}, which was read with "
                t"{name}={stored.get(name)!r}. Pass it when the original is read or converted."
            )
