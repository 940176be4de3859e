"""Running code under another version of wavemedoids, installed with `pip install --target`."""

import functools
import os
import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from bench.harness.case import DeferredCall, SkipError, case_resources

REPOSITORY_ROOT = Path(__file__).parents[2]
BASELINE_VARIABLE = "WAVEMEDOIDS_BASELINE"


class WorkerError(Exception):
    """A worker raised an exception, exited, or found the wrong version."""


def build_environment(directory=None):
    """Return the environment in which Python imports `bench`, and wavemedoids from `directory`."""
    environment = dict(os.environ)
    search_path = [str(REPOSITORY_ROOT), environment.get("PYTHONPATH")]
    if directory is not None:
        search_path.insert(0, str(Path(directory).resolve()))
        # The import hook of an editable install takes precedence over PYTHONPATH.
        hooks = [hook for hook in sys.meta_path if type(hook).__name__ == "MesonpyMetaFinder"]
        environment["MESONPY_EDITABLE_SKIP"] = os.pathsep.join(hook._build_path for hook in hooks)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    return environment


def get_package_directory():
    """Return the directory from which this process imports wavemedoids."""
    return Path(find_spec("wavemedoids").origin).parent


class Worker:
    """A subprocess that runs functions under the version in `directory`, or else under ours."""

    def __init__(self, directory=None):
        if directory is not None and not Path(directory, "wavemedoids/__init__.py").is_file():
            raise WorkerError(
                f"{directory} contains no wavemedoids package. "
                f"Run: pip install --no-deps --target {directory} SOURCE_DIRECTORY"
            )
        self.process = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import serve_requests; serve_requests()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=build_environment(directory),
        )
        self.package_directory = self.call_function(get_package_directory)
        if directory is not None and not self.package_directory.parent.samefile(directory):
            self.close()
            raise WorkerError(f"Expected wavemedoids in {directory}; got {self.package_directory}.")

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self.close()

    def close(self):
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(BrokenPipeError):
                pipe.close()
        self.process.wait()

    def send_request(self, function, *arguments):
        """Start `function(*arguments)`. The function must be defined at module level."""
        with suppress(BrokenPipeError):  # receive_result reports the exit status.
            pickle.dump((function, arguments), self.process.stdin)
            self.process.stdin.flush()

    def receive_result(self):
        try:
            result, error = pickle.load(self.process.stdout)
        except EOFError:
            raise WorkerError(f"The worker exited with status {self.process.wait()}.") from None
        if error:
            raise error
        return result

    def call_function(self, function, *arguments):
        self.send_request(function, *arguments)
        return self.receive_result()


def serve_requests():
    """Run the main loop of a `Worker`, until its input closes."""
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Printing must not corrupt the responses.
    with case_resources, suppress(BrokenPipeError, KeyboardInterrupt):
        while sys.stdin.buffer.peek():
            try:
                function, arguments = pickle.load(sys.stdin.buffer)
                response = function(*arguments), None
            except SkipError as error:
                response = None, error
            except Exception:
                response = None, WorkerError(traceback.format_exc())
            responses.write(pickle.dumps(response))


def create_python_call(*arguments, directory=None):
    """Return a call that runs `python ARGUMENTS...`, under the version in `directory` if given."""
    command = [sys.executable, *map(str, arguments)]
    environment = build_environment(directory)
    return lambda: subprocess.run(command, check=True, capture_output=True, env=environment)


def get_baseline_directory():
    if not os.environ.get(BASELINE_VARIABLE):
        raise SkipError(f"{BASELINE_VARIABLE} does not name the directory of another version")
    return os.environ[BASELINE_VARIABLE]


def create_baseline_peer(function, *arguments):
    """Return a peer that runs `function(*arguments)` under the version in WAVEMEDOIDS_BASELINE.

    The function must be defined at module level. Process start-up is untimed, but pickling the
    arguments and the result is timed: pass paths, and return something small.
    """

    def start_worker():
        worker = case_resources.enter_context(Worker(get_baseline_directory()))
        return functools.partial(worker.call_function, function, *arguments)

    return DeferredCall(start_worker)


def create_baseline_command_peer(*arguments):
    """Return a peer that runs `python ARGUMENTS...` under the version in WAVEMEDOIDS_BASELINE."""

    def create_call():
        directory = get_baseline_directory()
        Worker(directory).close()  # Verify that Python imports that version.
        return create_python_call(*arguments, directory=directory)

    return DeferredCall(create_call)
