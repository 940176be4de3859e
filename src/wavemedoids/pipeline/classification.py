"""Classification by the vote of the nearest training curves, batch by batch, on one rank."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from wavemedoids.data import CurveMetadata, CurveSource
from wavemedoids.distances import ADTWMetric
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.features import Recipe
from wavemedoids.neighbors import NeighborIndex
from wavemedoids.neighbors.leave_one_out import LeaveOneOutEvaluator
from wavemedoids.neighbors.voting import check_vote_weights
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.classes import ClassesLike, KnownClasses, match_classes
from wavemedoids.pipeline.compatibility import convert_source
from wavemedoids.pipeline.extraction import DistributedCurves, fit_recipe
from wavemedoids.pipeline.lengths import adapt_voting_model_to_lengths
from wavemedoids.pipeline.options import FeatureOptions
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.pipeline.ridge_training import RidgeTrainer, assign_folds
from wavemedoids.pipeline.voting import CandidateBatch, VotingModel, iter_candidates
from wavemedoids.preprocessing.alignment import align_to_model
from wavemedoids.utils.labels import encode_labels
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer

MAX_SELECTED_NEIGHBORS = 15
RIDGE_NEIGHBORS = 5
MAX_EXAMPLES = 20


@dataclass(frozen=True)
class ClassificationOptions:
    """The options of `classify`. Leave-one-out selects an `n_neighbors` of None."""

    features: FeatureOptions
    n_neighbors: int | None = None
    weights: str = "uniform"
    seed: int = 0

    def __post_init__(self) -> None:
        check_vote_weights(self.weights)
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors)


class Prediction(NamedTuple):
    """The predicted class of one curve."""

    id: str
    class_name: str
    vote_fraction: float
    nearest_id: str


class PredictionBatch(NamedTuple):
    """Consecutive predictions. An unknown class, and an excluded curve's prediction, are ""."""

    ids: Array
    classes: Array
    vote_fractions: Array
    nearest_ids: Array
    distances: Array
    known_classes: Array


class Classification:
    """Lazy `batches` of predictions, which are counted as they are consumed.

    `counts` is by (known class, predicted class). `examples` has the first predictions for curves
    of unknown class. `majority_class` is the largest class of the training curves.
    """

    def __init__(
        self, batches: Iterable[PredictionBatch], has_known_classes: bool, majority_class: str
    ) -> None:
        self.batches = map(self._count_batch, batches)
        self.has_known_classes = has_known_classes
        self.counts = Counter[tuple[str, str]]()
        self.examples: list[Prediction] = []
        self.majority_class = majority_class

    def get_scored_counts(self) -> Counter[tuple[str, str]]:
        """Return the `counts` of the curves that have both a known and a predicted class."""
        return Counter({pair: count for pair, count in self.counts.items() if all(pair)})

    def compute_accuracy(self) -> float | None:
        """Return the fraction of the scored curves that are predicted correctly, if any."""
        counts = self.get_scored_counts()
        n_correct = sum(n for (known, predicted), n in counts.items() if known == predicted)
        return n_correct / counts.total() if counts else None

    def compute_baseline(self) -> float | None:
        """Return the accuracy that always predicting `majority_class` would have."""
        counts = self.get_scored_counts()
        n_correct = sum(n for (known, _), n in counts.items() if known == self.majority_class)
        return n_correct / counts.total() if counts else None

    def _count_batch(self, batch: PredictionBatch) -> PredictionBatch:
        ids, classes, fractions, nearest_ids, _, known = batch
        self.counts.update(zip(known.tolist(), classes.tolist(), strict=True))
        unknown_indices = np.flatnonzero((known == "") & (classes != ""))
        for i in unknown_indices[: MAX_EXAMPLES - len(self.examples)]:
            example = Prediction(str(ids[i]), str(classes[i]), fractions[i], str(nearest_ids[i]))
            self.examples.append(example)
        return batch


