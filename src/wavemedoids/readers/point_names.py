"""Matching of a wide table's columns by name, to another file's or to a model's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavemedoids.data.curves import Curves, Decision, restore_gaps
from wavemedoids.parallel.storage import ArrayStore
from wavemedoids.utils.batching import iter_row_batches

POINT_NAMES = "point_names"  # their key among the stored options


def find_name_order(
    names: Sequence[str] | None, expected: Sequence[str] | None
) -> list[int] | None:
    """Return the index of each expected name, if `names` are the same in another order."""
    if not names or not expected or list(names) == list(expected):
        return None
    indices = {name.casefold(): index for index, name in enumerate(names)}
    keys = [name.casefold() for name in expected]
    is_permutation = len(indices) == len(names) and sorted(keys) == sorted(indices)
    return [indices[key] for key in keys] if is_permutation else None


def reorder_points(curves: Curves, expected: Sequence[str] | None, store: ArrayStore) -> Curves:
    """Return `curves` with their points in the order of the `expected` names."""
    order = find_name_order(curves.point_names, expected)
    if order is None or len(order) != curves.values.shape[-1] or curves.per:
        return curves
    curves = restore_gaps(curves)
    batches = iter_row_batches(0, len(curves), len(order))
    values = store.concatenate_batches(np.asarray(curves.values[r])[..., order] for r in batches)
    decisions = (*curves.decisions, Decision("The columns are matched to the model's by name"))
    return replace(curves, values=values, point_names=tuple(expected or ()), decisions=decisions)
