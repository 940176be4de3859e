import pickle

import pytest

from wavemedoids.exceptions import InputError, NonFiniteError, Option, OptionError


def format_flag(option):
    return f"--{option.name}"


def test_option_error_names_keyword_or_flag():
    error = OptionError(t"{Option('step', '1d')} leaves {1000:,} of {'a'!r}; see {Option('per')}.")
    assert str(error) == "step='1d' leaves 1,000 of 'a'; see per."
    assert error.format_message(format_flag) == "--step leaves 1,000 of 'a'; see --per."
    assert error.parameter == "step"


def test_input_error_keeps_options_of_nested_error():
    error = InputError(t"{OptionError(t'Set {Option("decimal")}.')}", path="a.csv", line=2)
    assert error.format_message(format_flag) == "a.csv, line 2: Set --decimal."


@pytest.mark.parametrize(
    "error",
    [
        InputError("Not a number.", path="a.csv", line=3, column="kWh"),
        OptionError(t"{Option('p', 0)} is invalid."),
        NonFiniteError(7, "X"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_errors_survive_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert isinstance(copy, ValueError)
