import numpy as np
import pytest

from wavemedoids.datasets import HOUSEHOLD_CLASSES, simulate_households
from wavemedoids.exceptions import OptionError


def test_simulate_households_has_classes_gaps_and_zero_meters(households):
    assert set(households.labels) == set(HOUSEHOLD_CLASSES)
    assert np.isnan(households.values).any()
    assert households.ids[(households.values == 0).all(axis=1)].size == 2


def test_simulate_households_depends_only_on_seed():
    first, second, third = (simulate_households(9, 48, random_state=s).values for s in (1, 1, 2))
    assert np.array_equal(first, second) and not np.array_equal(first, third)


def test_simulate_households_rejects_one_meter():
    with pytest.raises(OptionError) as error:
        simulate_households(1, 48)
    assert error.value.parameter == "n_meters"
