"""Converted .npy files and their sidecar files."""

import numpy as np
import pytest

from tests.support.cli import run_command
from tests.support.meter_exports import (
    assert_curves_equal,
    simulate_table,
    to_long,
    to_wide,
    write_export,
)
from wavemedoids.exceptions import InputError, OptionError, WavemedoidsError
from wavemedoids.readers import read_curves


@pytest.mark.parametrize("per", [None, "day"])
def test_convert_round_trips_curves_and_metadata(tmp_path, per):
    table = simulate_table()
    table.iloc[0, 5], table.iloc[1, 20:70] = np.nan, np.nan
    path, output = write_export(tmp_path, to_long(table)), tmp_path / "new" / "a.npy"
    flags = ["--per", per] if per else []
    assert "Points filled: 1." in run_command("convert", path, "-o", output, *flags)
    before, after = read_curves(path, per=per), read_curves(output.parent, per=per)
    for name in ("values", "ids", "meters", "grid", "per", "set_aside", "faults"):
        np.testing.assert_equal(getattr(after, name), getattr(before, name))
    if not per:
        assert read_curves(output, per="day").ids[1] == "007/2021-01-13"


def test_convert_keeps_labels_and_detects_replaced_array(tmp_path):
    output = tmp_path / "a.npy"
    run_command(
        "convert", write_export(tmp_path, "2\t0.5\t1\n1\t2\t3\n", "a_TRAIN.tsv"), "-o", output
    )
    assert read_curves([output, output]).labels.tolist() == ["2", "1"] * 2
    with pytest.raises(WavemedoidsError, match="is an input"):
        run_command("convert", output, "-o", output)
    np.save(output, np.ones((2, 2)))
    with pytest.raises(InputError, match=r"a.npy.json: cannot be used"):
        read_curves(output)


def test_convert_failure_keeps_existing_files(tmp_path):
    output = tmp_path / "a.npy"
    run_command("convert", write_export(tmp_path, to_wide(simulate_table())), "-o", output)
    np.save(tmp_path / "bad.npy", [[1, np.inf]])
    names = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match="infinite"):
        run_command("convert", tmp_path / "bad.npy", "-o", output)
    assert sorted(tmp_path.iterdir()) == names
    assert_curves_equal(read_curves(output), simulate_table())


def test_step_after_register_differences_matches_original_or_is_rejected(rng):
    registers = rng.random((2, 97)).cumsum(axis=1)
    options = {"grid_start": "2024-01-01", "grid_step": "30min", "registers": "diff"}
    expected = read_curves(registers, step="1h", **options)
    actual = read_curves(read_curves(registers, **options), step="1h")
    np.testing.assert_allclose(actual.values, expected.values)
    registers[0, 31] = np.nan
    with pytest.raises(OptionError) as error:
        read_curves(read_curves(registers, **options), step="1h")
    assert error.value.parameter == "step"
