"""Inputs and assertions for the k-medoids tests."""

import numpy as np
import pytest

from tests.support import reference

POINTS = [0, 1, 2, 10, 11, 12]


def make_column(values):
    return np.array(values, float)[:, None]


def assert_local_optimum(result, matrix, weights=None, fixed=()):
    expected = reference.compute_distortion(matrix, result.medoids, weights)
    assert result.converged
    assert result.distortion == pytest.approx(expected, rel=1e-5, abs=1e-12)
    assert (
        reference.find_best_swap(matrix, result.medoids, weights, fixed)[0]
        >= expected * (1 - 1e-6) - 1e-12
    )
