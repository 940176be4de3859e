"""`choose_k`: evaluate each k on a bounded sample, and recommend one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import batched, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances import (
    PRECOMPUTED,
    CurvesLike,
    Metric,
    MetricLike,
    MetricParams,
    pairwise_distances,
)
from wavemedoids.distances.registry import resolve_metric_or_precomputed
from wavemedoids.distances.shapes import check_curve_array, pack_curves
from wavemedoids.evaluation.agreement import adjusted_rand_index
from wavemedoids.evaluation.stability import EvaluationSample, KEvaluation, KScore, RandomStream
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.medoids import KMedoidsOptions, assign_to_nearest, fit_kmedoids
from wavemedoids.medoids.options import MAX_CLUSTERS, check_cluster_count
from wavemedoids.parallel.communicator import Comm
from wavemedoids.parallel.context import ExecutionContext, open_context
from wavemedoids.parallel.distributed import DistributedRows
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import get_thread_count, run_tasks
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.formatting import format_count
from wavemedoids.utils.types import Array, Seed
from wavemedoids.utils.validation import check_matrix, resolve_seed

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_K_VALUES = 1000
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 400, 3000, 10
MAX_SAMPLE_COST = 8.0  # of all pairs in the sample, by `Metric.estimate_pair_cost`
MIN_CACHED_PAIR_COST = 1e-9  # above this, the sample's distance matrix is computed once
MIN_STABILITY, MIN_SILHOUETTE = 0.8, 0.25
MIN_EQUIVALENT_RAND_INDEX = 0.95


@dataclass(frozen=True)
class KSelectionResult:
    """The result of `choose_k`. Printing it shows the table and the reason.

    Attributes
    ----------
    k : int
        The recommended `n_clusters`, including any clusters that contain only outliers.
    n_groups : int
        The number of those clusters that are not outlier clusters.
    reason : str
        The rule that selected `k`, and a note if `k` is at the edge of the range.
    table : list of KScore
        The scores of each k, in ascending order.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> result = wm.choose_k([[0], [0], [0], [5], [5], [5]], range(2, 5), random_state=0)
    >>> result.k, result.n_groups, [score.k for score in result.table]
    (2, 2, [2, 3, 4])
    """

    k: int
    n_groups: int
    reason: str
    table: list[KScore]

    def __repr__(self) -> str:
        return f"<KSelectionResult: k={self.k}, of {self.table[0].k} to {self.table[-1].k}>"

    def _repr_html_(self) -> str:
        return render_html_view(self, self._get_columns(), [self.reason])

    def __str__(self) -> str:
        lines = [
            f"{'*' if row.k == self.k else ' '}{row.k:4}{row.distortion:12.5g}"
            f"{row.silhouette:12.2f}{row.stability:11.2f}{row.smallest:11,}"
            for row in self.table
        ]
        header = "    k  distortion  silhouette  stability   smallest"
        return "\n".join([header, *lines, self.reason])

    def to_frame(self) -> DataFrame:
        """Return `table` as a DataFrame.

        Returns
        -------
        DataFrame
            Indexed by `k`, with a column for each other field of `KScore`.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> result = wm.choose_k([[0], [1], [2], [10], [11], [12]], [2, 3], random_state=0)
        >>> result.to_frame()["distortion"].to_dict()
        {2: 4.0, 3: 3.0}
        """
        import pandas as pd

        return pd.DataFrame(self._get_columns()).set_index("k")

    def _get_columns(self) -> dict[str, list[Any]]:
        return {f.name: [getattr(score, f.name) for score in self.table] for f in fields(KScore)}


def choose_k(
    X: CurvesLike,
    ks: Iterable[int] = range(2, 13),
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    random_state: Seed = None,
    comm: Comm = None,
    n_threads: int | None = None,
) -> KSelectionResult:
    """Score several numbers of clusters, and recommend one.

    The recommendation is the largest k whose clusters are stable and well separated, or else the
    k with the highest silhouette times stability. Outlier clusters do not count.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows, as for `kmedoids`. Above 3,000 rows, the medoids, silhouette and stability come
        from a sample; the distortion and the cluster sizes are still those of all rows.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    ks : iterable of int, default=range(2, 13)
        Up to 1,000 numbers of clusters. Those above `n_rows` are skipped.
    metric : str or callable, default="euclidean"
        A metric of `pairwise_distances`, or "precomputed".
    p : float, optional
        The exponent of `metric="minkowski"`: at least 1, and 2 by default.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    random_state : int, Generator or RandomState, optional
        A seed gives the same result on any number of threads and ranks.
    comm : mpi4py.MPI.Intracomm, optional
        Every rank passes its own rows; the input is their concatenation in rank order.
    n_threads : int, optional
        By default all usable cores, divided among the ranks of a node.

    Returns
    -------
    KSelectionResult
        The recommended `k`, the `reason`, and the `table` of scores.

    Raises
    ------
    OptionError
        If an option is invalid, or every value in `ks` exceeds `n_rows`.
    InputError
        If `X` has an invalid shape or value.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 15 * np.eye(3).repeat(30, axis=0)
    >>> wm.choose_k(X, range(2, 6), random_state=0).k
    3
    """
    with open_context(comm, n_threads) as context:
        if not isinstance(ks, Iterable):
            raise OptionError(t"{Option('ks')} must be an iterable, like range(2, 13); got {ks!r}.")
        metric = resolve_metric_or_precomputed(metric, metric_params, p=p, window=window)
        communicator = context.communicator
        seed = communicator.broadcast(resolve_seed(random_state))
        curves = check_curve_array(
            X, "X", channel_axis, resample, allow_empty=communicator.size > 1
        )
        metric, (rows,) = pack_curves(metric, [curves], communicator.allgather)
        return select_k(rows, check_k_values(ks, "ks"), metric, seed, context)


def check_k_values(value: int | Iterable[int], name: str) -> list[int]:
    """Return the option `name`, an integer or an iterable of them, as a sorted list of integers."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [check_cluster_count(value, name)]
    ks = [check_cluster_count(k, name) for k in islice(value, MAX_K_VALUES + 1)]
    if not 0 < len(ks) <= MAX_K_VALUES:
        raise OptionError(t"{Option(name)} must contain from 1 to {MAX_K_VALUES:,} values.")
    ks = sorted(set(ks))
    if sum(ks) > MAX_CLUSTERS:
        raise OptionError(
            t"The values of {Option(name)} add up to {sum(ks):,} clusters, and the limit is "
            t"{MAX_CLUSTERS:,}. Pass fewer, such as 5, 10, 20, 50, 100, then those near the best."
        )
    return ks


