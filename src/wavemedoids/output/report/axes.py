"""The positions and labels of axis ticks."""

import math
from datetime import datetime, timedelta

from wavemedoids.data.time_grid import DAY, MONDAY, WEEK, TimeGrid
from wavemedoids.pipeline.timeline import Timeline, View

type Ticks = list[tuple[float, str]]

MAX_INTERVALS = 5
MINUTE_INTERVALS = tuple(timedelta(minutes=n) for n in (1, 5, 15, 60, 180, 360, 720))
MAX_DAYS_WITH_TIME_TICKS = 2
MAX_DAYS_WITH_WEEKDAY_TICKS = 8
MAX_DAYS_WITH_DATE_TICKS = 100
SI_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3}
MIN_PREFIXED_VALUE, MAX_PREFIXED_VALUE = 5, 1e4


def compute_value_ticks(low: float, high: float) -> Ticks:
    """Return ticks at round values, with an SI prefix if they are large."""
    values = find_round_numbers(low, high)
    max_magnitude = max(map(abs, values), default=0)
    for prefix, unit in SI_PREFIXES.items():
        if MIN_PREFIXED_VALUE <= max_magnitude / unit < MAX_PREFIXED_VALUE:
            return [(value, f"{value / unit:.8g}{prefix}" if value else "0") for value in values]
    return [(value, f"{value:.8g}") for value in values]


def compute_time_ticks(timeline: Timeline, view: View) -> Ticks:
    """Return ticks at round times of `view`, or at round indices if the step is unknown."""
    step, start = timeline.step, view.start
    if step is None:
        return [(x, f"{x:,.0f}") for x in find_round_numbers(0, view.period, min_interval=1)]
    span = view.period * step
    has_dates = timeline.grid and timeline.grid.has_dates
    n_days = span / DAY
    if timeline.grid and timeline.grid.calendar and has_dates and start == timeline.start:
        return _compute_filtered_date_ticks(timeline.grid, view.period)
    if n_days <= MAX_DAYS_WITH_TIME_TICKS:
        intervals = (each for each in MINUTE_INTERVALS if span <= MAX_INTERVALS * each)
        interval = next(intervals, MINUTE_INTERVALS[-1])
        pattern = "%H:%M"
    elif n_days <= MAX_DAYS_WITH_WEEKDAY_TICKS and (has_dates or timeline.per == "week"):
        interval, pattern = DAY, "%a"
    elif not has_dates:
        days = find_round_numbers(0, n_days, min_interval=1)
        return [(day * DAY / step, f"day {day:.0f}") for day in days]
    elif n_days <= MAX_DAYS_WITH_DATE_TICKS:
        interval = WEEK * math.ceil(span / WEEK / MAX_INTERVALS)
        pattern = "%d %b"
    else:
        return _compute_month_ticks(start, start + span, step)
    first = (MONDAY - start) % interval
    offsets = [first + i * interval for i in range(math.ceil((span - first) / interval))]
    return [(offset / step, f"{start + offset:{pattern}}") for offset in offsets]


def find_round_numbers(low: float, high: float, min_interval: float = 0) -> list[float]:
    """Return a few multiples of 1, 2 or 5 times a power of ten, from `low` to `high`."""
    min_interval = max((high - low) / MAX_INTERVALS, min_interval)
    power = 10.0 ** math.floor(math.log10(min_interval))
    # 0.999 and 1e-9 absorb rounding errors where a bound is itself a round number.
    interval = next(power * n for n in (1, 2, 5, 10) if power * n >= min_interval * 0.999)
    first = math.ceil(low / interval)
    last = math.floor(high / interval + 1e-9)
    return [interval * i for i in range(first, last + 1)]


def _compute_filtered_date_ticks(grid: TimeGrid, n_points: int) -> Ticks:
    """Return evenly spaced dates of a grid whose calendar filter skips days."""
    day = DAY // grid.step
    points = range(0, n_points, day * math.ceil(n_points / day / MAX_INTERVALS))
    return [(point, f"{grid.get_time(point):%d %b}") for point in points]


def _compute_month_ticks(start: datetime, end: datetime, step: timedelta) -> Ticks:
    first, last = (12 * time.year + time.month - 1 for time in (start, end))
    year_interval = (last - first) // (12 * MAX_INTERVALS) + 1
    intervals = (n for n in (1, 3, 6) if last - first <= (MAX_INTERVALS - 1) * n)
    interval = next(intervals, 12 * year_interval)
    times = [datetime(m // 12, m % 12 + 1, 1) for m in range(first, last + 1) if m % interval == 0]
    pattern = "%Y" if interval >= 12 else "%b %Y"
    return [((time - start) / step, f"{time:{pattern}}") for time in times if start <= time < end]
