"""`select_representative_days`."""

from typing import Any

from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.representative_days import RepresentativeDays, run_day_selection
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.utils.types import Seed
from wavemedoids.utils.validation import resolve_seed


def select_representative_days(
    source: Any,
    n_days: int,
    *,
    points_per_day: int | None = None,
    random_state: Seed = 0,
    n_threads: int | None = None,
    **reading: Any,
) -> RepresentativeDays:
    """Select real days, with weights, that represent the summed load of all meters.

    The days are the medoids of the whole days under the Euclidean distance, and always include
    the day of the peak. Their weighted energy equals the energy of all whole days. The weights
    sum to the number of days, unless so few days are selected that both cannot hold.

    Parameters
    ----------
    source : array-like of shape (n_meters, n_points), DataFrame, Curves, path or list of paths
        The meters: any input of `read_curves`. Gaps are imputed.
    n_days : int
        The number of days to select, including the peak day.
    points_per_day : int, optional
        The number of points in a day, for an input without timestamps.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the k-medoids search.
    n_threads : int, optional
        The number of threads; by default all usable cores.
    **reading
        The options of `read_curves`, such as ``months=[12, 1, 2]``.

    Returns
    -------
    RepresentativeDays
        The `dates`, `weights` and `curves`; `to_frame` gives them as one table.

    Raises
    ------
    OptionError
        If the length of a day is unknown, or `n_days` exceeds the number of whole days.
    InputError
        If `source` cannot be read, or all its meters are excluded.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> from wavemedoids.datasets import simulate_households
    >>> days = wm.select_representative_days(simulate_households(20, 56 * 48), 6)
    >>> days.curves.shape, round(days.weights.sum())
    ((6, 48), 56)
    """
    with open_context(None, n_threads) as context:
        curves = open_curves(source, ReadOptions.from_keywords(**reading), context)
        seed = resolve_seed(random_state)
        return run_day_selection(curves, n_days, points_per_day, seed, context)
