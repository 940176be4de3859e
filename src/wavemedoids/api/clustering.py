"""`Clustering`: the result of `cluster_curves`, with the curves and tables of its clusters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids.api.results import Assignment
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.utils.types import Array, DataFrame, Figure


class Clustering(Assignment):
    """The result of `cluster_curves`: an `Assignment` with clusters numbered by descending size.

    `summary`, `group_sums`, `group_means`, `plot`, `save` and pickling share a second pass over
    the input. If the input changed before it, they raise `InputError`.

    Attributes
    ----------
    seed : int
        The `random_state` that reproduces this result.
    method : str
        The k-medoids method that ran.
    converged : bool
        Whether the search ended because no swap improved the distortion.
    choice : KSelectionResult or None
        The result of `choose_k`, if `n_clusters` had several values.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> result = wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2, random_state=7)
    >>> result.labels.tolist(), result.seed
    ([0, 0, 1], 7)
    """

    def __init__(self, analysis: Analysis, input_paths: Sequence[Path] = ()) -> None:
        super().__init__(analysis, input_paths)
        object.__setattr__(self.model, "_input_paths", input_paths)
        search = analysis.data.search
        assert search is not None
        self.seed, self.method = search.seed, search.method
        self.converged, self.choice = search.converged, search.k_selection

    def assign(self, source: Any, **options: Any) -> Assignment:
        """Label new curves with these clusters, and compare their labels with these by id.

        Parameters
        ----------
        source : array-like of shape (n_curves, n_points), DataFrame, Curves, path or list of paths
            The curves: any input of `read_curves`.
        **options
            The keywords of `Model.assign`, which also lists the errors.

        Returns
        -------
        Assignment
            The labels. An excluded curve has the label -1.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).assign([[0, 8]]).labels.tolist()
        [1]
        """
        options.setdefault("previous", self)
        return self.model.assign(source, **options)

    def medoid_curves(self, *, as_frame: bool = False) -> Array | DataFrame:
        """Return each cluster's medoid, with its gaps imputed.

        Parameters
        ----------
        as_frame : bool, default=False
            Whether to return a DataFrame with a time index and a column per cluster.

        Returns
        -------
        ndarray of shape (n_clusters, [n_channels,] n_points), or DataFrame
            The curves at the rows `medoids` of the input. A shorter one is padded with NaN.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> wm.cluster_curves([[0, 1], [0, 2], [0, 4]], 1).medoid_curves().tolist()
        [[0.0, 2.0]]
        """
        return self._convert_curves(np.array(self._analysis.medoid_curves), as_frame)

    def plot(self) -> Figure | None:
        """Draw the report's charts of the clusters.

        Returns
        -------
        matplotlib.figure.Figure or None
            The figure; under MPI, None on the ranks other than 0.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> type(wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).plot()).__name__
        'Figure'
        """
        with self._analysis.communicator as communicator:
            data = self._analysis.report_data
            if data is None or communicator.rank:
                return None
            from wavemedoids.output.report.figure import draw_figure

            return draw_figure(data)
