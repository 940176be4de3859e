"""The association of the clusters with each column of a customer table."""

import math
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from wavemedoids.readers.customer_table import CustomerColumn
from wavemedoids.utils.formatting import get_natural_sort_key
from wavemedoids.utils.types import Array

MAX_CATEGORIES = 30  # The least frequent of more are merged.
OTHER_CATEGORY = "(other)"
MAX_DISTINCT_FRACTION = 0.5  # Above it and MAX_CATEGORIES, a column holds names or free text.


@dataclass(frozen=True)
class Association:
    """One column. Its lists have an entry per cluster, and a median is None without values.

    `strength` is in [0, 1]: Cramér's V for categories, and the correlation ratio of the ranks for
    numbers and dates. Both are corrected for the association that chance gives.
    """

    column: str
    kind: str
    strength: float
    n_curves: list[int]
    categories: list[str] | None = None
    percentages: list[list[float | None]] | None = None  # Each cluster's row sums to 100.
    medians: list[float | str | None] | None = None


@dataclass(frozen=True)
class MetadataSummary:
    """The columns by descending strength, and the reason for each one that was skipped."""

    id_column: str
    n_matched: int
    columns: list[Association]
    skipped: dict[str, str]


def relate_columns(
    id_column: str, columns: list[CustomerColumn], pairs: tuple[Array, Array, Array], k: int
) -> MetadataSummary:
    """Relate `k` clusters to `columns`. `pairs` holds table rows, labels and curve counts."""
    associations, skipped = [], {}
    for column in columns:
        if column.numbers is None:
            has_value = np.array([cell != "" for cell in column.cells], bool)
        else:
            has_value = ~np.isnan(column.numbers)
        rows, labels, counts = (each[has_value[pairs[0]]] for each in pairs)
        if not len(rows):
            skipped[column.name] = "no clustered curve has a value"
        elif column.numbers is not None:
            associations.append(_relate_numbers(column, rows, labels, counts, k))
        elif association := _relate_categories(column, rows, labels, counts, k):
            associations.append(association)
        else:
            skipped[column.name] = "most of its values are distinct"
    associations.sort(key=lambda association: -association.strength)
    return MetadataSummary(id_column, int(pairs[2].sum()), associations, skipped)


def compute_cramers_v(matrix: Array, n_samples: int) -> float:
    """Return Cramér's V, less the mean square contingency that independence gives on average."""
    matrix = matrix[matrix.any(axis=1)][:, matrix.any(axis=0)] / matrix.sum()
    if min(*matrix.shape, n_samples) < 2:
        return 0.0
    expected = np.outer(matrix.sum(axis=1), matrix.sum(axis=0))
    degrees = np.array(matrix.shape) - 1
    excess = ((matrix - expected) ** 2 / expected).sum() - degrees.prod() / (n_samples - 1)
    maximum = (degrees - degrees**2 / (n_samples - 1)).min()
    return math.sqrt(min(1, excess / maximum)) if excess > 0 and maximum > 0 else 0.0


def compute_rank_correlation_ratio(
    values: Array, labels: Array, counts: Array, n_samples: int
) -> float:
    """Return the root of the adjusted R² of the ranks of `values`, each repeated `counts` times."""
    value_indices, clusters = np.unique_inverse(values)[1], np.unique_inverse(labels)[1]
    ties = np.bincount(value_indices, counts)
    ranks = (np.cumsum(ties) - ties / 2 - counts.sum() / 2)[value_indices]  # centered
    sizes = np.bincount(clusters, counts)
    total = (counts * ranks**2).sum()
    if total == 0 or n_samples <= len(sizes):
        return 0.0
    between = (np.bincount(clusters, counts * ranks) ** 2 / sizes).sum()
    adjusted = 1 - (1 - between / total) * (n_samples - 1) / (n_samples - len(sizes))
    return math.sqrt(min(1, max(0, adjusted)))


def _relate_categories(
    column: CustomerColumn, rows: Array, labels: Array, counts: Array, k: int
) -> Association | None:
    distinct_rows = np.unique(rows).tolist()
    cell_counts = Counter(column.cells[row] for row in distinct_rows)
    names_by_key: dict[str, str] = {}
    categories = {  # Cells that differ only in case or width take the most frequent one.
        cell: names_by_key.setdefault(unicodedata.normalize("NFKC", cell).casefold(), cell)
        for cell, _ in cell_counts.most_common()
    }
    frequencies = Counter(categories[column.cells[row]] for row in distinct_rows)
    if len(frequencies) > max(MAX_CATEGORIES, MAX_DISTINCT_FRACTION * len(distinct_rows)):
        return None
    names = sorted(dict(frequencies.most_common(MAX_CATEGORIES)), key=get_natural_sort_key)
    indices = {name: index for index, name in enumerate(names)}
    codes = [indices.get(categories[column.cells[row]], len(indices)) for row in rows.tolist()]
    if len(frequencies) > len(names):
        names.append(OTHER_CATEGORY)
    cells = labels * len(names) + np.array(codes)
    matrix = np.bincount(cells, counts, k * len(names)).astype(np.int64).reshape(k, -1)
    return Association(
        column.name,
        column.kind,
        compute_cramers_v(matrix, len(distinct_rows)),
        matrix.sum(axis=1).tolist(),
        categories=names,
        percentages=[
            [100 * n / sum(row) if any(row) else None for n in row] for row in matrix.tolist()
        ],
    )


def _relate_numbers(
    column: CustomerColumn, rows: Array, labels: Array, counts: Array, k: int
) -> Association:
    assert column.numbers is not None
    values = column.numbers[rows]
    sizes = np.bincount(labels, counts, k).astype(np.int64)
    order = np.lexsort((values, labels))
    ends = np.cumsum(counts[order])
    medians = list[float | str | None]()
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        if not size:
            medians.append(None)
            continue
        middle = np.searchsorted(ends, [start + (size - 1) // 2, start + size // 2], "right")
        median = float((values[order[middle]] / 2).sum())
        medians.append(str(np.datetime64(int(median), "D")) if column.kind == "date" else median)
    strength = compute_rank_correlation_ratio(values, labels, counts, len(np.unique(rows)))
    return Association(column.name, column.kind, strength, sizes.tolist(), medians=medians)