def select_k(
    X: ArrayLike, ks: list[int], metric: Metric | str, seed: int, context: ExecutionContext
) -> KSelectionResult:
    """Run `choose_k` with resolved arguments; `ks` is a result of `check_k_values`. Collective."""
    communicator, evaluations = context.communicator, []
    data = DistributedRows(check_matrix(X, allow_empty=communicator.size > 1), None, context)
    if ks[0] > data.n_rows:
        raise OptionError(t"{Option('ks')} starts at {ks[0]:,}, but X has {data.n_rows:,} rows.")
    ks = [k for k in ks if k <= data.n_rows]
    sample = _draw_evaluation_sample(data, metric, ks[-1], seed)
    batch_size = communicator.broadcast(get_thread_count(context.n_threads)) * communicator.size
    with track_progress("Choosing k", len(ks), "values") as update_progress:
        for batch in batched(ks, batch_size, strict=False):
            evaluations += _evaluate_k_values(batch, data, metric, sample)
            update_progress(len(batch))
    return _recommend_k(sorted(evaluations, key=lambda evaluation: evaluation.score.k))


def _draw_evaluation_sample(
    data: DistributedRows, metric: Metric | str, max_k: int, seed: int
) -> EvaluationSample:
    """Return the same sample on all ranks."""
    # A uniform sample would miss the outliers that get their own medoid. One full fit finds them.
    fit = fit_kmedoids(data.rows, max_k, metric, KMedoidsOptions(n_init=1), seed, data.context)
    cost = 0 if isinstance(metric, str) else metric.estimate_pair_cost(data.rows.shape[1])
    size = min(math.isqrt(int(MAX_SAMPLE_COST / cost)) if cost else data.n_rows, MAX_SAMPLE_ROWS)
    size = max(size, MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * max_k)
    uniform = data.draw_sample(size, np.random.default_rng([seed, RandomStream.SAMPLE]))
    indices = np.union1d(uniform.indices, fit.medoids)
    uniform_indices, weights = np.searchsorted(indices, uniform.indices), None
    if size < data.n_rows:
        weights = np.ones(len(indices))
        weights[uniform_indices] = uniform.weights

    context = ExecutionContext(n_threads=data.context.n_threads)
    if isinstance(metric, str):
        X = data.rows[np.ix_(indices, indices)]
    else:
        X = data.allgather_rows(data.rows.astype(fit.distances.dtype, copy=False), indices)
        if metric.is_expensive or not metric.is_thread_safe or cost > MIN_CACHED_PAIR_COST:
            X = pairwise_distances(X, metric=metric, n_threads=context.n_threads)
            metric = PRECOMPUTED
    return EvaluationSample(metric, X, indices, weights, uniform_indices, seed, context)


