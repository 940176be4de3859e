"""`classify_curves` and its result."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavemedoids.distances import MetricLike, MetricParams
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.features import WaveletLike
from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.classes import ClassesLike
from wavemedoids.pipeline.classification import ClassificationOptions, Classifier, PredictionBatch
from wavemedoids.pipeline.lengths import adapt_training_to_lengths
from wavemedoids.pipeline.options import FEATURE_OPTIONS, FeatureOptions
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.types import Array, DataFrame, Seed
from wavemedoids.utils.validation import resolve_seed


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """The result of `classify_curves`, with an entry per curve in input order.

    Attributes
    ----------
    labels : ndarray of shape (n_curves,)
        The predicted classes, of the type of `classes`; classes from a file are text. If a curve
        is excluded, its label is None and the dtype is object.
    ids : ndarray of shape (n_curves,)
        The ids of the curves, or their row numbers.
    vote_shares : ndarray of shape (n_curves,)
        The predicted class's fraction of the vote; NaN for an excluded curve.
    nearest : ndarray of shape (n_curves,)
        The id of the nearest training curve, as text; "" for an excluded curve.
    distances : ndarray of shape (n_curves,)
        The distance to that curve; NaN for an excluded curve.
    classes : ndarray of shape (n_classes,)
        The classes of the training curves that vote.
    n_neighbors : int
        The number of neighbors that vote.
    accuracy : float or None
        The fraction of correct predictions among the curves with a known class, if there are any.
    baseline : float or None
        The accuracy on those curves of always predicting the largest training class.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> result = wm.classify_curves([[1, 2], [1, 3], [8, 9], [9, 9]], classes=[0, 0, 1, 1])
    >>> result.labels.tolist(), result.accuracy, result.baseline
    ([0, 0, 1, 1], 1.0, 0.5)
    """

    labels: Array
    ids: Array
    vote_shares: Array
    nearest: Array
    distances: Array
    classes: Array
    n_neighbors: int
    accuracy: float | None
    baseline: float | None

    def __repr__(self) -> str:
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return (
            f"<ClassificationResult: {len(self.labels):,} curves, {len(self.classes):,} classes, "
            f"n_neighbors={self.n_neighbors}{accuracy}>"
        )

    def _repr_html_(self) -> str:
        return render_html_view(self, {"id": self.ids} | self._get_columns())

    def to_frame(self) -> DataFrame:
        """Return each curve's prediction.

        Returns
        -------
        DataFrame of shape (n_curves, 4)
            Indexed by id, with the columns `class`, `vote_share`, `nearest` and `distance`.

        Examples
        --------
        >>> import wavemedoids as wm
        >>> result = wm.classify_curves([[1, 2], [1, 3], [8, 9], [9, 9]], classes=[0, 0, 1, 1])
        >>> result.to_frame()["class"].tolist()
        [0, 0, 1, 1]
        """
        import pandas as pd

        return pd.DataFrame(self._get_columns(), pd.Index(self.ids, name="id"))

    def _get_columns(self) -> dict[str, Array]:
        return {
            "class": self.labels,
            "vote_share": self.vote_shares,
            "nearest": self.nearest,
            "distance": self.distances,
        }


def classify_curves(
    train: Any,
    test: Any = None,
    *,
    classes: ClassesLike | None = None,
    by: str = "raw",
    n_neighbors: int | None = None,
    weights: str = "uniform",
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
    random_state: Seed = 0,
    n_threads: int | None = None,
    **reading: Any,
) -> ClassificationResult:
    """Predict the class of each test curve by a vote of its nearest training curves.

    This is the ``classify`` command. A curve is excluded if it has only zeros, has gaps that
    cannot be imputed, or is constant under a recipe that ignores size. It then neither votes nor
    gets a class.

    Parameters
    ----------
    train : array-like of shape (n_curves, n_points), DataFrame, Curves, path or list of paths
        The training curves: any input of `read_curves`. NaN is a gap.
    test : array-like, DataFrame, Curves, path or list of paths, optional
        The curves to classify. By default each training curve is classified by the others: by
        leave-one-out or, under ``by="pattern"``, in 5 folds that each have their own ridge
        regression. The curves of one meter are left out together.
    classes : mapping from id to class, sequence of length n_curves, or path, optional
        The known classes; by default the input's own. A sequence, and ids that are row numbers,
        apply to `train` alone.
    by : str, default="raw"
        A recipe of `cluster_curves`. Under "pattern", usually the most accurate, curves are
        compared by the scores of a ridge regression from their pattern features to the classes.
    n_neighbors : int, optional
        The number of neighbors that vote. By default leave-one-out selects it from 1 to 15. Under
        ``by="pattern"`` the default is 5, or the size of the smallest class if that is less.
    weights : {"uniform", "distance"}, default="uniform"
        The weight of a vote: 1, or the inverse of the neighbor's distance.
    wavelet, transform, kind, period, points_per_day : optional
        The options of the recipe, as in `cluster_curves`.
    metric, p, window, metric_params : optional
        The metric between features, as in `cluster_curves`. With ``metric="dtw"`` and no
        `window`, leave-one-out selects the window, and likewise the penalty of "adtw".
    scale_channels : bool, optional
        Whether a recipe that depends on size gives all channels equal weight. By default it does,
        unless the channels share a known unit or, under "raw", spreads within a factor of 10.
    random_state : int, Generator or RandomState, default=0
        The seed of the samples and the folds of a fitted recipe.
    n_threads : int, optional
        The number of threads; all usable cores by default. It does not affect the result.
    **reading
        The options of `read_curves`, such as ``per="day"``. They apply to both inputs.

    Returns
    -------
    ClassificationResult
        Its `labels` are the predicted classes of `test`, or else of `train`.

    Raises
    ------
    OptionError
        If an option is invalid, or no training curve has a known class.
    InputError
        If an input cannot be read, or the test curves do not match the training curves' shape.

    See Also
    --------
    CurveClassifier : The same as a scikit-learn estimator.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = np.sin(np.outer([0.2, 0.25, 2.0, 2.1, 0.22, 2.05], np.arange(64)))
    >>> classes = ["slow", "slow", "fast", "fast"]
    >>> wm.classify_curves(curves[:4], curves[4:], classes=classes, by="pattern").labels.tolist()
    ['slow', 'fast']
    """
    arguments = locals()
    features = FeatureOptions(**{name: arguments[name] for name in FEATURE_OPTIONS})
    options = ClassificationOptions(features, n_neighbors, weights, resolve_seed(random_state))
    read_options = ReadOptions.from_keywords(**reading)
    with open_context(None, n_threads) as context:
        training_source = open_curves(train, read_options, context)
        has_classes = classes is not None or training_source.metadata.labels is not None
        if not has_classes and getattr(test, "ndim", None) == 1:  # as in scikit-learn's fit(X, y)
            raise OptionError(t"The second argument is test; pass y as {Option('classes')}.")
        test_source = None if test is None else open_curves(test, read_options, context)
        training_source = adapt_training_to_lengths(training_source, test_source)
        classifier = Classifier(
            training_source, options, context, classes, leave_one_out=test is None
        )
        classification = classifier.classify(test_source)
        predictions = PredictionBatch(
            *map(np.concatenate, zip(*classification.batches, strict=True))
        )
    class_values = _restore_class_values(classifier.class_names, classes)
    labels = class_values[np.searchsorted(classifier.class_names, predictions.classes)]
    if (is_excluded := predictions.classes == "").any():
        labels = labels.astype(object)
        labels[is_excluded] = None
    return ClassificationResult(
        labels=labels,
        ids=predictions.ids,
        vote_shares=predictions.vote_fractions,
        nearest=predictions.nearest_ids,
        distances=predictions.distances,
        classes=class_values,
        n_neighbors=classifier.model.n_neighbors,
        accuracy=classification.compute_accuracy(),
        baseline=classification.compute_baseline(),
    )


def _restore_class_values(class_names: Array, classes: Any) -> Array:
    """Return the caller's value of each class, which the pipeline has converted to text."""
    if classes is None or isinstance(classes, str | os.PathLike):
        return class_names
    if hasattr(classes, "items") and getattr(classes, "ndim", 1) == 1:
        values = [value for _, value in classes.items()]
    else:
        values = np.ravel(classes).tolist()
    values_by_name = {str(value): value for value in values}
    return np.array([values_by_name[name] for name in class_names.tolist()])
