"""`check_curves`."""

from typing import Any

import numpy as np

from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.quality.report import QUALITY_COLUMNS, run_quality_check
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.utils.types import DataFrame


def check_curves(
    source: Any, *, points_per_day: int | None = None, n_threads: int | None = None, **reading: Any
) -> DataFrame:
    """Find faulty meters: dead, stuck, spiking, shifted, reversed or cumulative ones.

    The rules use the readings before imputation, and the first of several channels. Curves that
    were cut per day or week are checked per meter. See ``docs/how-to/find-faulty-meters.md``.

    Parameters
    ----------
    source : array-like of shape (n_curves, n_points), DataFrame, Curves, path or list of paths
        The curves: any input of `read_curves`. NaN is a gap.
    points_per_day : int, optional
        The number of points in a day, for an input without timestamps; by default 96.
    n_threads : int, optional
        The number of threads; by default all usable cores.
    **reading
        The options of `read_curves`.

    Returns
    -------
    DataFrame
        Indexed by id. The Boolean columns `zero_days`, `stuck`, `spike`, `level_shift`,
        `negative`, `reversed` and `cumulative` are the rules, and `is_suspect` is true if any but
        `negative` is. `share_filled` is the fraction of the points that had no reading.

    Raises
    ------
    InputError
        If `source` cannot be read, is ambiguous, or contains infinity.
    OptionError
        If an option is invalid.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> from wavemedoids.datasets import simulate_households
    >>> quality = wm.check_curves(simulate_households(50, 14 * 48))
    >>> int(quality["is_suspect"].sum()), int(quality["zero_days"].sum())
    (2, 2)
    """
    import pandas as pd

    with open_context(None, n_threads) as context:
        curves = open_curves(source, ReadOptions.from_keywords(**reading), context)
        report = run_quality_check(curves, points_per_day, context)
    ids, *columns = map(np.concatenate, zip(*report.iter_columns(), strict=True))
    index_name, *names = QUALITY_COLUMNS
    return pd.DataFrame(dict(zip(names, columns, strict=True)), pd.Index(ids, name=index_name))
