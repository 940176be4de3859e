"""Progress with an estimated remaining time. The library is silent unless a command enables it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

BAR_DELAY_SECONDS = 1
# Without a terminal, as in a log or under mpirun, the interval between lines doubles.
MIN_LINE_INTERVAL_SECONDS, MAX_LINE_INTERVAL_SECONDS = 5, 300

is_progress_enabled = ContextVar("is_progress_enabled", default=False)


class ProgressLog:
    """Writes lines such as "Labeling: 40%, 0:00:05 elapsed, about 0:00:08 left" to stderr."""

    def __init__(self, title: str, total: float | None, unit: str) -> None:
        self._title, self._total, self._unit, self._amount = title, total, unit, 0.0
        self._start_time = time.monotonic()
        self._next_line_seconds: float = MIN_LINE_INTERVAL_SECONDS
        self._lock = threading.Lock()

    def update_progress(self, amount: float) -> None:
        """Add `amount` of completed work, and write a line if one is due. Thread-safe."""
        with self._lock:
            self._amount += amount
            seconds = time.monotonic() - self._start_time
            if seconds >= self._next_line_seconds and self._amount:
                self._next_line_seconds = seconds + min(seconds, MAX_LINE_INTERVAL_SECONDS)
                print(self._format_line(seconds), file=sys.stderr, flush=True)

    def _format_line(self, seconds: float) -> str:
        elapsed = f"{timedelta(seconds=round(seconds))} elapsed"
        if not self._total or self._amount > self._total:
            return f"{self._title}: {self._amount:,.0f} {self._unit}, {elapsed}"
        fraction = self._amount / self._total
        remaining = timedelta(seconds=round(seconds / fraction - seconds))
        return f"{self._title}: {fraction:.0%}, {elapsed}, about {remaining} left"


@contextmanager
def track_progress(
    title: str, total: float | None, unit: str = "curves"
) -> Iterator[Callable[[float], object]]:
    """Yield a thread-safe `update_progress(amount)`. `total` may be an estimate.

    A terminal shows a bar, and any other stderr gets lines. A nested call shows nothing.
    """
    if not is_progress_enabled.get():
        yield lambda amount: None
        return
    is_progress_enabled.set(False)
    try:
        if not sys.stderr.isatty():
            yield ProgressLog(title, total, unit).update_progress
            return
        from tqdm import tqdm

        options = {"unit_scale": True, "delay": BAR_DELAY_SECONDS, "leave": False}
        with tqdm(desc=title, total=total, unit=f" {unit}", **options) as bar:
            yield bar.update
    finally:
        is_progress_enabled.set(True)
