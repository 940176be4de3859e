import numpy as np
import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def curves(working_directory, rng):
    """Return the curves that the working directory holds as curves.npy."""
    values = rng.lognormal(size=(60, 32))
    np.save("curves.npy", values)
    return values
