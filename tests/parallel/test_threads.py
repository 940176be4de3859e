"""Threads, fork, SIGINT and start-up."""

import os
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.mpi import run_python
from wavemedoids.parallel import threads


def test_import_defers_heavy_dependencies():
    process = run_python(
        "-c",
        "import sys, wavemedoids as wm\n"
        "wm.kmedoids(wm.wavelet_features([[0, 1, 2], [3, 9, 5]]), 1)\n"
        "print(*{'mpi4py', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))",
    )
    assert (process.stdout.strip(), process.stderr) == ("", "")


def test_pool_works_after_fork():
    process = run_python(
        "-W",
        "ignore",
        "-c",
        "import os, numpy as np, wavemedoids as wm\n"
        "X = np.random.default_rng(0).random((3000, 8))\n"
        "first = wm.kmedoids(X, 4, random_state=0, n_threads=2).distortion\n"
        "if os.fork() == 0:\n"
        "    os._exit(wm.kmedoids(X, 4, random_state=0, n_threads=2).distortion != first)\n"
        "print(os.wait()[1])",
    )
    assert process.stdout.strip() == "0"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_single_core_affinity_starts_no_threads():
    process = run_python(
        "-c",
        "import os, threading, numpy as np, wavemedoids as wm\n"
        "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
        "wm.kmedoids(np.random.default_rng(0).random((5000, 8)), 4)\n"
        "print(threading.active_count())",
    )
    assert process.stdout.strip() == "1"


@pytest.mark.parametrize("cores", [1, 1.5, np.inf])
def test_get_thread_count_respects_cpu_quota(monkeypatch, cores):
    monkeypatch.setattr(threads, "read_cpu_quota", lambda: cores)
    assert 1 <= threads.get_thread_count(None) <= cores


def test_run_tasks_raises_error_of_first_task():
    def task(i):
        time.sleep(0.05 * (i == 3))
        messages = {3: "third", 4: "fourth"}
        if i in messages:
            raise ValueError(messages[i])

    with pytest.raises(ValueError, match="third"):
        threads.run_tasks(task, 10, 3)


def test_dispatch_rejects_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("WAVEMEDOIDS_ISA", "mmx")
    with pytest.raises(ValueError, match=r"WAVEMEDOIDS_ISA.*baseline"):
        wm.pairwise_distances([[1.0]])


def test_public_functions_are_thread_safe(rng):
    curves = rng.normal(size=(3000, 64)).cumsum(axis=1)
    classifier = wm.KNeighborsClassifier().fit(curves, np.arange(3000) % 3)
    calls = [
        lambda: wm.wavelet_features(curves),
        lambda: wm.kmedoids(curves[:, :6], 5, random_state=0).labels,
        lambda: wm.kmedoids(curves, 5, method="subsample", random_state=0).labels,
        lambda: wm.pairwise_distances(curves[:300], metric="dtw"),
        lambda: wm.nearest_neighbors(curves[:, :6])[1],
        lambda: wm.cluster_curves(curves, 3, random_state=0).labels,
        lambda: wm.silhouette(curves, np.arange(3000) % 3),
        lambda: classifier.predict(curves + 1),
    ]
    with ThreadPoolExecutor(6) as pool:
        concurrent = list(pool.map(lambda call: call(), calls * 3))
    for actual, expected in zip(concurrent, [call() for call in calls] * 3, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        "wm.kmedoids(X, 20, method='fasterpam')",
        "wm.kmedoids(X, 20, method='pam')",
        "wm.kmedoids(X, 20, method='subsample', subsample_size=200_000)",
    ],
)
def test_sigint_interrupts_long_call(call):
    """Each call would take minutes."""
    script = (
        "import signal, numpy as np, wavemedoids as wm\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "X = np.random.default_rng(0).random((400_000, 16))\n"
        f"wm.kmedoids(X[:9], 2); print(flush=True); {call}"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


def test_finished_tasks_are_not_referenced():
    for _ in range(200):
        values = np.arange(2)
        reference = weakref.ref(values)
        threads.run_tasks(values.item, 2, 2)
        del values
        assert reference() is None
