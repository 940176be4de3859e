"""Generated descriptions of clusters, such as "night-heavy, winter peak, twice the mean size"."""

import numpy as np

from wavemedoids.pipeline.day_sums import SEASONS, DaySums
from wavemedoids.pipeline.load_statistics import (
    EVENING_HOURS,
    HOURS_PER_DAY,
    NIGHT_HOURS,
    LoadStatistics,
    compute_window_fractions,
    divide_by_positive,
    get_mean_levels,
    get_window_length,
)
from wavemedoids.utils.types import Array

WINDOWS = {"night": NIGHT_HOURS, "morning": (6, 9), "daytime": (9, 17), "evening": EVENING_HOURS}
# Ratios of the mean load in a window, on a day type or in a season to the reference's mean load.
MIN_HEAVY_RATIO, MIN_STRONGLY_HEAVY_RATIO = 1.15, 1.75
MIN_SEASON_DAYS = 28  # A season with fewer days of readings is not compared.
MIN_SIZE_RATIO = 0.01
SIZE_NAMES = {  # by the range of the ratio to the mean size
    (0.45, 0.55): "half the mean size",
    (0.9, 1.1): "average size",
    (1.85, 2.15): "twice the mean size",
}


def describe_clusters(
    statistics: LoadStatistics, day_sums: DaySums | None, sizes: Array, is_segmented: bool
) -> list[str]:
    """Describe each cluster by its time of day, day type, season and size, where each is known."""
    n_clusters = len(sizes)
    times_of_day = seasons = [""] * n_clusters
    if day_sums and not np.isnan(statistics.night_share).all():
        times_of_day = _describe_times_of_day(day_sums)
    if day_sums and day_sums.day_classes is not None:
        # The curves of one meter are in different clusters if they were cut per day or week.
        min_days = MIN_SEASON_DAYS * (np.ones(n_clusters) if is_segmented else sizes)
        seasons = _describe_seasons(day_sums, min_days)
    size_ratios = divide_by_positive(statistics.share_of_total * sizes.sum(), sizes)
    day_types = map(_describe_weekend_ratio, statistics.weekend_ratio.tolist())
    phrases = zip(times_of_day, day_types, seasons, map(_describe_size, size_ratios), strict=True)
    return [", ".join(filter(None, each)) for each in phrases]


def _describe_times_of_day(day_sums: DaySums) -> list[str]:
    ratios = np.column_stack(
        [
            compute_window_fractions(day_sums, hours) * HOURS_PER_DAY / get_window_length(hours)
            for hours in WINDOWS.values()
        ]
    )
    phrases = []
    for index, ratio in zip(ratios.argmax(axis=1), ratios.max(axis=1), strict=True):
        phrase = f"{list(WINDOWS)[index]}-heavy"
        if ratio >= MIN_STRONGLY_HEAVY_RATIO:
            phrase = f"strongly {phrase}"
        elif not ratio >= MIN_HEAVY_RATIO:
            phrase = "" if np.isnan(ratio) else "even through the day"
        phrases.append(phrase)
    return phrases


def _describe_weekend_ratio(ratio: float) -> str:
    if ratio >= MIN_HEAVY_RATIO:
        return "higher on weekends"
    return "higher on weekdays" if ratio <= 1 / MIN_HEAVY_RATIO else ""


def _describe_seasons(day_sums: DaySums, min_days: Array) -> list[str]:
    """Name each cluster's highest season, if it is well above the mean of the other seasons."""
    masks = [day_sums.seasons == season for season in range(len(SEASONS))]
    levels = np.column_stack([get_mean_levels(day_sums, mask) for mask in masks])
    levels[np.column_stack([day_sums.count_days(mask) < min_days for mask in masks])] = np.nan
    phrases = []
    for row in levels:
        known = np.sort(row[~np.isnan(row)])
        has_peak = len(known) > 1 and known[-1] > max(0, MIN_HEAVY_RATIO * known[:-1].mean())
        phrases.append(f"{SEASONS[np.nanargmax(row)]} peak" if has_peak else "")
    return phrases


def _describe_size(ratio: float) -> str:
    if np.isnan(ratio):
        return ""
    if ratio < MIN_SIZE_RATIO:
        return "negative total" if ratio < 0 else "near-zero total"
    names = (name for (low, high), name in SIZE_NAMES.items() if low <= ratio <= high)
    return next(names, f"{float(f'{ratio:.2g}'):,.10g} times the mean size")
