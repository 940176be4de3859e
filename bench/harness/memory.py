"""Memory measurements from Linux's /proc."""

import ctypes
import gc
import re
from pathlib import Path

CLEAR_REFS_PATH = Path("/proc/self/clear_refs")
RESET_PEAK_COMMAND = "5"  # see proc_pid_clear_refs(5)


def read_status_bytes(field_name):
    """Return a memory field of /proc/self/status, such as VmRSS."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field_name}:\s*(\d+)", status)[1]) * 1024


def measure_peak_memory(call):
    """Return the result of `call` and the resident MiB that it added at its peak, if known."""
    gc.collect()
    if not CLEAR_REFS_PATH.exists():
        return call(), None
    ctypes.CDLL(None).malloc_trim(0)
    CLEAR_REFS_PATH.write_text(RESET_PEAK_COMMAND)
    initial_bytes = read_status_bytes("VmRSS")
    result = call()
    return result, (read_status_bytes("VmHWM") - initial_bytes) / 2**20
