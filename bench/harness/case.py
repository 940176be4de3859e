"""The definition and the registry of benchmark cases."""

import functools
import importlib
import itertools
import pkgutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

type Call = Callable[[], Any]


class SkipError(Exception):
    """A case or a peer cannot run on this machine. The message is the reason."""


@dataclass(frozen=True)
class DeferredCall:
    """A call that `setup` returns. The setup is untimed, and runs only if the call is measured.

    With `needs_warm_up=False`, the setup has imported and compiled all that the call uses. A first
    call that exceeds the timeout is then its only sample.
    """

    setup: Callable[[], Call]
    needs_warm_up: bool = True


@dataclass
class Benchmark:
    """Calls that compute the same result, each from the user's input."""

    ours: Call
    peers: dict[str, Call | DeferredCall] = field(default_factory=dict)
    # Reference operations, such as one read of the array. We report our time divided by theirs.
    references: dict[str, Call | DeferredCall] = field(default_factory=dict)
    # Maps our result or a peer's to a score, which is averaged over the repeats.
    quality: Callable[[Any], float] | None = None
    quality_name: str = ""


@dataclass(frozen=True)
class Case:
    area: str
    name: str
    prepare: Callable[[], Benchmark]
    target: float | None
    within: float | None
    quick: bool

    @property
    def full_name(self):
        return f"{self.area} {self.name}"


_cases_by_function: dict[Callable, list[Case]] = {}
case_resources = ExitStack()  # The runner closes it after each case.


def register_case(*, target=None, within=None, quick=False, **parameters):
    """Register `benchmark_NAME(**parameters) -> Benchmark`. Stack it for more parameter sets.

    The case passes if we are `target` times as fast as the fastest peer, or if we take at most
    `within` times as long as the first reference.
    """

    def register(function):
        area = function.__module__.rpartition(".")[2]
        settings = (f"{key}={value}" for key, value in parameters.items())
        name = " ".join([function.__name__.removeprefix("benchmark_"), *settings])
        case = Case(area, name, functools.partial(function, **parameters), target, within, quick)
        # Decorators apply from the bottom up; keep the order in which they are written.
        _cases_by_function.setdefault(function, []).insert(0, case)
        return function

    return register


def load_cases(area=None):
    """Import the modules of `bench.cases`, or only `area`, and return the cases by full name."""
    package = importlib.import_module("bench.cases")
    for module in pkgutil.iter_modules(package.__path__):
        if area in (None, module.name):
            importlib.import_module(f"{package.__name__}.{module.name}")
    return {case.full_name: case for cases in _cases_by_function.values() for case in cases}


def import_peer(module_name):
    """Import a peer's module, or raise SkipError."""
    try:
        return importlib.import_module(module_name)
    except Exception as error:  # A binary built for another Python or NumPy may raise anything.
        raise SkipError(f"cannot import {module_name} ({type(error).__name__}: {error})") from error


def bind_modules(module_names, function, needs_warm_up=True):
    """Return a peer that calls `function(*modules)`, and is skipped if an import fails."""
    return DeferredCall(
        lambda: functools.partial(function, *map(import_peer, module_names)), needs_warm_up
    )


def bind_seeds(function):
    """Return `function` with the last argument bound to 0, 1, 2, ... in successive calls."""
    seeds = itertools.count()
    return lambda *arguments: function(*arguments, next(seeds))


def create_temporary_directory():
    """Return a directory that is removed after the current case."""
    return Path(case_resources.enter_context(tempfile.TemporaryDirectory()))
