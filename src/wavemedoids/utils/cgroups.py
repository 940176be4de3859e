"""The CPU and memory limits of this process's control groups, in versions 1 and 2."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP_FILE = Path("/proc/self/cgroup")


@functools.cache
def read_cpu_quota(root: Path = CGROUP_ROOT, membership_file: Path = MEMBERSHIP_FILE) -> float:
    """Return the CPU time, in cores, that the cgroups allow, or infinity."""
    limits = (
        _read_fields(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for directory in _iter_directories("cpu", root, membership_file)
    )
    quotas = (int(pair[0]) / int(pair[1]) for pair in limits if len(pair) > 1 and pair[0].isdigit())
    return min(quotas, default=math.inf)


@functools.cache
def read_memory_limit(root: Path = CGROUP_ROOT, membership_file: Path = MEMBERSHIP_FILE) -> float:
    """Return the bytes of memory that the cgroups allow, or infinity."""
    limits = (
        int(field)
        for directory in _iter_directories("memory", root, membership_file)
        for field in _read_fields(directory, "memory.max", "memory.limit_in_bytes")
        if field.isdigit()
    )
    return min(limits, default=math.inf)


def _iter_directories(controller: str, root: Path, membership_file: Path) -> Iterator[Path]:
    """Yield the directories of the process's cgroups and their ancestors, which may not exist."""
    yield from (root, root / controller)
    for line in _read_text(membership_file).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2
            mounts = {root}
        elif controller in controllers.split(","):
            mounts = {root / controller, root / controllers}
        else:
            continue
        # A container may have any ancestor of its cgroup mounted as the root.
        parts = PurePosixPath(name).parts[1:]
        for stop in range(len(parts) + 1):
            for start in range(stop + 1):
                yield from (mount.joinpath(*parts[start:stop]) for mount in mounts)


def _read_fields(directory: Path, *names: str) -> list[str]:
    return [field for name in names for field in _read_text(directory / name).split()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
