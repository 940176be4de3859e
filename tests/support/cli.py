"""Running the command in this process, which is faster than starting one."""

import shlex

from click.testing import CliRunner

from wavemedoids.cli.main import wavemedoids


def run_command(*arguments):
    """Run `wavemedoids ARGUMENTS...` and return its output. Library errors propagate."""
    result = CliRunner().invoke(wavemedoids, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def run_command_line(line):
    """Split `line` as a shell would, and call `run_command`."""
    return run_command(*shlex.split(line))


def get_patched_arguments(setup_code):
    """Return the arguments for `run_python` that run `setup_code`, then the command."""
    return ["-c", f"{setup_code}\nfrom wavemedoids.cli.main import main; main()"]
