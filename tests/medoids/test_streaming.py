import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.distances import resolve_metric
from wavemedoids.medoids import KMedoidsOptions
from wavemedoids.medoids.streaming import RowSelector, get_sample_stride
from wavemedoids.medoids.streaming.selection import LowestScores
from wavemedoids.parallel.communicator import Communicator


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5))), st.integers(1, 9), st.randoms())
def test_lowest_scores_matches_sorting_in_any_batch_order(items, batch_size, random):
    entries = [(key, score, row) for row, (key, score) in enumerate(items)]
    expected = [
        entry for key in range(3) for entry in sorted(e for e in entries if e[0] == key)[:4]
    ]
    random.shuffle(entries)
    selection = LowestScores(np.full(3, np.inf), 4)
    for start in range(0, len(entries), batch_size):
        selection.add_rows(*np.array(entries[start : start + batch_size]).T)
    assert selection.allgather_entries(Communicator()).tolist() == expected


def test_outlier_sample_keeps_costliest_rows_and_estimates_the_total(rng):
    distances = rng.pareto(2, 200_000)
    distances[[5, 150_000]], distances[9] = 1e4, np.nan
    selector = RowSelector(np.zeros((1, 1)), None, 1.0, 7)
    labels = np.zeros(len(distances), np.int32)
    for start in range(0, len(distances), 30_000):
        rows = slice(start, start + 30_000)
        selector.add_batch(start, distances[rows, None], labels[rows], distances[rows])
    sample = selector.get_outliers(Communicator())
    assert len(sample) < 5000 and sample.weights[np.isin(sample.indices, [5, 150_000])].sum() == 2
    assert selector.count_outliers(Communicator()) == np.count_nonzero(distances > 1)
    total = distances[distances > 1].sum()
    assert sample.weights @ distances[sample.indices] == pytest.approx(total, rel=0.05)


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_sample_size_does_not_grow_with_the_rows(metric):
    def get_size(n_rows, **options):
        arguments = 24, 10, resolve_metric(metric), KMedoidsOptions(**options)
        return n_rows // get_sample_stride(n_rows, *arguments)

    assert get_size(10**6) == 10**6 and get_size(10**9, method="fasterpam") == 10**9
    assert get_size(10**10) == pytest.approx(get_size(10**8), rel=0.01)
    assert get_size(10**9, n_subsamples=100, subsample_size=5000) >= 500_000
