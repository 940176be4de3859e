import pytest

from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.pipeline import extraction
from wavemedoids.utils import batching


@pytest.fixture
def curves(rng):
    return rng.lognormal(size=(90, 40)) * rng.lognormal(size=(90, 1))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batching, "BATCH_VALUES", 280)
    monkeypatch.setattr(extraction, "VALUES_PER_ROUND", 1000)
    monkeypatch.setattr(RowPartition.iter_local_slices, "__defaults__", (16,))
