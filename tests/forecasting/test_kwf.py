import numpy as np
import pytest
import pywt

from wavemedoids.forecasting import kwf


def compute_dissimilarity(a, b):
    total = 0
    while len(a) > 1:
        (a, detail_a), (b, detail_b) = (pywt.dwt(x, "sym6", "periodization") for x in (a, b))
        total += np.linalg.norm(detail_a - detail_b) / np.sqrt(len(detail_a))
    return total


def forecast_by_loops(loads, weekdays, horizon):
    types, errors = kwf.DAY_TYPES[weekdays], {}
    forecasts = np.full(loads.shape, np.nan)
    for n in range(len(loads)):
        same = [m for m in range(n) if (types[[m, m + horizon]] == types[[n, n + horizon]]).all()]
        analogs = [m for m in same[-kwf.MAX_ANALOGS :] if m + horizon <= n]
        if not analogs:
            continue
        distances = np.array([compute_dissimilarity(loads[m], loads[n]) for m in analogs])
        changes = [loads[m + horizon] - loads[m].mean() for m in analogs]
        candidates = []
        for bandwidth in distances.mean() * kwf.RELATIVE_BANDWIDTHS[::-1]:
            weights = np.exp((distances.min() ** 2 - distances**2) / (2 * bandwidth**2))
            candidates.append(loads[n].mean() + np.average(changes, axis=0, weights=weights))
        past = [0.5 ** ((n - m) / 56) * errors[m] for m in errors if m + horizon <= n]
        forecasts[n] = candidates[np.argmin(sum(past))]
        if n + horizon < len(loads):
            errors[n] = np.square(candidates - loads[n + horizon]).mean(axis=1)
    return forecasts


@pytest.mark.parametrize("horizon", [1, 3, 7])
def test_forecast_kwf_matches_loops(horizon, rng, monkeypatch):
    monkeypatch.setattr(kwf, "MAX_ANALOGS", 9)
    monkeypatch.setattr(kwf, "ORIGIN_BATCH_SIZE", 4)
    loads, weekdays = rng.random((70, 16)).cumsum(axis=0), np.arange(2, 79) % 7
    expected = forecast_by_loops(loads, weekdays, horizon)
    np.testing.assert_allclose(kwf.forecast_kwf(loads, weekdays, horizon), expected, rtol=1e-9)