class Classifier:
    """The training curves of known class, at `rows` of `source`, and the `model` fitted to them.

    Leave-one-out selects `n_neighbors`, the window of "dtw" and the penalty of "adtw", unless they
    are set. It leaves out all curves of a meter together. `classify(None)` requires
    `leave_one_out=True`.

    Under a recipe with an embedding, ridge scores replace the embedding. They have seen each
    training curve's class, so `n_folds` folds with their own ridge replace leave-one-out, and
    `n_neighbors` is not selected.
    """

    def __init__(
        self,
        source: CurveSource,
        options: ClassificationOptions,
        context: ExecutionContext,
        classes: ClassesLike | None = None,
        *,
        leave_one_out: bool = False,
    ) -> None:
        source = ScreenedSource(source, context, options.features.points_per_day)
        self._curves = DistributedCurves(source, context)
        self._options = options
        self._classes, self._n_threads = classes, context.n_threads
        recipe = options.features.create_recipe(source.schema)
        if (known_classes := match_classes(classes, self._curves)) is None:
            raise OptionError(
                t"The training input has no classes; pass a table of ids and classes as "
                t"{Option('classes')}."
            )
        self._known_classes = known_classes[0 : self._curves.n_rows]
        self.recipe = fit_recipe(recipe, self._curves, options.seed)
        self.metric = options.features.get_metric(self.recipe)
        self.is_metric_selected = False
        self.best_accuracy: float | None = None
        self.n_folds: int | None = None
        self.has_ridge_scores = recipe.has_embedding
        self._elastic_features: Array | None = None
        if self.has_ridge_scores:
            index, n_neighbors = self._fit_ridge_scores(leave_one_out)
        else:
            index, n_neighbors = self._fit_features(leave_one_out or options.n_neighbors is None)
        self.model = VotingModel(
            self.recipe,
            index,
            self._codes,
            len(self.class_names),
            n_neighbors,
            options.weights,
            self._elastic_features,
        )
        self.majority_class = str(self.class_names[np.bincount(self._codes).argmax()])

    def classify(self, source: CurveSource | None = None) -> Classification:
        """Classify `source` after aligning it or, by default, each training curve by the others."""
        curves, model = self._curves, self.model
        known_classes: KnownClasses | None = self._known_classes
        if source is not None:
            schema, points_per_day = curves.schema, self._options.features.points_per_day
            model = adapt_voting_model_to_lengths(model, schema, source.schema)
            source = convert_source(source, model.recipe, schema.unit, schema.channels)
            if not model.recipe.layout.has_lengths:
                source = align_to_model(source, schema.n_points, schema.grid, points_per_day)
            # Row numbers name different curves in two inputs, so their classes do not carry over.
            has_ids = curves.source.metadata.ids is not None and not _has_row_numbers(
                source.metadata
            )
            is_by_id = isinstance(self._classes, str | os.PathLike) or hasattr(
                self._classes, "items"
            )
            source = ScreenedSource(source, curves.context, points_per_day)
            curves = DistributedCurves(source, curves.context)
            classes = self._classes if has_ids and is_by_id else None
            known_classes = match_classes(classes, curves, require_match=False)
        batches = self._iter_predictions(model, curves, known_classes)
        return Classification(batches, known_classes is not None, self.majority_class)

    def _select_training_rows(self, valid_mask: Array) -> LeaveOneOutEvaluator:
        """Set `rows` and their classes, and return their evaluator."""
        self.n_excluded = int(np.count_nonzero(~valid_mask))
        self.rows = np.flatnonzero(valid_mask & (self._known_classes != ""))
        if len(self.rows) < 2:
            raise InputError(
                f"Training needs 2 curves of known class; got {len(self.rows)}, after excluding "
                f"{self.n_excluded:,} that are constant or cumulative, or have gaps."
            )
        self.class_names, self._codes = encode_labels(self._known_classes[self.rows].astype(str))
        meters = self._curves.source.metadata.meters
        cv_groups = None if meters is None else np.asarray(meters[self.rows])
        evaluator = LeaveOneOutEvaluator(
            self._codes, cv_groups, self._options.weights, self._n_threads
        )
        self.has_cv_groups = evaluator.cv_groups is not None
        return evaluator

    def _fit_features(self, leave_one_out: bool) -> tuple[NeighborIndex, int]:
        """Return the index of the recipe's features, and the number of neighbors."""
        options, k = self._options.features, self._options.n_neighbors
        features, valid_mask = self._extract_features(self.recipe)
        evaluator = self._select_training_rows(valid_mask)
        features = features if len(self.rows) == len(features) else features[self.rows]
        keys = {key for key, value in (options.metric_params or {}).items() if value is not None}
        has_band = options.window is not None or bool(keys & {"window", "radius"})
        self.is_metric_selected = (options.metric == "dtw" and not has_band) or (
            options.metric == "adtw" and "penalty" not in keys
        )
        is_evaluated = leave_one_out or self.is_metric_selected
        max_k = self._check_neighbor_count(
            evaluator.max_neighbors if is_evaluated else len(features)
        )
        if self.is_metric_selected and isinstance(self.metric, ADTWMetric):
            self.metric = evaluator.select_adtw_penalty(features, k or 1, self.metric)
        elif self.is_metric_selected:
            self.metric = evaluator.select_dtw_window(features, k or 1, self.metric)
        index = NeighborIndex(features, self.metric, n_threads=self._n_threads)
        if self.recipe.supports_unequal_length and self.metric.supports_unequal_length:
            self._elastic_features = features
        if leave_one_out:
            n_neighbors = k or min(MAX_SELECTED_NEIGHBORS, max_k)
            self._training_neighbors = evaluator.find_neighbors(index, None, n_neighbors)
        if k is None:
            accuracies = evaluator.compute_accuracy_by_k(None, *self._training_neighbors)
            k = int(accuracies.argmax()) + 1
            self.best_accuracy = float(accuracies.max())
        return index, k

    def _fit_ridge_scores(self, cross_validate: bool) -> tuple[NeighborIndex, int]:
        """Append ridge scores to `recipe`. Return their index, and the number of neighbors."""
        batches = iter_candidates(self._curves, self.recipe, "Checking curves")
        evaluator = self._select_training_rows(np.concatenate([b.valid_mask for b in batches]))
        seed, n_rows = self._options.seed, len(self.rows)
        folds = assign_folds(self._codes, evaluator.cv_groups, seed) if cross_validate else None
        max_k = self._check_neighbor_count(
            n_rows if folds is None else n_rows - int(np.bincount(folds).max())
        )
        smallest_class_size = int(np.bincount(self._codes).min())
        k = self._options.n_neighbors or min(RIDGE_NEIGHBORS, smallest_class_size, max_k)
        trainer = RidgeTrainer(self._curves, self.recipe, self.rows, self._codes, seed)
        if folds is not None:
            self._training_neighbors = self._find_fold_neighbors(trainer, folds, k)
        self.recipe = trainer.fit_scores()
        scores = self._extract_features(self.recipe)[0][self.rows]
        return NeighborIndex(scores, self.metric, n_threads=self._n_threads), k

    def _find_fold_neighbors(
        self, trainer: RidgeTrainer, folds: Array, n_neighbors: int
    ) -> tuple[Array, Array]:
        """Return each training curve's neighbors in the other folds, by those folds' scores."""
        self.n_folds = int(folds.max()) + 1
        distances = np.empty((len(folds), n_neighbors))
        indices = np.empty(distances.shape, np.int64)
        for fold in range(self.n_folds):
            is_training = folds != fold
            scores = self._extract_features(trainer.fit_scores(is_training))[0][self.rows]
            index = NeighborIndex(scores[is_training], self.metric, n_threads=self._n_threads)
            fold_distances, positions = index.search(
                scores[~is_training], n_neighbors, self._n_threads
            )
            distances[~is_training] = fold_distances
            indices[~is_training] = np.flatnonzero(is_training)[positions]
        return distances, indices

    def _check_neighbor_count(self, max_count: int) -> int:
        """Reject an `n_neighbors` above `max_count`, and return `max_count`."""
        if (k := self._options.n_neighbors) and k > max_count:
            raise OptionError(
                t"{Option('n_neighbors', k)} must be <= the number of training curves that can "
                t"vote on a curve ({max_count})."
            )
        return max_count

    def _extract_features(self, recipe: Recipe) -> tuple[Array, Array]:
        """Return the features and the valid mask of all curves of the training input."""
        batches = iter_candidates(self._curves, recipe, "Extracting features")
        _, features, valid_mask = map(np.concatenate, zip(*batches, strict=True))
        return features, valid_mask

    def _iter_predictions(
        self, model: VotingModel, curves: DistributedCurves, known_classes: KnownClasses | None
    ) -> Iterator[PredictionBatch]:
        for batch in iter_candidates(curves, model.recipe, "Classifying"):
            rows, _, valid_mask = batch
            distances, indices = self._find_neighbors(model, batch, curves is self._curves)
            codes, fractions = model.predict_codes(distances, indices)
            nearest_ids = self._curves.source.metadata.get_ids(self.rows[indices[:, 0]])
            yield PredictionBatch(
                curves.source.metadata.get_output_ids(rows),
                np.where(valid_mask, self.class_names[codes], ""),
                np.where(valid_mask, fractions, np.nan),
                np.where(valid_mask, nearest_ids.astype(str), ""),
                distances[:, 0],
                np.full(len(rows), "")
                if known_classes is None
                else known_classes[rows[0] : rows[-1] + 1].astype(str),
            )

    def _find_neighbors(
        self, model: VotingModel, batch: CandidateBatch, is_training_input: bool
    ) -> tuple[Array, Array]:
        """Return distances and indices. A training curve gets its held-out neighbors."""
        rows, features, valid_mask = batch
        if not is_training_input:
            return model.find_neighbors(features, valid_mask, self._n_threads)
        positions = np.searchsorted(self.rows[:-1], rows)
        is_training = self.rows[positions] == rows
        neighbors = model.find_neighbors(features, valid_mask & ~is_training, self._n_threads)
        for values, held_out_values in zip(neighbors, self._training_neighbors, strict=True):
            values[is_training] = held_out_values[positions[is_training], : model.n_neighbors]
        return neighbors


def _has_row_numbers(metadata: CurveMetadata) -> bool:
    """Return True if the curves, or the meters that they were cut from, are named 0, 1, 2, ..."""
    names = metadata.ids if metadata.meters is None else metadata.meters
    if names is None:
        return True
    if str(names[0]) != "0":
        return False
    return all(str(name) == str(row) for row, (name, _) in enumerate(groupby(names[:].tolist())))
