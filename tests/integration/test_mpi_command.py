"""The command and `cluster_curves` under a real mpirun."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import get_patched_arguments
from tests.support.mpi import get_launcher_command, requires_mpich, run_process, run_python
from wavemedoids.cli.commands.demo import write_export

pytestmark = pytest.mark.mpi

SUM_TABLES = ("group_sums.csv", "group_means.csv", "groups.csv", "typical_profiles.csv")
COMMAND = ("-m", "wavemedoids")
CLUSTER = ("cluster", "curves.npy", "-k", "3", "-o", "out")
USE_PRIVATE_DIRECTORY = "import os, tempfile; tempfile.tempdir = os.path.abspath('private')"


@pytest.fixture(autouse=True)
def curves(tmp_path, monkeypatch, rng):
    """Return the curves of curves.npy. The first 400 are constant or mostly missing."""
    monkeypatch.chdir(tmp_path)
    values = rng.lognormal(size=(1000, 24)).astype(np.float32)
    values[:390], values[390:400, 3:], values[900, 5], values[950] = 0, np.nan, np.nan, 1
    np.save("curves.npy", values)
    return values


def assert_success(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def read_files(directory):
    return {file.name: file.read_bytes() for file in Path(directory).iterdir()}


def read_label_columns(directory):
    """Return the text of the columns that both cluster and assign write."""
    table = pd.read_csv(Path(directory, "labels.csv"), dtype=str, keep_default_na=False)
    return table[["id", "cluster", "distance"]].to_numpy().tolist()


def assert_same_result(first, second):
    """Assert equal files, except for rounding in the sums over curves."""
    assert read_files(first).keys() == read_files(second).keys()
    for name in read_files(first).keys() - {"summary.json"}:
        if name in SUM_TABLES:
            tables = [pd.read_csv(Path(directory, name)) for directory in (first, second)]
            pd.testing.assert_frame_equal(*tables, rtol=1e-12, atol=0)
        else:
            assert read_files(first)[name] == read_files(second)[name], name
    summaries = [
        json.loads(read_files(directory)["summary.json"], parse_float=lambda x: f"{float(x):.8g}")
        for directory in (first, second)
    ]
    assert summaries[0].pop("stage_seconds").keys() == summaries[1].pop("stage_seconds").keys()
    assert summaries[0] == summaries[1]


@pytest.mark.parametrize(
    ("flags", "n_ranks"),
    [("--by rhythm", 2), ("--by shape --method subsample --subsample-size 100", 3)],
)
def test_cluster_is_independent_of_rank_count(flags, n_ranks):
    serial = assert_success(run_python(*COMMAND, *CLUSTER, *flags.split()))
    os.rename("out", "serial")
    assert assert_success(run_python(*COMMAND, *CLUSTER, *flags.split(), n_ranks=n_ranks)) == serial
    assert_same_result("serial", "out")
    assert_success(run_python(*COMMAND, "assign", "out", "curves.npy", "-o", "assigned", n_ranks=2))
    assert read_label_columns("assigned") == read_label_columns("serial")


def test_cluster_per_day_with_classes_and_k_range():
    write_export(Path("export"))
    line = "cluster export/february.csv --per day --to 2021-02-03 --labels export/kinds.csv -k 2..4"
    assert_success(run_python(*COMMAND, *line.split(), "-o", "serial"))
    assert_success(run_python(*COMMAND, *line.split(), "-o", "parallel", n_ranks=2))
    assert_same_result("serial", "parallel")


def test_cluster_swiss_households_on_two_and_three_ranks(data_directory):
    file = data_directory / "meters/swiss/households.csv.gz"
    wm.cluster_curves(file, 5, random_state=0).save("serial")
    for n_ranks in (2, 3):
        assert_success(run_python(*COMMAND, "cluster", file, "-k", 5, "-o", "out", n_ranks=n_ranks))
        assert_same_result("serial", "out")


def test_cluster_with_more_ranks_than_curves(curves):
    np.save("curves.npy", curves[-2:])
    assert_success(run_python(*COMMAND, "cluster", "curves.npy", "-k", 2, "-o", "out", n_ranks=3))
    assert_success(run_python(*COMMAND, "assign", "out", "curves.npy", "-o", "assigned", n_ranks=3))
    for directory in ("out", "assigned"):
        assert read_label_columns(directory) == [["0", "0", "0"], ["1", "1", "0"]]


def test_cluster_curves_returns_local_rows(curves):
    script = """if True:
        import numpy as np, wavemedoids as wm
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        result = wm.cluster_curves("curves.npy", 4, by="timing", comm=comm)
        assert result.assign("curves.npy", comm=comm).labels.tolist() == result.labels.tolist()
        assert (result.plot() is None) == (comm.rank > 0)
        try:
            wm.cluster_curves(np.load("curves.npy")[comm.rank :: 2], 4, comm=comm)
        except wm.InputError as error:
            print(error)
        np.savez(f"rank{comm.rank}", labels=result.labels, ids=result.ids, rows=result.rows,
                 medoids=result.medoids, seed=result.seed, sums=result.group_sums())
    """
    assert assert_success(run_python("-c", script, n_ranks=2)).count("different curves") == 2
    parts = [np.load(f"rank{rank}.npz") for rank in range(2)]
    serial = wm.cluster_curves(curves, 4, by="timing", random_state=int(parts[1]["seed"]))
    for part, rows in zip(parts, np.split(np.arange(1000), 2), strict=True):
        np.testing.assert_array_equal(part["rows"], rows)
        np.testing.assert_array_equal(part["labels"], serial.labels[rows])
        np.testing.assert_array_equal(part["ids"], serial.ids[rows])
        np.testing.assert_array_equal(part["medoids"], serial.medoids)
        np.testing.assert_allclose(part["sums"], serial.group_sums())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (CLUSTER, "Row 998 is infinite"),  # Only the last rank reads it.
        (("cluster", "curves.npy", "-k", "many", "-o", "out"), "not an integer like 5"),
        ((*CLUSTER, "--n-init", "0"), "--n-init must be"),
        (("check", "absent.csv"), "absent.csv"),
    ],
)
def test_error_prints_once_and_preserves_previous_result(curves, arguments, message):
    wm.cluster_curves(curves, 2).save("out")
    previous = read_files("out")
    curves[998, 7] = np.inf
    np.save("curves.npy", curves)
    process = run_python(*COMMAND, *arguments, n_ranks=3, timeout=30)
    assert process.returncode != 0 and process.stderr.count("Error: ") == 1
    assert message in process.stderr and "Traceback" not in process.stderr
    assert read_files("out") == previous


@pytest.mark.parametrize("rank", [0, 1])
def test_failed_write_on_one_rank_names_file_and_ends_job(rank):
    setup_code = f"""if True:
        import errno
        from wavemedoids.output import rank_parts
        open_shared_file = rank_parts._open_shared_file
        def fail_on_rank(file, communicator, stack):
            if communicator.rank == {rank}:
                raise OSError(errno.ENOSPC, "No space left on device")
            return open_shared_file(file, communicator, stack)
        rank_parts._open_shared_file = fail_on_rank
    """
    process = run_python(*get_patched_arguments(setup_code), *CLUSTER, n_ranks=2, timeout=30)
    assert process.returncode != 0 and "Error: out/labels.csv: No space left" in process.stderr
    assert os.listdir() == ["curves.npy"]


def test_serial_command_runs_on_root_only():
    process = run_python(*COMMAND, "convert", "curves.npy", "-o", "clean.npy", n_ranks=2)
    assert assert_success(process).count("Read ") == 1 and np.load("clean.npy").shape == (1000, 24)


def test_main_rejects_incompatible_launcher():
    process = run_python(*COMMAND, *CLUSTER, env=os.environ | {"SLURM_STEP_NUM_TASKS": "2"})
    assert process.returncode != 0 and "A launcher started 2 ranks" in process.stderr
    assert "srun --mpi=pmix" in process.stderr and "WAVEMEDOIDS_MPI=0" in process.stderr
    assert not Path("out").exists()


def test_command_without_shared_work_leaves_mpi_to_the_next():
    command = shlex.join([sys.executable, *COMMAND])
    script = f"{command} convert curves.npy -o c.npy && {command} cluster c.npy -k 3 -o out"
    assert (
        assert_success(run_process(*get_launcher_command(2), "sh", "-c", script)).count("Read ")
        == 2
    )
    wm.cluster_curves("c.npy", 3, random_state=0).save("serial")
    assert read_files("out")["labels.csv"] == read_files("serial")["labels.csv"]


def test_failed_command_without_shared_work_ends_waiting_ranks():
    command = shlex.join([sys.executable, *COMMAND])
    script = f"{command} check absent.csv && {command} cluster curves.npy -k 3 -o out"
    process = run_process(*get_launcher_command(2), "sh", "-c", script, timeout=30)
    assert process.returncode != 0 and process.stderr.count("absent.csv") == 1


@requires_mpich
def test_pmi_port_launch_shares_work():
    process = run_process(*get_launcher_command(2), "-pmi-port", sys.executable, *COMMAND, *CLUSTER)
    assert assert_success(process).count("Read ") == 1


def test_cluster_with_private_temporary_directories(curves):
    """Each rank mounts its own file system on TMPDIR, as a container does."""
    if not shutil.which("unshare") or run_process("unshare", "--mount", "true").returncode:
        pytest.skip("creating a mount namespace is not permitted")
    np.savetxt("curves.csv", curves[400:900], delimiter=",")
    os.mkdir("private")
    arguments = ["cluster", "curves.csv", "-k", "3", "-o", "out"]
    command = shlex.join(
        [sys.executable, *get_patched_arguments(USE_PRIVATE_DIRECTORY), *arguments]
    )
    script = f"mount -t tmpfs tmpfs private && exec {command}"
    assert_success(run_process(*get_launcher_command(2), "unshare", "--mount", "sh", "-c", script))
    wm.cluster_curves("curves.csv", 3, random_state=0).save("serial")
    assert read_files("out")["labels.csv"] == read_files("serial")["labels.csv"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("target", ["mpirun", 0, 1])
def test_signal_terminates_all_ranks(curves, target):
    """The signal arrives while rank 0 writes and rank 1 waits in a collective."""
    previous = wm.cluster_curves(curves, 2)
    previous.save("out")
    previous_files = read_files("out")
    script = """if True:
        import os, pathlib, time
        from mpi4py import MPI
        from wavemedoids.cli.main import main
        from wavemedoids.output.report import html
        pathlib.Path(f"pid{MPI.COMM_WORLD.rank}").write_text(str(os.getpid()))
        html.render_report = lambda data: (pathlib.Path("writing").touch(), time.sleep(60))
        main()
    """
    with subprocess.Popen(
        [*get_launcher_command(2), sys.executable, "-c", script, *CLUSTER],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        wait_until(Path("writing").exists)
        pids = [int(Path(f"pid{rank}").read_text()) for rank in range(2)]
        if target == "mpirun":
            job.send_signal(signal.SIGINT)
        else:
            os.kill(pids[target], signal.SIGKILL)
        assert "Traceback" not in job.communicate(timeout=20)[1]
    assert job.returncode != 0
    wait_until(lambda: not any(map(is_running, pids)))
    assert {name: Path("out", name).read_bytes() for name in previous_files} == previous_files
    if target != "mpirun":
        previous.save("out")  # Removes the staging directory of the killed process.
    assert read_files("out").keys() == previous_files.keys()
