"""The supervised part of a classifier's recipe, and the folds that evaluate it."""

from dataclasses import replace

import numpy as np

from wavemedoids.features import Recipe
from wavemedoids.features.ridge import fit_ridge
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.sampling import allocate_features, read_features
from wavemedoids.utils.types import Array

N_FOLDS = 5
MAX_SAMPLE_SIZE, MIN_SAMPLE_SIZE = 10_000, 1000
MAX_SAMPLE_VALUES = 2**25  # bounds the memory, down to MIN_SAMPLE_SIZE curves
MAX_GRAM_SIZE = 3000  # bounds the time of the eigendecomposition
SAMPLE_STREAM, FOLD_STREAM = 0x726964, 0x666F6C  # separate the seed's streams of random numbers


class RidgeTrainer:
    """The features of a stratified sample of the training curves at `rows`, of class `codes`."""

    def __init__(
        self, curves: DistributedCurves, recipe: Recipe, rows: Array, codes: Array, seed: int
    ) -> None:
        self._recipe = recipe
        self._n_classes = int(codes.max()) + 1
        n_features = allocate_features(curves, recipe, 0).shape[1]
        size = min(max(MAX_SAMPLE_VALUES // n_features, MIN_SAMPLE_SIZE), MAX_SAMPLE_SIZE)
        size = size if n_features <= MAX_GRAM_SIZE else min(size, MAX_GRAM_SIZE)
        order = _shuffle_within_classes(codes, np.random.default_rng([seed, SAMPLE_STREAM]))
        class_sizes = np.bincount(codes)
        sorted_codes = codes[order]
        ranks = np.arange(len(codes)) - np.searchsorted(sorted_codes, sorted_codes)
        sample = order[np.argsort(ranks / class_sizes[sorted_codes], kind="stable")[:size]]
        self._positions = np.sort(sample)
        _, self._features = read_features(curves, recipe, rows[self._positions])
        self._codes = codes[self._positions]

    def fit_scores(self, training_mask: Array | None = None) -> Recipe:
        """Return the recipe followed by ridge scores, fitted on a subset of `rows` or on all."""
        selection = slice(None) if training_mask is None else training_mask[self._positions]
        step = fit_ridge(self._features[selection], self._codes[selection], self._n_classes)
        return replace(self._recipe, steps=(*self._recipe.steps, step))


def assign_folds(codes: Array, cv_groups: Array | None, seed: int) -> Array:
    """Return each row's fold, from 0. Each class is spread evenly, and no group is divided."""
    groups = np.arange(len(codes)) if cv_groups is None else cv_groups
    group_codes = codes[np.unique(groups, return_index=True)[1]]
    order = _shuffle_within_classes(group_codes, np.random.default_rng([seed, FOLD_STREAM]))
    return (np.argsort(order) % N_FOLDS)[groups]


def _shuffle_within_classes(codes: Array, rng: np.random.Generator) -> Array:
    """Return the indices of `codes`, sorted by code and otherwise in random order."""
    return np.lexsort((rng.random(len(codes)), codes))
