"""The elapsed time of each stage of a job. No result depends on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class StageTimer:
    """The process's wall-clock seconds by stage. A nested stage pauses the enclosing one."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._active_stages: list[str] = []
        self._start_time = 0.0

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        """Add the duration of the block to the stage `name`. Not thread-safe."""
        self._update_active_stage()
        self._active_stages.append(name)
        try:
            yield
        finally:
            self._update_active_stage()
            self._active_stages.pop()

    def get_seconds(self) -> dict[str, float]:
        """Return the seconds of each stage, including the elapsed part of the active one."""
        self._update_active_stage()
        return dict(self._seconds)

    def _update_active_stage(self) -> None:
        now = time.perf_counter()
        if self._active_stages:
            name = self._active_stages[-1]
            self._seconds[name] = self._seconds.get(name, 0) + now - self._start_time
        self._start_time = now
