"""Ctrl-C in the middle of long runs."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support.cli import get_patched_arguments

pytestmark = pytest.mark.slow

WORK_SECONDS = 1.5
MAX_EXIT_SECONDS = 3  # A second on an idle machine. Each run would take minutes.
PRELUDE = """
import signal, numpy as np, wavemedoids as wm
signal.signal(signal.SIGINT, signal.default_int_handler)
rng, cluster_curves, kmedoids = np.random.default_rng(0), wm.cluster_curves, wm.kmedoids
print(flush=True)
"""


def assert_interrupt_ends_process(*arguments, **options):
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            process.stdout.readline()
            time.sleep(WORK_SECONDS)
            process.send_signal(signal.SIGINT)
            assert process.wait(MAX_EXIT_SECONDS) in (-signal.SIGINT, 128 + signal.SIGINT)
        finally:
            process.kill()


@pytest.mark.parametrize(
    "statement",
    [
        "cluster_curves(rng.random((20, 200_000)), 2, by='raw', metric='dtw')",
        "kmedoids(rng.random((500_000, 48), np.float32), 20_000, n_threads=2)",
        "kmedoids(rng.random((500_000, 48), np.float32), 50, method='fasterpam')",
    ],
)
def test_interrupt_ends_function(statement):
    assert_interrupt_ends_process("-c", PRELUDE + statement, stderr=subprocess.DEVNULL)


def test_interrupt_ends_command_inside_uninterruptible_call(tmp_path):
    setup_code = """if True:
        import hashlib
        from wavemedoids.cli.commands import demo
        demo.simulate_households = lambda *_: hashlib.pbkdf2_hmac("sha1", b"", b"", 2**30)
    """
    assert_interrupt_ends_process(
        *get_patched_arguments(PRELUDE + setup_code), "demo", cwd=tmp_path
    )
