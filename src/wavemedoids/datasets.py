"""Simulated curves for the demo, the examples and the tests."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.utils.types import Array, Seed
from wavemedoids.utils.validation import check_integer, resolve_seed

GRID = TimeGrid(datetime(2021, 2, 1), timedelta(minutes=30))  # a Monday, 4 weeks before March
POINTS_PER_DAY = 48
POINTS_PER_WEEK = 7 * POINTS_PER_DAY
BASE_LOAD = 0.25
PEAK_SHIFT_STD_HOURS = 0.7
PEAK_LOG_GAIN_STD = 0.3
LOG_SCALE_MEAN, LOG_SCALE_STD = -1.4, 0.45
METERS_PER_GAP = 10
GAP_LENGTHS = (1, 3, 60)
N_ZERO_METERS = 2


class Peak(NamedTuple):
    """A daily Gaussian peak in consumption."""

    hour: float
    width_hours: float
    weekday_height: float
    weekend_height: float


# Class name -> (fraction of the meters, peaks).
HOUSEHOLD_CLASSES = {
    "out all day": (
        0.40,
        [Peak(7.2, 0.8, 1.0, 0.3), Peak(19.3, 1.8, 1.7, 1.4), Peak(12.5, 2.5, 0.0, 0.8)],
    ),
    "at home": (
        0.27,
        [Peak(9.0, 1.5, 0.7, 0.7), Peak(12.5, 1.3, 1.3, 1.3), Peak(17.5, 2.2, 0.9, 0.9)],
    ),
    "night storage": (0.20, [Peak(2.5, 2.2, 3.5, 3.5), Peak(19.0, 1.8, 0.8, 0.8)]),
    "home workshop": (0.13, [Peak(9.5, 1.8, 2.0, 0.2), Peak(14.5, 2.2, 2.0, 0.1)]),
}


class StarClass(NamedTuple):
    """The range of periods in days, and the amplitude in magnitudes, of a class of star."""

    min_period: float
    max_period: float
    amplitude: float


class LightCurves(NamedTuple):
    """Irregular observations, in `stars`, `times` and `magnitudes`, and dicts by star."""

    stars: Array
    times: Array
    magnitudes: Array
    periods: dict[str, float]
    classes: dict[str, str]


STAR_CLASSES = {
    "eclipsing binary": StarClass(1.0, 8.0, 0.9),
    "contact binary": StarClass(0.25, 0.9, 0.5),
    "RR Lyrae": StarClass(0.45, 0.75, 0.9),
}
FIRST_MJD, SURVEY_DAYS = 59000.0, 400
MIN_OBSERVATIONS, MAX_OBSERVATIONS = 200, 400
MAGNITUDE_NOISE_STD = 0.015
ECLIPSE_WIDTH, SECONDARY_DEPTH = 0.04, 0.35
RISE_FRACTION = 0.15  # of the period of an RR Lyrae star


def simulate_households(n_meters: int, n_points: int, *, random_state: Seed = 0) -> Curves:
    """Simulate the half-hourly kWh of four classes of household, from Monday 2021-02-01.

    Two meters read zero throughout. There is one gap of NaN for every ten meters.

    Parameters
    ----------
    n_meters : int
        The number of curves, at least 2.
    n_points : int
        The number of readings in each curve, at least 2.
    random_state : int, Generator, RandomState or None, default 0
        The seed.

    Returns
    -------
    Curves
        The readings, with ids, a time grid and the classes as `labels`.

    Raises
    ------
    OptionError
        If `n_meters` or `n_points` is not an integer >= 2.

    Examples
    --------
    >>> from wavemedoids.datasets import simulate_households
    >>> simulate_households(20, 7 * 48).values.shape
    (20, 336)
    """
    n_meters = check_integer("n_meters", n_meters, minimum=N_ZERO_METERS)
    n_points = check_integer("n_points", n_points, minimum=2)
    rng = np.random.default_rng(resolve_seed(random_state))
    fractions = [fraction for fraction, _ in HOUSEHOLD_CLASSES.values()]
    labels: Array = rng.choice(list(HOUSEHOLD_CLASSES), n_meters, p=fractions)
    points = np.arange(n_points)
    days = points // POINTS_PER_DAY
    weather_factor = 1 + 0.15 * np.sin(days / 3) - days / 400  # a 19-day cycle and a trend
    values = _simulate_weekly_profiles(labels, rng).take(points % POINTS_PER_WEEK, axis=1)
    values *= weather_factor
    values *= rng.lognormal(LOG_SCALE_MEAN, LOG_SCALE_STD, (n_meters, 1))
    values *= 0.4 + 0.6 * rng.standard_exponential(values.shape)  # noise with mean 1
    values.round(3, out=values)
    for meter, start in rng.integers([n_meters, n_points], size=(n_meters // METERS_PER_GAP, 2)):
        values[meter, start : start + rng.choice(GAP_LENGTHS)] = np.nan
    values[rng.choice(n_meters, N_ZERO_METERS, replace=False)] = 0
    ids = np.array([f"H{number:04d}" for number in range(1, n_meters + 1)])
    return Curves(values, ids=ids, labels=labels, grid=GRID, description="simulated households")


def simulate_variable_stars(n_stars: int, *, random_state: Seed = 0) -> LightCurves:
    """Simulate irregular observations of eclipsing binaries, contact binaries and RR Lyrae stars.

    Parameters
    ----------
    n_stars : int
        The number of stars, each of which is observed 200 to 400 times in 400 days.
    random_state : int, Generator, RandomState or None, default 0
        The seed.

    Returns
    -------
    LightCurves
        A named tuple. `stars`, `times` (modified Julian dates) and `magnitudes` have an entry per
        observation. `periods` (in days) and `classes` are dicts by star.

    Raises
    ------
    OptionError
        If `n_stars` is not an integer >= 1.

    Examples
    --------
    >>> from wavemedoids.datasets import simulate_variable_stars
    >>> list(simulate_variable_stars(2).periods)
    ['S0001', 'S0002']
    """
    n_stars = check_integer("n_stars", n_stars)
    rng = np.random.default_rng(resolve_seed(random_state))
    periods, classes, columns = {}, {}, []
    for name in (f"S{number:04d}" for number in range(1, n_stars + 1)):
        classes[name] = label = str(rng.choice(list(STAR_CLASSES)))
        min_period, max_period, amplitude = STAR_CLASSES[label]
        periods[name] = period = round(rng.uniform(min_period, max_period), 7)
        n_observations = rng.integers(MIN_OBSERVATIONS, MAX_OBSERVATIONS + 1)
        times = np.sort(FIRST_MJD + rng.uniform(0, SURVEY_DAYS, n_observations)).round(5)
        dimming = _compute_dimming(label, (times / period + rng.random()) % 1)
        magnitudes = rng.uniform(13, 18) + amplitude * rng.uniform(0.7, 1.3) * dimming
        magnitudes += rng.normal(0, MAGNITUDE_NOISE_STD, n_observations)
        columns.append((np.full(n_observations, name), times, magnitudes.round(3)))
    stars, times, magnitudes = map(np.concatenate, zip(*columns, strict=True))
    return LightCurves(stars, times, magnitudes, periods, classes)


def _compute_dimming(label: str, phases: Array) -> Array:
    """Return 1 at the brightness minimum, which is at phase 0, and 0 at the maximum."""
    if label == "RR Lyrae":
        return np.interp(phases, [0, RISE_FRACTION, 1], [1, 0, 1])
    if label == "contact binary":
        return 0.45 * (1 + np.cos(4 * np.pi * phases)) + 0.05 * (1 + np.cos(2 * np.pi * phases))
    primary, secondary = np.exp(
        -(((np.add.outer([0.5, 0], phases)) % 1 - 0.5) ** 2) / ECLIPSE_WIDTH**2 / 2
    )
    return primary + SECONDARY_DEPTH * secondary


def _simulate_weekly_profiles(labels: Array, rng: np.random.Generator) -> Array:
    profiles = np.full((len(labels), 2, POINTS_PER_DAY), BASE_LOAD)  # a weekday and a weekend day
    hours = np.arange(POINTS_PER_DAY) * 24 / POINTS_PER_DAY
    for label, (_, peaks) in HOUSEHOLD_CLASSES.items():
        is_member = labels == label
        for peak in peaks:
            shift = rng.normal(0, PEAK_SHIFT_STD_HOURS, (is_member.sum(), 1))
            log_gain = rng.normal(0, PEAK_LOG_GAIN_STD, shift.shape)
            offset_hours = (hours - peak.hour - shift + 12) % 24 - 12
            heights = np.array([[peak.weekday_height], [peak.weekend_height]])
            shape = np.exp(log_gain - (offset_hours / peak.width_hours) ** 2 / 2)
            profiles[is_member] += shape[:, None] * heights
    return profiles.repeat([5, 2], axis=1).reshape(len(labels), POINTS_PER_WEEK)
