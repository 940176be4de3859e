import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        from wavemedoids._kernels.distances import get_instruction_sets

        metafunc.parametrize("isa", get_instruction_sets(), indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_directory" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


@pytest.fixture
def isa(request, monkeypatch):
    """Run a test on every instruction set that the processor supports."""
    monkeypatch.setenv("WAVEMEDOIDS_ISA", request.param)
    return request.param


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_directory():
    """Return the directory of real data sets."""
    if not os.environ.get("WAVEMEDOIDS_DATA"):
        pytest.skip("WAVEMEDOIDS_DATA does not name the directory of real data")
    return Path(os.environ["WAVEMEDOIDS_DATA"]).resolve()


@pytest.fixture
def households():
    """Return 4 weeks of simulated half-hourly curves: 4 classes, 2 zero meters and some gaps."""
    from wavemedoids.datasets import simulate_households

    return simulate_households(120, 28 * 48)
