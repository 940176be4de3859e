import numpy as np
import pytest

from tests.support import reference
from wavemedoids.exceptions import OptionError
from wavemedoids.neighbors import voting


@pytest.mark.parametrize("is_weighted", [False, True])
def test_vote_matches_reference_for_each_k(rng, is_weighted):
    classes = rng.integers(4, size=(50, 6))
    weights = rng.integers(1, 3, classes.shape).astype(float) if is_weighted else None
    predictions = voting.predict_for_each_k(classes, weights, 4)
    for (query, last), prediction in np.ndenumerate(predictions):
        query_weights = weights[query, : last + 1] if is_weighted else None
        assert prediction == reference.elect_classes(classes[query, : last + 1], query_weights)
    fractions = voting.compute_vote_fractions(classes, weights, 4)
    np.testing.assert_array_equal(fractions.argmax(axis=1), predictions[:, -1])
    np.testing.assert_allclose(fractions.sum(axis=1), 1)


def test_distance_weights_give_all_votes_to_exact_matches():
    weights = voting.compute_vote_weights(np.array([[0, 0, 2.0], [1, 2, 4]]), "distance")
    assert weights.tolist() == [[1, 1, 0], [1, 0.5, 0.25]]


@pytest.mark.parametrize("weights", ["nearest", np.ravel, np.negative, np.zeros_like])
def test_compute_vote_weights_rejects_invalid_weights(weights):
    with pytest.raises(OptionError) as error:
        voting.compute_vote_weights(np.ones((2, 3)), weights)
    assert error.value.parameter == "weights"
