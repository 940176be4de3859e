"""The methods of a result that derive from the sums of its clusters."""

from typing import Any

import numpy as np

from wavemedoids.exceptions import Option, OptionError
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.utils.types import Array, DataFrame


class ClusterSumsMixin:
    """Methods that need the second pass, which an assignment runs only if it has `previous`."""

    _analysis: Analysis

    def group_sums(self, *, as_frame: bool = False) -> Array | DataFrame:
        """Return the sum of each cluster's curves.

        Parameters
        ----------
        as_frame : bool, default=False
            Whether to return a DataFrame with a time index and a column per cluster.

        Returns
        -------
        ndarray of shape (n_clusters, [n_channels,] n_points), or DataFrame
            The sums, in float64. Curves of unequal length are first stretched to the longest.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).group_sums().tolist()
        [[0.0, 3.0], [0.0, 9.0]]
        """
        return self._convert_curves(self._get_statistics()["totals"].curve_sums.copy(), as_frame)

    def group_means(self, *, as_frame: bool = False) -> Array | DataFrame:
        """Return the mean of each cluster's curves.

        Parameters
        ----------
        as_frame : bool, default=False
            Whether to return a DataFrame with a time index and a column per cluster.

        Returns
        -------
        ndarray of shape (n_clusters, [n_channels,] n_points), or DataFrame
            The means, in float64; NaN for an empty cluster.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).group_means().tolist()
        [[0.0, 1.5], [0.0, 9.0]]
        """
        sizes = np.where(self._analysis.data.sizes, self._analysis.data.sizes, np.nan)
        return self._convert_curves((self.group_sums().T / sizes).T, as_frame)

    def group_table(self) -> DataFrame:
        """Return the content of groups.csv: each cluster's load figures and description.

        Returns
        -------
        DataFrame
            Indexed by cluster. A column's name ends in its unit, if that is known.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> table = wm.cluster_curves([[0, 1], [0, 3], [0, 12]], 2).group_table()
        >>> table["share_of_total"].tolist()
        [0.25, 0.75]
        """
        from wavemedoids.api.frames import build_cluster_frame

        return build_cluster_frame(self._get_cluster_table())

    def group_profiles(self) -> DataFrame:
        """Return each cluster's mean day per curve, in the input's unit.

        Returns
        -------
        DataFrame of shape (points_per_day, n_clusters)
            Indexed by the time since midnight.

        Raises
        ------
        OptionError
            If the length of a day is unknown, or the curves are shorter than a day.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> result = wm.cluster_curves([[1, 5, 3, 7]], 1, points_per_day=2)
        >>> result.group_profiles()[0].tolist()
        [2.0, 6.0]
        """
        from wavemedoids.api.frames import build_mean_day_frame

        return build_mean_day_frame(self._get_cluster_table(), self._analysis.data)

    def typical_profiles(self) -> DataFrame:
        """Return each cluster's mean day per curve by season and day type, in the input's unit.

        Returns
        -------
        DataFrame
            Indexed by the time since midnight, with a column for each `cluster`, `season` and
            `day_type` that has readings. Winter is December to February, or June to August in the
            southern `hemisphere`. The day types are "weekday", "saturday" and "sunday".

        Raises
        ------
        OptionError
            If the curves have no dates, or are shorter than a day.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> from wavemedoids.datasets import simulate_households
        >>> result = wm.cluster_curves(simulate_households(20, 7 * 48), 3, by="profile")
        >>> result.typical_profiles()[0, "winter", "sunday"].shape
        (48,)
        """
        from wavemedoids.api.frames import build_typical_profile_frame

        return build_typical_profile_frame(self._get_cluster_table())

    def _evaluate(self, name: str) -> Any:
        """Return a collective property of the analysis. An error is raised on all ranks."""
        with self._analysis.communicator:
            return getattr(self._analysis, name)

    def _get_statistics(self) -> dict[str, Any]:
        statistics: dict[str, Any] = self._evaluate("statistics")
        if "totals" not in statistics:
            raise OptionError(
                t"This assignment only labeled its curves. For the sums of the clusters, pass "
                t"{Option('previous')} with an earlier result or its directory."
            )
        return statistics

    def _get_cluster_table(self) -> Any:
        self._get_statistics()
        return self._evaluate("summary").cluster_table

    def _convert_curves(self, curves: Array, as_frame: bool) -> Array | DataFrame:
        if not as_frame:
            return curves.reshape(len(curves), *self._analysis.data.schema.curve_shape)
        from wavemedoids.api.frames import build_curve_frame

        return build_curve_frame(curves, self._analysis.data)
