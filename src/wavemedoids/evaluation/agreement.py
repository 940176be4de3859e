"""Agreement between two labelings of the same rows, invariant to renaming the labels."""

from numpy.typing import ArrayLike

from wavemedoids.exceptions import InputError
from wavemedoids.utils.labels import compute_contingency_matrix, encode_labels
from wavemedoids.utils.types import Array

MAX_CONTINGENCY_CELLS = 10**8


def adequacy(a: ArrayLike, b: ArrayLike) -> float:
    """Compute the fraction of rows on which two labelings agree, after matching their labels.

    The labels of `a` are matched one-to-one to those of `b` so that the fraction is maximal.
    This measure is also known as clustering accuracy.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        The labelings, each all numbers or all text. Their numbers of distinct labels may differ.

    Returns
    -------
    float
        A value in (0, 1]; 1 if the labelings define the same partition.

    Raises
    ------
    InputError
        If the labelings are empty, differ in length, have a missing label, or have a contingency
        matrix of more than 10**8 cells.

    See Also
    --------
    adjusted_rand_index : Agreement on pairs of rows, corrected for chance.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.adequacy([0, 0, 1, 1], ["y", "y", "x", "y"])
    0.75
    """
    return compute_adequacy(_tabulate_labelings(a, b))


def adjusted_rand_index(a: ArrayLike, b: ArrayLike) -> float:
    """Compute the agreement of two labelings on pairs of rows, corrected for chance.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        The labelings, each all numbers or all text. Their numbers of distinct labels may differ.

    Returns
    -------
    float
        1 if the labelings define the same partition, and about 0 if they are independent.
        It can be negative.

    Raises
    ------
    InputError
        If the labelings are empty, differ in length, have a missing label, or have a contingency
        matrix of more than 10**8 cells.

    See Also
    --------
    adequacy : The fraction of rows that agree under the best matching of labels.

    References
    ----------
    .. [1] L. Hubert and P. Arabie, "Comparing partitions", Journal of Classification 2,
       193-218, 1985.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.adjusted_rand_index([0, 0, 1, 1], ["y", "y", "x", "x"])
    1.0
    >>> wm.adjusted_rand_index([0, 0, 1, 1], [0, 1, 0, 1])
    -0.5
    """
    return compute_adjusted_rand_index(_tabulate_labelings(a, b))


def compute_adequacy(contingency: Array) -> float:
    """Return the adequacy of a contingency matrix."""
    for matrix in (contingency, contingency.T):
        best_columns = matrix.argmax(axis=1).tolist()
        if len(set(best_columns)) == len(best_columns):  # The maxima are an optimal matching.
            return float(matrix.max(axis=1).sum() / matrix.sum())
    from scipy.optimize import linear_sum_assignment  # This takes longer than a small clustering.

    matching = linear_sum_assignment(contingency, maximize=True)
    return float(contingency[matching].sum() / contingency.sum())


def compute_adjusted_rand_index(contingency: Array) -> float:
    """Return the adjusted Rand index of a contingency matrix."""
    pairs_in_both = _count_ordered_pairs(contingency[contingency > 1])
    pairs_in_a = _count_ordered_pairs(contingency.sum(axis=1))
    pairs_in_b = _count_ordered_pairs(contingency.sum(axis=0))
    n_pairs = _count_ordered_pairs(contingency.sum(keepdims=True)[0])
    numerator = 2 * (pairs_in_both * n_pairs - pairs_in_a * pairs_in_b)
    denominator = (pairs_in_a + pairs_in_b) * n_pairs - 2 * pairs_in_a * pairs_in_b
    return numerator / denominator if denominator else 1.0


def _count_ordered_pairs(sizes: Array) -> int:
    """Return a Python int: products of pair counts overflow int64 from 100,000 rows."""
    return sum(size * (size - 1) for size in sizes.tolist())


def _tabulate_labelings(a: ArrayLike, b: ArrayLike) -> Array:
    (classes_a, codes_a), (classes_b, codes_b) = encode_labels(a, "a"), encode_labels(b, "b")
    if len(codes_a) != len(codes_b):
        raise InputError(f"a has {len(codes_a):,} labels, but b has {len(codes_b):,}.")
    if len(codes_a) == 0:
        raise InputError("a and b have no labels.")
    if len(classes_a) * len(classes_b) > MAX_CONTINGENCY_CELLS:
        raise InputError(
            f"a has {len(classes_a):,} distinct labels and b has {len(classes_b):,}; their "
            f"contingency matrix exceeds the limit of {MAX_CONTINGENCY_CELLS:,} cells."
        )
    return compute_contingency_matrix(codes_a, codes_b, (len(classes_a), len(classes_b)))
