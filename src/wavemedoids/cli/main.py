"""The entry point: the table of subcommands, and error reporting. Only rank 0 prints."""

import atexit
import gc
import io
import os
import sys
import time
import warnings
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, TextIO

import click

from wavemedoids.cli.console import escape_text, format_flag
from wavemedoids.cli.signals import install_signal_handlers, restore_default_interrupt
from wavemedoids.exceptions import ResourceError, WavemedoidsError
from wavemedoids.parallel.launcher import (
    OPT_OUT_VARIABLE,
    abort_launch,
    connect_to_launcher,
    detect_launch,
)
from wavemedoids.parallel.progress import is_progress_enabled
from wavemedoids.utils.version import VERSION

if TYPE_CHECKING:
    from wavemedoids.parallel.communicator import Comm

HELP_FLAGS = ("-h", "--help")
# A launcher kills all ranks when one exits, so the others wait for rank 0 to print and clean up.
ERROR_GRACE_SECONDS, SIGNAL_GRACE_SECONDS = 1.0, 0.5


class CommandSpec(NamedTuple):
    """A subcommand's line in --help, and whether all ranks run it, or only rank 0."""

    summary: str
    is_collective: bool = False


# `wavemedoids NAME` imports commands/NAME.py, and runs its click command NAME.
COMMANDS = {
    "cluster": CommandSpec("Cluster curves, and write a result with a report.", is_collective=True),
    "assign": CommandSpec("Assign curves to the clusters of a saved model.", is_collective=True),
    "forecast": CommandSpec("Forecast the load per cluster, with a backtest.", is_collective=True),
    "features": CommandSpec("Write each curve's features to a .csv or .npy file."),
    "classify": CommandSpec("Predict classes from the nearest labeled curves."),
    "demo": CommandSpec("Cluster simulated households; needs no input.", is_collective=True),
    "check": CommandSpec("Print an input's inferred format and data quality."),
    "representative-days": CommandSpec("Select weighted days that represent the total load."),
    "convert": CommandSpec("Write the preprocessed curves as .npy, for fast reruns."),
}


class LazyGroup(click.Group):
    """A group that imports only the subcommand that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the subcommands."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        """Return the subcommand `name`, or None if there is none."""
        return load_command(name) if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the list of subcommands, without importing them."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, spec.summary) for name, spec in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": list(HELP_FLAGS)})
@click.version_option(VERSION)
def wavemedoids() -> None:
    """Cluster and classify large sets of curves, in one process or under mpirun."""


def main() -> None:
    """Run the command line. If it fails on any rank, all exit with a non-zero status."""
    atexit.register(gc.freeze)  # The collections at exit would traverse every imported module.
    # Jobs use BLAS on one thread. Its pool would busy-wait on every core once NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    restore_default_interrupt()  # MPI_Init may wait for other ranks indefinitely.
    arguments = sys.argv[1:]
    name = next((argument for argument in arguments if argument in COMMANDS), None)
    runs_command = name is not None and set(arguments).isdisjoint(HELP_FLAGS)
    is_collective = runs_command and name is not None and COMMANDS[name].is_collective
    rank = launch.rank if (launch := detect_launch()) else 0
    if rank > 0 and not is_collective:
        if rank == 1 and runs_command:
            note = f"Only rank 0 runs this command. With {OPT_OUT_VARIABLE}=0 each rank does."
            click.echo(note, err=True)
        return
    try:
        comm = connect_to_launcher() if is_collective else None
    except ResourceError as error:
        if rank > 0:
            time.sleep(ERROR_GRACE_SECONDS)
        sys.exit(_report_error(error, name, should_print=rank == 0))

    install_signal_handlers()
    is_root = comm is None or comm.rank == 0
    if not is_root:
        _redirect_to_devnull(sys.stdout)
        warnings.simplefilter("ignore")
    warnings.formatwarning = lambda message, *args, **kwargs: escape_text(f"Warning: {message}\n")
    is_progress_enabled.set(is_root)
    try:
        with _propagate_errors(comm):
            if name:
                _preload_command(name)
            wavemedoids.main(arguments, "wavemedoids", standalone_mode=False, obj=comm)
    except Exception as error:
        status = _report_error(error, name, should_print=is_root)
        if launch and runs_command and not is_collective:
            abort_launch(status)  # The other ranks succeeded, and may wait in a later command.
        sys.exit(status)
    except SystemExit:
        if comm is not None and comm.size > 1:
            _redirect_to_devnull(sys.stderr)  # MPI_Abort prints a message for each rank.
        if not is_root:
            time.sleep(SIGNAL_GRACE_SECONDS)
        raise


def load_command(name: str) -> click.Command:
    """Import the subcommand `name`."""
    identifier = name.replace("-", "_")
    return getattr(import_module(f"wavemedoids.cli.commands.{identifier}"), identifier)


def format_error(error: Exception, command: click.Command) -> str:
    """Return the message for `error`, with the flags of `command` in place of keywords."""
    if isinstance(error, WavemedoidsError):
        return error.format_message(lambda option: format_flag(option, command))
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (set WAVEMEDOIDS_TRACEBACK=1 for the traceback)"


def _preload_command(name: str) -> None:
    """Import a subcommand without garbage collection, which would traverse it again and again."""
    gc.disable()
    load_command(name)
    gc.freeze()
    gc.enable()


def _propagate_errors(comm: Comm) -> AbstractContextManager[object]:
    """Return a context that raises an error on all ranks. `--help` thus imports no NumPy."""
    if comm is None:
        return nullcontext()
    from wavemedoids.parallel.communicator import Communicator

    return Communicator(comm)


def _report_error(error: Exception, command_name: str | None, should_print: bool) -> int:
    """Print `error` if `should_print`, and return the exit status."""
    if os.environ.get("WAVEMEDOIDS_TRACEBACK"):
        sys.excepthook(type(error), error, error.__traceback__)
    if not isinstance(error, click.ClickException):
        command: click.Command = wavemedoids
        if command_name and isinstance(error, WavemedoidsError):
            command = load_command(command_name)
        error = click.ClickException(format_error(error, command))
    if should_print:
        error.show(text := io.StringIO())
        click.echo(escape_text(text.getvalue()), err=True, nl=False)
    return error.exit_code


def _redirect_to_devnull(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
