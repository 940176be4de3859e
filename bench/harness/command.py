"""One run of `wavemedoids cluster`, with its stage times and its private memory."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEMORY_POLL_SECONDS = 0.02
START_UP = "start-up and exit"


@dataclass(frozen=True)
class CommandRun:
    """`stage_seconds` is that of summary.json, plus the remainder of `seconds` as `START_UP`."""

    seconds: float
    stage_seconds: dict[str, float]
    peak_private_bytes: int  # of the largest process


def get_launcher_command(n_ranks):
    """Return the arguments that start `n_ranks` ranks. WAVEMEDOIDS_MPIRUN selects the launcher."""
    installed = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"
    mpirun = os.environ.get("WAVEMEDOIDS_MPIRUN", "").split() or [installed]
    return [*mpirun, "-n", str(n_ranks)]


def run_cluster_command(path, options, n_ranks=1, n_threads=1):
    """Cluster the file `path` with the flags `options`, into a temporary directory."""
    with tempfile.TemporaryDirectory(dir=path.parent) as output:
        command = get_launcher_command(n_ranks) if n_ranks > 1 else []
        command += [sys.executable, "-m", "wavemedoids", "cluster", path, *options]
        command += ["--threads", n_threads, "-o", output]
        start_time, peak_bytes = time.perf_counter(), 0
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak_bytes = max(peak_bytes, read_private_bytes(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(MEMORY_POLL_SECONDS)
        seconds = time.perf_counter() - start_time
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        stages = json.loads(Path(output, "summary.json").read_text())["stage_seconds"]
    return CommandRun(seconds, stages | {START_UP: seconds - sum(stages.values())}, peak_bytes)


def read_private_bytes(pid):
    """Return the largest RssAnon of a process and its descendants. Linux keeps no such peak."""
    try:
        match = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # The process has exited.
        return 0
    return max([int(match[1]) * 1024 if match else 0, *map(read_private_bytes, children)])
