"""A projection of a sample's features onto a plane, for the report's scatter plot."""

from itertools import chain

import numpy as np

from wavemedoids.data import CurveBatch
from wavemedoids.features.steps.principal_directions import find_components
from wavemedoids.parallel.blas import limit_blas_threads
from wavemedoids.pipeline.extraction import DistributedCurves, extract_batch_features
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.results import AssignmentData, ScatterData
from wavemedoids.utils.types import Array

SAMPLE_SIZE, MIN_CLUSTER_SAMPLE_SIZE = 1000, 5
MAX_SAMPLE_VALUES = 2**23
MAX_PLANAR_CLUSTERS = 3  # An embedding's clusters are nearly orthogonal; a plane fits this many.
MIN_RELATIVE_SINGULAR_VALUE = 0.05  # smaller differences between medoids are not magnified


class ScatterSampler:
    """The features of a part of each cluster's local `member_rows`. Collective."""

    def __init__(
        self, data: AssignmentData, curves: DistributedCurves, member_rows: list[Array]
    ) -> None:
        self._data, self._curves, self._n_clusters = data, curves, len(member_rows)
        members = map(np.concatenate, zip(*curves.communicator.allgather(member_rows), strict=True))
        size = min(SAMPLE_SIZE, MAX_SAMPLE_VALUES // data.model.centers.shape[1])
        counts = np.maximum(size * data.sizes // max(1, data.sizes.sum()), MIN_CLUSTER_SAMPLE_SIZE)
        rng = np.random.default_rng(0)
        samples = [rng.permutation(rows)[:n] for rows, n in zip(members, counts, strict=False)]
        self._rows = np.concatenate(samples)
        self._parts: list[tuple[Array, Array, Array]] = []

    def add_members(self, rows: Array, batch: CurveBatch) -> None:
        """Keep the features of the sampled ones among `rows`, whose curves are `batch`."""
        if not (mask := np.isin(rows, self._rows)).any():
            return
        lengths = None if batch.lengths is None else batch.lengths[mask]
        sample = CurveBatch(0, batch.values[mask], lengths)
        data = self._data
        curves = self._curves
        features = extract_batch_features(sample, data.model.recipe, curves.context.n_threads)
        self._parts.append((rows[mask], features.features, data.labels[rows[mask] - curves.start]))

    def project_sample(self) -> ScatterData | None:
        """Return the plot's data on rank 0, and None on the others. Collective."""
        if not (parts := list(chain(*self._curves.communicator.gather(self._parts)))):
            return None
        rows, features, labels = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows)
        return _project_features(self._data.model, self._n_clusters, features[order], labels[order])


def _project_features(
    model: ModelData, n_clusters: int, features: Array, labels: Array
) -> ScatterData:
    width = max(features.shape[1], model.centers.shape[1])
    matrices = [
        model.metric.layout.pad_rows(rows, width) for rows in (features, model.centers[:n_clusters])
    ]
    points = np.vstack(matrices, dtype=np.float64)
    points /= np.abs(points).max() or 1  # so that no square overflows or underflows
    points -= points[: len(labels)].mean(axis=0)
    points /= np.abs(points).max() or 1
    sample, centers = points[: len(labels)], points[len(labels) :]
    is_circular = model.recipe.has_embedding and len(centers) > MAX_PLANAR_CLUSTERS
    axes = np.zeros((points.shape[1], 2))
    components = find_components(sample, 2, np.random.default_rng(0))
    axes[:, : components.shape[1]] = components
    with limit_blas_threads():
        axes = _fit_circular_axes(centers, axes) if is_circular else axes
        sample_points, center_points = sample @ axes, centers @ axes
    variance = np.square(sample).sum()
    return ScatterData(
        points=sample_points,
        labels=labels,
        medoid_points=center_points,
        is_embedding=model.recipe.has_embedding,
        variance_fraction=None if is_circular else np.square(sample_points).sum() / (variance or 1),
    )


def _fit_circular_axes(centers: Array, principal_axes: Array) -> Array:
    """Return the linear map that spaces `centers` evenly on a circle, in their principal order."""
    centers = centers - centers.mean(axis=0)
    ranks = np.arctan2(*(centers @ principal_axes).T).argsort().argsort()
    angles = 2 * np.pi * ranks / len(centers)
    targets = np.column_stack([np.sin(angles), np.cos(angles)])
    return np.linalg.lstsq(centers, targets, MIN_RELATIVE_SINGULAR_VALUE)[0]
