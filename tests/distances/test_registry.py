import math

import pytest

from wavemedoids.distances import resolve_metric


@pytest.mark.parametrize(
    ("name", "parameters", "expected_name"),
    [
        ("l2", {}, "euclidean"),
        ("l1", {}, "manhattan"),
        ("cityblock", {"p": None, "window": None}, "manhattan"),
        ("minkowski", {}, "euclidean"),
        ("minkowski", {"p": 1}, "manhattan"),
        ("minkowski", {"p": math.inf}, "chebyshev"),
    ],
)
def test_resolve_metric_maps_aliases_and_special_cases(name, parameters, expected_name):
    assert resolve_metric(name, **parameters) == resolve_metric(expected_name)


def test_resolve_metric_keeps_parameters():
    assert resolve_metric("minkowski", p=3).get_parameters() == {"p": 3.0}
    assert resolve_metric("dtw").get_parameters() == {"window": 0.1}
    assert resolve_metric("cosine") != resolve_metric("correlation")
