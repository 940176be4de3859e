import numpy as np

from tests.support.cli import run_command


def test_check_ignores_the_padding_of_unequal_lengths(tmp_path):
    path = tmp_path / "curves.ts"
    path.write_text("@classLabel false\n@data\n2,3,4,5,6,7\n4,4,4\n3,2,5,2\n")
    lines = run_command("check", path).splitlines()
    assert "Values     2 to 7, in sum 51" in lines
    assert "Flat       1 curve: row 1" in lines


def test_check_is_independent_of_threads(rng, tmp_path):
    values = rng.random((50_000, 48), np.float32)
    values[[5, 30_000]], values[40_000, 3], values[45_000] = 1, -2, np.nan
    np.save(path := tmp_path / "curves.npy", values)
    output = run_command("check", path, "--threads", 3)
    assert output == run_command("check", path, "--threads", 1)
    assert "2 curves: row 5, row 30000" in output and "1 curve: row 40000" in output
    assert "1 curve (no readings): row 45000" in output
