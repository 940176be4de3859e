"""`cluster_curves` and `load`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wavemedoids.api.clustering import Clustering
from wavemedoids.api.results import Model
from wavemedoids.distances import MetricLike, MetricParams
from wavemedoids.distances.metrics.callable import MetricFunction
from wavemedoids.features import WaveletLike
from wavemedoids.parallel.communicator import Comm
from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.classes import ClassesLike
from wavemedoids.pipeline.clustering import run_clustering
from wavemedoids.pipeline.customers import open_customers
from wavemedoids.pipeline.options import FEATURE_OPTIONS, SEARCH_OPTIONS, ClusteringOptions
from wavemedoids.pipeline.serialization import read_model
from wavemedoids.readers import open_curves
from wavemedoids.readers.input_paths import list_input_paths
from wavemedoids.utils.types import Seed


def cluster_curves(
    source: Any,
    n_clusters: int | Iterable[int],
    *,
    by: str | None = None,
    wavelet: WaveletLike | None = None,
    transform: str | None = None,
    kind: str | None = None,
    period: str | None = None,
    points_per_day: int | None = None,
    metric: MetricLike | None = None,
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    scale_channels: bool | None = None,
    method: str = "auto",
    n_init: int | str = "auto",
    merge: str = "medoids",
    refine: bool = True,
    n_subsamples: int | None = None,
    subsample_size: int | None = None,
    subsample_method: str = "fasterpam",
    exclude_suspect: bool = False,
    classes: ClassesLike | None = None,
    metadata: Any = None,
    random_state: Seed = None,
    comm: Comm = None,
    n_threads: int | None = None,
    **reading: Any,
) -> Clustering:
    """Cluster curves around medoids. They are read in batches, in memory of a bounded size.

    Parameters
    ----------
    source : array-like, list of curves, DataFrame, Curves, path or list of paths
        Any input of `read_curves`, such as an array of shape (n_curves, n_points) or (n_curves,
        n_channels, n_points). NaN is a gap. Unequal lengths need `resample`, or an elastic
        `metric` under "raw" or "shape".
    n_clusters : int or iterable of int
        The number of clusters. From several, such as ``range(2, 13)``, `choose_k` selects one.
    by : {"energy", "profile", "pattern", "rhythm", "timing", "shape", "day-mix", "raw"}, optional
        The recipe that reduces a curve to features: use "profile" for meters, and "pattern" for
        other curves. The default is "energy", or "timing" for curves that were cut per day or
        week, and with `period`.
    wavelet : str or pywt.Wavelet, optional
        An orthogonal wavelet, in place of "db3" under "energy" and "haar" under the others.
    transform : {"dwt", "modwt"}, optional
        The wavelet transform, in place of "dwt" under "energy" and "modwt" under "rhythm".
    kind : str, optional
        The `kind` of `wavelet_features`, in place of "norm" under "energy" and "relative" under
        "rhythm".
    period : {"day", "week"}, optional
        Whether "profile", "timing" and "shape" compare the mean day or the mean week. The default
        is "day", or "week" for curves that were cut per week.
    points_per_day : int, optional
        The number of points in a day, for an input without timestamps.
    metric : str or callable, optional
        A metric of `pairwise_distances`, which compares the features. The default is "euclidean",
        or "dtw" under ``by="shape"``.
    p : float, optional
        The exponent of "minkowski": at least 1, and 2 by default.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the number of features. For "dtw"
        the default is 0.1, or a seventh of that for ``by="shape"`` with ``period="week"``.
    metric_params : dict, optional
        Parameters of the metric, such as ``{"c": 1.0}`` or ``{"radius": 5}``. The model keeps them.
    scale_channels : bool, optional
        Whether a recipe that depends on size gives all channels equal weight. By default it does,
        unless the channels share a known unit or, under "raw", spreads within a factor of 10.
    method : {"auto", "fasterpam", "pam", "subsample"}, default="auto"
        The search of `kmedoids`. "auto" is "fasterpam", or "subsample" for large inputs.
    n_init : int or "auto", default="auto"
        The number of initializations of the search, of which the best result is kept.
    merge : {"medoids", "median", "mean"}, default="medoids"
        How the medoids of the subsamples are merged.
    refine : bool, default=True
        Whether the merged medoids are then improved on all curves.
    n_subsamples : int, optional
        The number of subsamples; by default it depends on the size of the input.
    subsample_size : int, optional
        The number of curves in each subsample; by default it depends on `n_clusters`.
    subsample_method : {"fasterpam", "pam"}, default="fasterpam"
        The search within each subsample.
    exclude_suspect : bool, default=False
        Whether to exclude the meters that `check_curves` flags. A cumulative register among dated
        interval meters is excluded in any case, unless ``registers="keep"``.
    classes : mapping from id to class, sequence of length n_curves, or path, optional
        Known classes, which the summary compares with the clusters. By default the input's own.
    metadata : DataFrame or path, optional
        A customer table with the ids of the curves, or of their meters, in a column or the index.
        `group_metadata` and the report relate its other columns to the clusters.
    random_state : int, Generator or RandomState, optional
        One seed gives the same clusters on any number of threads and ranks. By default a new seed
        is drawn, which the result records.
    comm : mpi4py.MPI.Intracomm, optional
        All ranks pass the same arguments, and each receives the labels of its own `rows`.
    n_threads : int, optional
        The number of threads; by default this rank's fraction of the usable cores.
    **reading
        The options of `read_curves`, such as ``per="day"``.

    Returns
    -------
    Clustering
        Clusters are numbered by descending size. An excluded curve has the label -1.

    Raises
    ------
    OptionError
        If an option is invalid, or `n_clusters` exceeds the number of distinct valid curves.
    InputError
        If `source` cannot be read, is ambiguous, or contains infinity.

    See Also
    --------
    WaveMedoids : The same as a scikit-learn estimator.
    kmedoids : The search, for rows that are already features.

    References
    ----------
    .. [1] B. Auder and J. Cugliari, "Parallélisation de l'algorithme des k-médoïdes. Application
       au clustering de courbes", 2014.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> curves = [[0, 1, 0, 1], [0, 2, 0, 2], [3, 0, 3, 0], [0, 0, 4, 4], [7, 7, 7, 7]]
    >>> wm.cluster_curves(curves, 2, by="rhythm").labels.tolist()
    [0, 0, 0, 1, -1]
    """
    arguments = locals()
    keywords = {name: arguments[name] for name in (*FEATURE_OPTIONS, *SEARCH_OPTIONS)}
    with open_context(comm, n_threads) as context:
        options = ClusteringOptions.from_keywords(
            n_clusters, random_state, exclude_suspect, **keywords, **reading
        )
        curves = open_curves(source, options.read, context)
        customers = open_customers(metadata, curves, context.communicator)
        analysis = run_clustering(curves, options, context, classes, customers)
        return Clustering(analysis, list_input_paths(source, classes, metadata))


def load(path: str | os.PathLike[str], *, metric: MetricFunction | None = None) -> Model:
    """Read a saved model. The file is plain JSON, and no code in it is ever executed.

    Parameters
    ----------
    path : path-like
        A result directory, or a model file.
    metric : callable, optional
        The metric, if the model was fitted with a function, which the file cannot store.

    Returns
    -------
    Model
        The model, whose `assign` labels new curves.

    Raises
    ------
    InputError
        If `path` has no model, or one that is corrupt, has a newer format or requires `metric`.
    OptionError
        If `metric` is passed for a model that stores its own.

    Examples
    --------
    >>> import tempfile
    >>> import wavemedoids as wm
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).save(directory)
    ...     model = wm.load(directory)
    >>> model.assign([[0, 8]]).labels.tolist()
    [1]
    """
    return Model(**vars(read_model(Path(path), metric)))
