import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import wavemedoids as wm
from wavemedoids.exceptions import InputError

LABEL_PAIRS = st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 4)), min_size=1)


@given(LABEL_PAIRS)
def test_adequacy_equals_best_matching(pairs):
    a, b = np.transpose(pairs)
    matchings = itertools.permutations(range(5), 4)
    expected = max(np.mean(np.take(matching, a + 1) == b) for matching in matchings)
    assert wm.adequacy(a, b) == wm.adequacy(b.astype(str), a * 1000) == expected


@given(LABEL_PAIRS)
def test_adjusted_rand_index_matches_scikit_learn(pairs):
    a, b = np.transpose(pairs)
    assert wm.adjusted_rand_index(a, b) == pytest.approx(adjusted_rand_score(a, b))


def test_adjusted_rand_index_does_not_overflow(rng):
    a = rng.choice(np.int8([-128, 0, 127]), 300_000)
    b = np.where(rng.random(len(a)) < 0.3, 0, a)
    assert wm.adjusted_rand_index(a, b) == pytest.approx(adjusted_rand_score(a, b))


@pytest.mark.parametrize("measure", ["adequacy", "adjusted_rand_index"])
@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([0, 1], [0], "a has 2 labels, but b has 1"),
        ([], [], "no labels"),
        ([0, 1], [0, np.nan], "Row 1 of b has no label"),
        (["x", None], [0, 1], "Row 1 of a has no label"),
        (range(20_000), range(20_000), "20,000 distinct labels"),
    ],
)
def test_agreement_rejects_invalid_labelings(measure, a, b, message):
    with pytest.raises(InputError, match=message):
        getattr(wm, measure)(a, b)
