import pickle
from pathlib import Path

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.mpi import run_python
from tests.support.results import read_without_times
from wavemedoids.pipeline.accumulators import FIRST_PASS, SECOND_PASS
from wavemedoids.pipeline.accumulators.base import Accumulator
from wavemedoids.pipeline.summary import EXTRA_ENTRIES


class ValueSum(Accumulator):
    def __init__(self, curves, data=None):
        self.total = 0

    def compute_partial(self, batch):
        return batch.curves.values.sum()

    def add_partial(self, partial):
        self.total += partial

    def finalize(self):
        return self.total


@pytest.mark.parametrize("registry", [FIRST_PASS, SECOND_PASS], ids=["first", "second"])
def test_registered_accumulator_receives_each_imputed_curve_once(
    curves, small_batches, monkeypatch, registry
):
    curves[7, 10] = (curves[7, 9] + curves[7, 11]) / 2
    expected, curves[7, 10] = curves.sum(), np.nan
    monkeypatch.setitem(registry, "value_sum", ValueSum)
    monkeypatch.setitem(EXTRA_ENTRIES, "sum", lambda data, statistics: statistics["value_sum"])
    assert wm.cluster_curves(curves, 3).summary()["sum"] == pytest.approx(expected)


def test_pickle_omits_input(rng):
    curves = rng.random((2000, 500))
    assert len(pickle.dumps(wm.cluster_curves(curves, 2, n_init=1))) < curves.nbytes / 20


@pytest.mark.parametrize("options", [{}, {"per": "day"}])
@pytest.mark.parametrize("is_assignment", [False, True])
def test_pickled_result_has_same_outputs(households, tmp_path, options, is_assignment):
    result = wm.cluster_curves(households, 3, by="timing", **options)
    if is_assignment:
        result = result.assign(households)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert copy.summary() == result.summary() and copy.set_aside == result.set_aside
    assert copy.ids.tolist() == result.ids.tolist()
    np.testing.assert_array_equal(copy.labels, result.labels)
    np.testing.assert_array_equal(copy.model.assign(households), result.labels)
    result.save(tmp_path / "original")
    copy.save(tmp_path / "copy")
    for path in (tmp_path / "original").iterdir():
        assert read_without_times(tmp_path / "copy" / path.name) == read_without_times(path)


def test_pickled_clustering_plots(curves):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    figure = pickle.loads(pickle.dumps(wm.cluster_curves(curves, 2))).plot()
    assert figure.axes
    pyplot.close(figure)


MPI_SCRIPT = """
import pickle, sys
import numpy as np, pytest
from mpi4py import MPI
import wavemedoids as wm
from tests.support.results import read_without_times
from tests.pipeline.test_extraction import register_fitted_recipe
from wavemedoids.exceptions import OutputError, WavemedoidsError

register_fitted_recipe(pytest.MonkeyPatch())
curves = np.random.default_rng(0).random((90, 8))
serial = wm.cluster_curves(curves, 3, by="fitted", random_state=1)
result = wm.cluster_curves(curves, 3, by="fitted", random_state=1, comm=MPI.COMM_WORLD)
assert (result.distances == serial.distances[result.rows]).all()
if MPI.COMM_WORLD.rank == 0:
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.labels == copy.assign(curves).labels[result.rows]).all()
    pytest.raises(WavemedoidsError, copy.summary)
    pytest.raises(OutputError, copy.save, sys.argv[1])
assert result.summary() == pickle.loads(pickle.dumps(result)).summary()
"""


@pytest.mark.mpi
def test_fitting_is_independent_of_ranks_and_pickling_is_not_collective(tmp_path):
    root = Path(__file__).parents[2]
    process = run_python("-m", "mpi4py", "-c", MPI_SCRIPT, tmp_path, n_ranks=2, cwd=root)
    assert process.returncode == 0, process.stderr
