"""Whether timestamps mark the start or the end of their interval."""

from dataclasses import replace

import numpy as np

from wavemedoids.exceptions import Option
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.options import ReadOptions
from wavemedoids.readers.timestamps import DAY, MINUTE, NO_TIME, SECOND, ParsedTimes, sort_distinct
from wavemedoids.utils.types import Array

ROUND_TIME = 5 * MINUTE  # divides the usual steps of meters


def round_inclusive_ends(times: ParsedTimes, header_convention: str | None) -> ParsedTimes:
    """Read 00:29:59 as the end 00:30, and 23:59 among round times with no 00:00 as 24:00."""
    clock = times.written[times.written > NO_TIME] % DAY
    shortfalls = -clock % ROUND_TIME
    if (
        len(clock) < 2
        or not shortfalls.any()
        or not np.isin(shortfalls, (0, 1, SECOND, MINUTE)).all()
    ):
        return times
    ends_days = np.array_equal(shortfalls > 0, clock + shortfalls == DAY) and clock.all()
    ends_steps = not np.ptp(shortfalls) and (shortfalls[0] < MINUTE or header_convention == "end")
    if "start" in (header_convention, times.convention) or not (ends_days or ends_steps):
        return times
    written = times.written + np.where(times.written > NO_TIME, -times.written % ROUND_TIME, 0)
    return replace(times, written=written, convention="end")


def has_end_span(times: Array, step: int) -> bool:
    """Return True if times run from one step after midnight to midnight. Steps are under a day.

    The first step may be longer than `step`, if the readings become finer later.
    """
    if step >= DAY or not len(times) or times.max() % DAY:
        return False
    distinct = sort_distinct(times)
    return 0 < distinct[0] % DAY in (step, get_initial_step(distinct, step))


def get_initial_step(distinct_times: Array, step: int) -> int:
    """Return the interval between the first times if it repeats, and otherwise `step`."""
    intervals = np.diff(distinct_times[:4])
    return int(intervals[0]) if len(intervals) == 3 and np.ptp(intervals) == 0 else step


def resolve_convention(
    header_convention: str | None,
    has_2400: bool,
    is_end_span: bool,
    options: ReadOptions,
    log: DecisionLog,
) -> str:
    """Return "start" or "end" from the strongest evidence, and record the decision."""
    stated = options.format.timestamps
    if stated and "timestamps" not in options.stored_keywords:
        if header_convention not in (None, stated):
            text = f"Timestamps mark the {stated} of their interval, despite the header"
            log.record(text, Option("timestamps", header_convention))
        return stated
    if options.preprocessing.registers == "diff":
        return "start"  # A register is read at an instant.
    is_span_rule = False
    if header_convention:
        convention, reason = header_convention, "as the table's columns show"
    elif stated:
        convention, reason = stated, "as in the model"
    elif has_2400:
        convention, reason = "end", "since midnight is written 24:00"
    elif is_span_rule := is_end_span and not options.is_covariate_table:
        convention, reason = "end", "since they span from one step after midnight to midnight"
    else:
        convention, reason = "start", "by default"
    option = Option("timestamps", "start" if convention == "end" else "end")
    text = f"Timestamps mark the {convention} of their interval, {reason}"
    log.record(text, option, is_notice=is_span_rule)
    return convention


def infer_column_convention(times_of_day: Array) -> str | None:
    """Return "end" if columns are named up to midnight but not from it, and "start" if from it."""
    if times_of_day.min() == 0:
        return "start"
    return "end" if times_of_day.max() == DAY else None
