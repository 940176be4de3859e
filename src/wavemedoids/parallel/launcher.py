"""Detection of an MPI launcher from the environment, and the start of MPI."""

import os
import stat
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from wavemedoids.exceptions import ResourceError

if TYPE_CHECKING:
    from mpi4py import MPI

OPT_OUT_VARIABLE = "WAVEMEDOIDS_MPI"
OPT_OUT_VALUES = ("0", "false", "no", "off")
SLURM_SIZE_VARIABLE = "SLURM_STEP_NUM_TASKS"
ABORT_DELAY_SECONDS = 0.2  # for the launcher to forward the message


class LauncherVariables(NamedTuple):
    """The variable that shows a launcher, whether it holds the size, and that of the rank."""

    marker: str
    is_size: bool
    rank: str


# The first match applies: an mpirun inside a Slurm step inherits the step's variables.
LAUNCHERS = (
    LauncherVariables("OMPI_COMM_WORLD_SIZE", True, "OMPI_COMM_WORLD_RANK"),
    LauncherVariables("PMI_SIZE", True, "PMI_RANK"),
    LauncherVariables("PMI_PORT", False, "PMI_ID"),
    LauncherVariables(SLURM_SIZE_VARIABLE, True, "SLURM_PROCID"),
    LauncherVariables("PMIX_RANK", False, "PMIX_RANK"),
)


class Launch(NamedTuple):
    """The rank of this process, the number of ranks if known, and the variable that shows it."""

    rank: int
    size: int | None
    variable: str


def detect_launch() -> Launch | None:
    """Return the launch that this process may share with other ranks, without starting MPI."""
    launcher = next((each for each in LAUNCHERS if os.environ.get(each.marker)), None)
    if launcher is None or os.environ.get(OPT_OUT_VARIABLE, "").lower() in OPT_OUT_VALUES:
        return None
    # In the shell of `srun --pty`, the other tasks do not run the commands that the user types.
    if launcher.marker == SLURM_SIZE_VARIABLE and "SLURM_PTY_PORT" in os.environ and os.isatty(0):
        return None
    size = _read_integer(launcher.marker) if launcher.is_size else None
    return None if size == 1 else Launch(_read_integer(launcher.rank) or 0, size, launcher.marker)


def connect_to_launcher() -> MPI.Intracomm | None:
    """Return the world communicator if mpirun or srun started several ranks, otherwise None."""
    if (launch := detect_launch()) is None:
        return None
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except RuntimeError, ImportError:
        remedy = "Load your cluster's MPI module, or install one with `pip install mpich`."
        raise _create_error(launch, "mpi4py finds no MPI library", remedy) from None
    vendor = MPI.get_vendor()[0]
    remedy = "Use the mpirun of the MPI library that mpi4py loads, or `srun --mpi=pmix`."
    if launch.variable.startswith("OMPI") and vendor != "Open MPI":  # It would abort in MPI_Init.
        raise _create_error(launch, f"{vendor} cannot join them", remedy)
    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    world = MPI.COMM_WORLD
    if launch.size not in (None, world.size) or launch.rank >= world.size:
        raise _create_error(launch, f"{vendor} reports {world.size}", remedy)
    return world


def abort_launch(status: int) -> None:
    """End all ranks from a process that has not started MPI, if the launcher offers PMI-1.

    Open MPI's launcher ends them when any rank exits with an error. MPICH's does not.
    """
    if (descriptor := _read_integer("PMI_FD")) is not None:
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                time.sleep(ABORT_DELAY_SECONDS)
                os.write(descriptor, f"cmd=abort exitcode={status}\n".encode())


def _read_integer(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def _create_error(launch: Launch, problem: str, remedy: str) -> ResourceError:
    return ResourceError(
        f"A launcher started {launch.size or 'several'} ranks ({launch.variable}), but {problem}. "
        f"{remedy} To run this process alone, set {OPT_OUT_VARIABLE}=0."
    )
