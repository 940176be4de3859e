"""Starting processes, alone or under mpirun."""

import shutil
import subprocess
import sys

import pytest

from bench.harness.command import get_launcher_command


def run_python(*arguments, n_ranks=None, timeout=300, **options):
    """Run `python ARGUMENTS...` in a new process, or under mpirun if `n_ranks` is given."""
    launcher = get_launcher_command(n_ranks) if n_ranks else []
    return run_process(*launcher, sys.executable, *arguments, timeout=timeout, **options)


def run_process(*arguments, timeout=120, **options):
    """Run a program, and capture its output as text."""
    command = list(map(str, arguments))
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def is_mpich_launcher():
    """Return True if the launcher is Hydra, the mpirun of MPICH."""
    mpirun = shutil.which(get_launcher_command(1)[0])
    return mpirun is not None and "HYDRA" in run_process(mpirun, "--version").stdout


requires_mpich = pytest.mark.skipif(not is_mpich_launcher(), reason="the launcher is not MPICH's")
