"""Checks of free disk space, made before a large file is written."""

import os
import shutil
import tempfile
from pathlib import Path

from wavemedoids.exceptions import ResourceError
from wavemedoids.utils.formatting import format_bytes
from wavemedoids.utils.memory import get_memory_limit

MOUNTS_FILE = Path("/proc/self/mountinfo")


def find_existing_ancestor(path: Path) -> Path:
    """Return `path` if it exists, otherwise its nearest parent that does."""
    return next(ancestor for ancestor in (path, *path.parents) if os.path.lexists(ancestor))


def check_free_space(n_bytes: int, path: Path) -> None:
    """Raise ResourceError if the output `path` needs more than the free space of its disk."""
    if shortage := _describe_shortage(n_bytes, find_existing_ancestor(path)):
        raise ResourceError(f"Cannot write {path}: {shortage}.")


def check_scratch_space(n_bytes: int, name: str) -> None:
    """Raise ResourceError if `name` needs more than the free space of the temporary directory."""
    directory = Path(tempfile.gettempdir())
    if shortage := _describe_shortage(n_bytes, directory):
        raise ResourceError(
            f"Cannot store {name} in {directory}: {shortage}. "
            "Set TMPDIR to a directory with more free space."
        )


def _describe_shortage(n_bytes: int, path: Path) -> str | None:
    usage = shutil.disk_usage(path)
    if usage.total and n_bytes > usage.free:  # Some network file systems report no size.
        return (
            f"it needs {format_bytes(n_bytes)} of disk space, "
            f"and {format_bytes(usage.free)} is free"
        )
    if n_bytes > (limit := get_memory_limit()) and _is_memory_backed(path):
        return (
            f"it needs {format_bytes(n_bytes)} on a tmpfs, "
            f"which counts toward the memory limit of {format_bytes(limit)}"
        )
    return None


def _is_memory_backed(path: Path) -> bool:
    device = path.stat().st_dev
    lines = MOUNTS_FILE.read_text(errors="replace").splitlines() if MOUNTS_FILE.exists() else []
    number = f"{os.major(device)}:{os.minor(device)}"
    return any(line.split()[2] == number and " - tmpfs " in line for line in lines)
