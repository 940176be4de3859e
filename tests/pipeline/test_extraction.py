from dataclasses import dataclass, replace

import numpy as np
import pytest

import wavemedoids as wm
from wavemedoids.exceptions import InputError
from wavemedoids.features import RECIPES, STEPS, FeatureStep, Recipe
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.storage import ArrayStore
from wavemedoids.pipeline.classification import ClassificationOptions, Classifier
from wavemedoids.pipeline.clustering import run_clustering
from wavemedoids.pipeline.feature_table import FeatureTable
from wavemedoids.pipeline.options import ClusteringOptions, FeatureOptions
from wavemedoids.readers import ReadOptions, open_curves


@dataclass(frozen=True, eq=False)
class MaxScaling(FeatureStep):
    name = "max_scaling"
    fit_sample_size = 20

    maxima: np.ndarray | None = None

    def fit(self, sample, context):
        return replace(self, maxima=sample.max(axis=0))

    def transform(self, values, n_threads):
        return values / self.maxima


def register_fitted_recipe(monkeypatch):
    monkeypatch.setitem(STEPS, MaxScaling.name, MaxScaling)
    monkeypatch.setitem(RECIPES, "fitted", Recipe("fitted", (MaxScaling(),), "scaled values"))


@pytest.fixture(autouse=True)
def fitted_recipe(monkeypatch):
    register_fitted_recipe(monkeypatch)


def test_fitted_recipe_is_seeded_and_round_trips_through_model_file(curves, tmp_path, dtype):
    curves = curves.astype(dtype)
    results = [wm.cluster_curves(curves, 3, by="fitted", random_state=seed) for seed in (1, 1, 2)]
    first, repeated, other_seed = (result.model.recipe.steps[0].maxima for result in results)
    assert (first == repeated).all() and (first != other_seed).any()
    results[0].save(tmp_path)
    model = wm.load(tmp_path)
    np.testing.assert_array_equal(model.recipe.steps[0].maxima, first, strict=True)
    np.testing.assert_array_equal(model.assign(curves).distances, results[0].distances)


def test_cluster_classify_and_features_fit_same_recipe(curves):
    context, options = ExecutionContext(), FeatureOptions("fitted")
    source = open_curves(curves, ReadOptions(), context)
    maxima = wm.cluster_curves(curves, 3, by="fitted", random_state=0).model.recipe.steps[0].maxima
    ((_, features),) = FeatureTable(source, options, context).iter_batches()
    np.testing.assert_array_equal(features, curves / maxima)
    classifier = Classifier(source, ClassificationOptions(options), context, np.arange(90) % 2)
    np.testing.assert_array_equal(classifier.recipe.steps[0].maxima, maxima)
    classification = classifier.classify(source)
    assert sum(len(batch.ids) for batch in classification.batches) == 90
    assert classification.counts.total() == 90


def test_fit_recipe_rejects_sample_of_excluded_curves():
    with pytest.raises(InputError, match="all sampled curves are excluded"):
        wm.cluster_curves(np.full((5, 8), np.nan), 1, by="fitted")


def test_run_clustering_allocates_per_curve_arrays_in_store(curves, tmp_path):
    curves[4] = 0
    options = ClusteringOptions.from_keywords(3, 0, by="rhythm")
    with (tmp_path / "store").open("w+b") as file:
        context = ExecutionContext(store=ArrayStore(file))
        data = run_clustering(open_curves(curves, options.read, context), options, context).data
    assert isinstance(data.labels, np.memmap) and isinstance(data.distances, np.memmap)
    expected = wm.cluster_curves(curves, 3, by="rhythm", random_state=0)
    np.testing.assert_array_equal(data.labels, expected.labels)
