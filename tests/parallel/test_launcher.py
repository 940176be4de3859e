import os

import numpy as np
import pytest

from tests.support.cli import get_patched_arguments
from tests.support.mpi import run_python
from wavemedoids.parallel.launcher import Launch, detect_launch

SLURM = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        ({"SLURM_PROCID": "3"}, None),
        ({"PMI_SIZE": "1", "PMI_RANK": "0"} | SLURM, None),
        (SLURM | {"WAVEMEDOIDS_MPI": "0"}, None),
        (SLURM, Launch(0, 4, "SLURM_STEP_NUM_TASKS")),
        (SLURM | {"PMI_PORT": "localhost:1", "PMI_ID": "5"}, Launch(5, None, "PMI_PORT")),
        ({"PMIX_RANK": "2"}, Launch(2, None, "PMIX_RANK")),
        ({"PMI_SIZE": "8", "PMI_RANK": "7"}, Launch(7, 8, "PMI_SIZE")),
    ],
)
def test_detect_launch(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert detect_launch() == expected


@pytest.mark.parametrize("is_terminal", [False, True])
def test_detect_launch_ignores_interactive_slurm_shell(monkeypatch, is_terminal):
    monkeypatch.setattr(os, "environ", SLURM | {"SLURM_PTY_PORT": "1"})
    monkeypatch.setattr(os, "isatty", lambda descriptor: is_terminal)
    assert (detect_launch() is None) == is_terminal


@pytest.mark.parametrize(
    ("line", "environment"),
    [
        ("--version", {}),
        ("cluster --help", {}),
        ("check curves.npy", {}),
        ("cluster curves.npy -k 2 -o out", {"WAVEMEDOIDS_MPI": "0"}),
    ],
)
def test_command_does_not_start_mpi(tmp_path, rng, line, environment):
    np.save(tmp_path / "curves.npy", rng.random((20, 8)))
    arguments = get_patched_arguments("import sys; sys.modules['mpi4py'] = None")
    env = os.environ | SLURM | environment
    process = run_python(*arguments, *line.split(), cwd=tmp_path, env=env)
    assert (process.returncode, process.stderr) == (0, "") and process.stdout