def _evaluate_k_values(
    ks: tuple[int, ...], data: DistributedRows, metric: Metric | str, sample: EvaluationSample
) -> list[KEvaluation]:
    """Distribute `ks` over the ranks. All ranks compute each k's totals over the whole input."""
    communicator, n_threads = data.communicator, data.context.n_threads
    local_ks = ks[communicator.rank :: communicator.size]
    fits = run_tasks(lambda index: sample.fit_medoids(local_ks[index]), len(local_ks), n_threads)
    if sample.weights is None:
        totals = [(np.bincount(fit.labels), fit.distortion) for fit in fits]
    else:
        gathered = communicator.allgather([sample.indices[fit.medoids] for fit in fits])
        by_rank = [[_compute_totals(data, metric, rows) for rows in part] for part in gathered]
        totals = by_rank[communicator.rank]
    evaluations = run_tasks(
        lambda i: sample.evaluate_labels(fits[i].labels, *totals[i]), len(fits), n_threads
    )
    return [evaluation for part in communicator.allgather(evaluations) for evaluation in part]


def _compute_totals(
    data: DistributedRows, metric: Metric | str, medoids: Array
) -> tuple[Array, float]:
    """Return the cluster sizes and the distortion."""
    if isinstance(metric, str):
        costs = data.rows[:, medoids]
        labels, distances = costs.argmin(axis=1), costs.min(axis=1).astype(np.float64)
    else:
        centers = data.allgather_rows(data.rows, medoids)
        labels, distances = assign_to_nearest(data.rows, centers, metric, data.context.n_threads)
    sizes = data.communicator.allreduce_sum(np.bincount(labels, minlength=len(medoids)))
    return sizes, data.sum_reproducibly(distances)


def _recommend_k(evaluations: list[KEvaluation]) -> KSelectionResult:
    table = [evaluation.score for evaluation in evaluations]
    splits = [evaluation for evaluation in evaluations if evaluation.n_groups > 1]
    if not splits:
        reason = "k = 1: each k only isolates outliers. Try larger k or scale-invariant features."
        return KSelectionResult(1, 1, reason, table)

    stable = [split for split in splits if split.score.stability >= MIN_STABILITY]
    if separated := [split for split in stable if split.is_separated]:
        best = max(separated, key=lambda split: split.n_groups)
        rule = "it has the most clusters that are all stable and well separated"
        finer = (split for split in stable if split.n_groups > best.n_groups)
        best_finer = max(finer, key=lambda split: split.inlier_silhouette, default=best)
        if best_finer.inlier_silhouette > best.inlier_silhouette:
            best = best_finer
            rule = "it is stable, with a higher silhouette than the largest well separated k"
    else:
        # Stability varies with the seed. It therefore has no threshold here, and does not decide
        # between values of k that have the same number of main clusters.
        best = max(splits, key=lambda split: split.inlier_silhouette * split.score.stability)
        candidates = [split for split in splits if split.n_groups == best.n_groups]
        best = max(candidates, key=lambda split: split.inlier_silhouette)
        rule = (
            "no k is both stable and well separated, and this number of main clusters has the "
            "highest silhouette times stability"
        )
    if not separated and best.inlier_silhouette < MIN_SILHOUETTE and table[0].k == 1:
        return KSelectionResult(1, 1, "k = 1: no larger k gives separate clusters.", table)

    selected = next(evaluation for evaluation in evaluations if _is_equivalent(evaluation, best))
    score, n_groups = selected.score, selected.n_groups
    scores = f"stability {score.stability:.2f}, silhouette {score.silhouette:.2f}"
    reason = f"k = {score.k}: {rule} ({scores})."
    if score.k > n_groups:
        outliers = format_count(selected.n_outliers, "outlier")
        reason += f" It has {n_groups} main clusters, and {score.k - n_groups} more for {outliers}."
    if best is not selected:
        reason += f" k = {best.score.k} differs from it only in its outlier clusters."
    return KSelectionResult(score.k, n_groups, reason + describe_edge(score.k, table), table)


def describe_edge(k: int, table: list[KScore]) -> str:
    """Return a sentence if `k` is the smallest or the largest of several evaluated values."""
    if len(table) == 1 or table[0].k < k < table[-1].k:
        return ""
    if k > table[0].k:
        return " It lies at the upper edge of the range, so a larger k may fit better."
    advice = ", so a smaller k may fit better" if k > 2 else ""
    return f" It lies at the lower edge of the range{advice}."


def _is_equivalent(evaluation: KEvaluation, best: KEvaluation) -> bool:
    """Return True if the two clusterings differ only in their outlier clusters."""
    if evaluation.n_groups != best.n_groups:
        return False
    rand_index = adjusted_rand_index(evaluation.labels[best.inliers], best.labels[best.inliers])
    return rand_index > MIN_EQUIVALENT_RAND_INDEX
