"""`Model` and `Assignment`: facades over the pipeline's data and the output."""

import os
import reprlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids.api.cluster_sums import ClusterSumsMixin
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.output.cluster_tables import build_cluster_columns
from wavemedoids.output.directory import write_result
from wavemedoids.output.previous_labels import create_label_reader
from wavemedoids.parallel.communicator import Comm
from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.assignment import run_assignment
from wavemedoids.pipeline.classes import ClassesLike
from wavemedoids.pipeline.customers import open_customers
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.serialization import serialize_model
from wavemedoids.pipeline.transitions import create_stored_reader
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.input_paths import list_input_paths
from wavemedoids.utils.atomic import open_atomic_file
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.types import Array, DataFrame


class Model(ModelData):
    """A recipe, a metric and the medoids' features: `Clustering.model`, or the result of `load`.

    Attributes
    ----------
    recipe : Recipe
        How a curve is reduced to features.
    metric : Metric
        How features are compared.
    n_clusters : int
        The number of clusters.
    n_points : int
        The length of the curves.
    grid : TimeGrid or None
        The times of their points, if known.
    unit : str or None
        Their unit, if known. `assign` converts new curves to it.
    channels : tuple of str or None
        The names of their channels, if known.
    read_options : dict
        The options of `read_curves` that defined the curves, which `assign` applies again.
    medoids : ndarray of shape (n_clusters,)
        Each cluster's medoid, as a row of the input on which the model was fitted.
    medoid_ids : list of str
        The medoids' ids.
    centers : ndarray of shape (n_clusters, n_features)
        The medoids' features.
    exclude_suspect : bool
        Whether `assign` excludes the meters that `check_curves` flags.
    is_cropped : bool
        Whether its period was cut from a longer input, which `assign` then cuts in the same way.
    directory : Path or None
        The result directory from which `load` read it.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).model
    <Model: 2 clusters by energy, 2 points>
    """

    _input_paths: Sequence[Path] = ()  # the files of the fit, which `save` does not replace

    def __repr__(self) -> str:
        return f"<Model: {self.n_clusters} clusters by {self.recipe.by}, {self.n_points:,} points>"

    def _repr_html_(self) -> str:
        columns = {"cluster": range(self.n_clusters), "medoid": self.medoid_ids}
        return render_html_view(
            self, columns, [f"It compares curves by {self.recipe.description}."]
        )

    def assign(
        self,
        source: Any,
        *,
        previous: Assignment | str | os.PathLike[str] | None = None,
        exclude_suspect: bool | None = None,
        classes: ClassesLike | None = None,
        metadata: Any = None,
        comm: Comm = None,
        n_threads: int | None = None,
        **reading: Any,
    ) -> Assignment:
        """Label each curve with the cluster of its nearest medoid, batch by batch.

        A recipe that compares the mean day or week takes any number of whole days or weeks. For the
        others, timestamped input is cut to the model's length, from its weekday and time of day.

        Parameters
        ----------
        source : array-like of shape (n_curves, n_points), DataFrame, Curves, path or list of paths
            The curves: any input of `read_curves`. NaN is a gap.
        previous : Assignment or path, optional
            An earlier result of this model, or its directory; by default the model's `directory`.
            The new result then has each id's previous cluster, the clusters' sums and a report.
        exclude_suspect : bool, optional
            Whether to exclude the meters that `check_curves` flags; by default as in the fit.
        classes : mapping from id to class, sequence of length n_curves, or path, optional
            Known classes, which the summary compares with the clusters. By default the input's.
        metadata : DataFrame or path, optional
            A customer table with the ids of the curves or their meters, in a column or the index.
            `group_metadata` and the report relate its other columns to the clusters.
        comm : mpi4py.MPI.Intracomm, optional
            All ranks pass the same arguments, and each receives the labels of its own `rows`.
        n_threads : int, optional
            The number of threads; by default this rank's fraction of the usable cores.
        **reading
            The options of `read_curves`. They override the model's `read_options`.

        Returns
        -------
        Assignment
            The labels. An excluded curve has the label -1.

        Raises
        ------
        InputError
            If `source` cannot be read, or cannot be aligned with the model's length and times.
        OptionError
            If an option is invalid.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> model = wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).model
        >>> model.assign([[0, 8], [0, 3]]).labels.tolist()
        [1, 0]
        """
        with open_context(comm, n_threads) as context:
            options = ReadOptions.from_keywords(**reading)
            curves = open_curves(source, options, context, defaults=self.read_options)
            customers = open_customers(metadata, curves, context.communicator)
            if isinstance(previous, Assignment):
                read_previous = create_stored_reader(
                    previous._analysis.data, self, context.communicator
                )
            else:
                read_previous = create_label_reader(self, previous)
            analysis = run_assignment(
                self, curves, context, classes, customers, read_previous, exclude_suspect
            )
            return Assignment(analysis, list_input_paths(source, classes, metadata))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically, as a JSON file that `load` reads.

        Parameters
        ----------
        path : path-like
            The file. If it exists and is not an input of the fit, it is replaced and keeps its
            permissions.

        Examples
        --------
        >>> import tempfile
        >>> import wavemedoids as wm
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).model.save(f"{directory}/m.json")
        ...     wm.load(f"{directory}/m.json").n_clusters
        2
        """
        with open_atomic_file(Path(path), self._input_paths) as file:
            file.write(serialize_model(self).encode())


class Assignment(ClusterSumsMixin):
    """The cluster of each curve: the result of `Model.assign`. As an array, it is its `labels`.

    Under MPI, `labels`, `distances`, `ids` and `set_aside` cover this rank's `rows`. The other
    attributes are equal on all ranks, and all ranks must call a method together.

    A pickled copy does not contain the input, and all its methods work. Under MPI the copy cannot
    be saved, and its other methods work only if they were called before pickling.

    Attributes
    ----------
    labels : ndarray of int32
        Each curve's cluster, or -1 if the curve was excluded.
    distances : ndarray of float
        From each curve's features to its medoid's, or NaN if the curve was excluded.
    margins : ndarray of float or None
        The distance to the second-nearest medoid minus `distances`; None for a `Clustering`.
    ids : ndarray
        Each curve's id, or its row index if the input has no ids.
    set_aside : dict of int to str
        The reason for each curve's exclusion, by its row in the input.
    rows : range
        The rows of the input that `labels` covers: all, except under MPI.
    n_curves : int
        The number of curves in the whole input.
    n_clusters : int
        The number of clusters.
    sizes : ndarray of shape (n_clusters,)
        The number of curves in each cluster.
    distortion : float
        The sum of the distances.
    medoids : ndarray of shape (n_clusters,)
        Each cluster's medoid, as a row of the input on which the model was fitted.
    model : Model
        The model, which labels more curves.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> assignment = wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).assign([[0, 8], [0, 7]])
    >>> assignment.sizes.tolist()
    [0, 2]
    """

    def __init__(self, analysis: Analysis, input_paths: Sequence[Path] = ()) -> None:
        self._analysis, self._input_paths, data = analysis, input_paths, analysis.data
        self.labels, self.distances, self.rows = data.labels, data.distances, data.rows
        self.sizes, self.distortion, self.medoids = data.sizes, data.distortion, data.model.medoids
        self.margins = data.margins
        self.n_curves, self.n_clusters = data.schema.n_curves, data.model.n_clusters
        self.model = data.model if isinstance(data.model, Model) else Model(**vars(data.model))

    @cached_property
    def ids(self) -> Array:
        """Each curve's id, or its row index as text if the input has no ids."""
        return self._analysis.data.metadata.get_ids(slice(self.rows.start, self.rows.stop))

    @property
    def set_aside(self) -> dict[int, str]:
        """The reason for each curve's exclusion, by its row in the input."""
        return self._analysis.data.get_exclusion_reasons()

    def __len__(self) -> int:
        return len(self.labels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.labels, dtype, copy=copy)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}: {self.n_curves:,} curves by {self.model.recipe.by} in "
            f"clusters of {reprlib.repr(self.sizes.tolist())}, "
            f"{self.n_curves - self.sizes.sum():,} excluded, distortion {self.distortion:.6g}>"
        )

    def _repr_html_(self) -> str:
        columns: dict[str, Any] = {"cluster": range(self.n_clusters), "curves": self.sizes}
        columns["medoid"] = self.model.medoid_ids
        if len(self.rows) < self.n_curves:  # Under MPI the summary is collective.
            return render_html_view(self, columns)
        summary = self._evaluate("summary")
        if summary.cluster_table:
            table = build_cluster_columns(summary.cluster_table).items()
            columns = {name: values for name, values in table if not (values != values).all()}
        return render_html_view(self, columns, [str(summary.explained_variance), *summary.notes])

    def to_frame(self) -> DataFrame:
        """Return the content of labels.csv. Under MPI it covers this rank's `rows`.

        Returns
        -------
        DataFrame
            Indexed by id, with each curve's `cluster` and `distance`, and the file's other columns.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).to_frame()["cluster"].tolist()
        [0, 0, 1]
        """
        from wavemedoids.api.frames import build_label_frame

        return build_label_frame(self._analysis, self.ids)

    def group_metadata(self) -> DataFrame:
        """Return the content of group_metadata.csv, the strongest association first.

        Returns
        -------
        DataFrame
            For each `column` of the customer table and each `cluster`: the `median` of numbers, or
            a row per `category` with its `percent` of the cluster.

        Raises
        ------
        OptionError
            If no ``metadata=`` was passed.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> customers = {"id": [0, 1, 2], "area": [60, 80, 200]}
        >>> result = wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2, metadata=customers)
        >>> result.group_metadata()["median"].tolist()
        [70.0, 200.0]
        """
        from wavemedoids.api.frames import build_metadata_frame

        return build_metadata_frame(self._evaluate("summary").metadata)

    def summary(self) -> dict[str, Any]:
        """Return the content of summary.json.

        Returns
        -------
        dict
            All entries except "files" and "stage_seconds", as JSON values.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> summary = wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).summary()
        >>> [cluster["size"] for cluster in summary["groups"]]
        [2, 1]
        """
        return self._evaluate("summary").to_json()

    def meter_shares(self) -> DataFrame:
        """Return the fraction of each meter's days, or weeks, in each cluster.

        Returns
        -------
        DataFrame of shape (n_meters, n_clusters)
            Indexed by meter. A meter whose curves were all excluded has NaN.

        Raises
        ------
        OptionError
            If the curves were not cut from meters with ``per=``.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> from wavemedoids.datasets import simulate_households
        >>> result = wm.cluster_curves(simulate_households(20, 7 * 48), 3, per="day")
        >>> result.meter_shares().shape
        (20, 3)
        """
        import pandas as pd

        if (counts := self._evaluate("meter_counts")) is None:
            day, week = Option("per", "day"), Option("per", "week")
            raise OptionError(t"The curves were not cut from meters; pass {day} or {week}.")
        index = pd.Index(counts.meters, name="meter")
        return pd.DataFrame(counts.fractions, index, copy=True).rename_axis(columns="cluster")

    def save(self, path: str | os.PathLike[str], *, format: str = "csv") -> None:
        """Write the result directory, completely or not at all.

        Parameters
        ----------
        path : path-like
            The directory. An earlier result in it is replaced, and other files are kept.
        format : {"csv", "parquet"}, default="csv"
            The format of the tables with a row per curve: labels, set_aside and quality.

        Raises
        ------
        OutputError
            If `path` is not writable, has a file with a result's name that no earlier result
            lists, has a model that an assignment would delete, or has an input that
            would be replaced.

        Examples
        --------
        >>> import os, tempfile
        >>> import wavemedoids as wm
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     wm.cluster_curves([[0, 1], [0, 2], [0, 9]], 2).save(directory)
        ...     "labels.csv" in os.listdir(directory)
        True
        """
        write_result(self._analysis, path, self._input_paths, format)
