"""Termination signals, converted to SystemExit so that staging directories are removed."""

import os
import signal
import sys
import threading
import time
from types import FrameType
from typing import NoReturn

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CLEANUP_TIMEOUT_SECONDS = 0.7
SIGNAL_EXIT_STATUS_BASE = 128


def restore_default_interrupt() -> None:
    """Let SIGINT kill the process, even in a blocking C call, until the handlers are installed."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def install_signal_handlers() -> None:
    """Exit on each termination signal, except those that are ignored, as under nohup."""
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)
    threading.Thread(target=_enforce_timeout, args=[read_descriptor], daemon=True).start()
    for signal_number in TERMINATION_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _exit_on_signal)


def _enforce_timeout(wakeup_descriptor: int) -> None:
    """End the process if a long C call delays the exit. The next run recovers the output."""
    while (signal_number := os.read(wakeup_descriptor, 1)[0]) not in TERMINATION_SIGNALS:
        pass
    time.sleep(CLEANUP_TIMEOUT_SECONDS)
    os._exit(SIGNAL_EXIT_STATUS_BASE + signal_number)


def _exit_on_signal(signal_number: int, frame: FrameType | None) -> NoReturn:
    """Unwind the stack. Only `_enforce_timeout` can interrupt the cleanup."""
    for other_signal in TERMINATION_SIGNALS:
        signal.signal(other_signal, lambda signal_number, frame: None)
    sys.exit(SIGNAL_EXIT_STATUS_BASE + signal_number)
