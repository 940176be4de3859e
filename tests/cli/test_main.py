import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import wavemedoids as wm
from tests.support.cli import get_patched_arguments, run_command, run_command_line
from tests.support.mpi import run_python
from wavemedoids.cli.main import COMMANDS, format_error, format_flag, load_command
from wavemedoids.exceptions import Option, OptionError

CLUSTER_ARGUMENTS = ("cluster", "curves.npy", "-k", "2", "-o", "out")


def test_demo_recovers_classes_without_mpi_or_matplotlib():
    setup_code = "import sys; sys.modules['mpi4py'] = sys.modules['matplotlib'] = None"
    process = run_python(*get_patched_arguments(setup_code), "demo")
    assert (process.returncode, process.stderr) == (0, "") and "simulated" in process.stdout
    summary = json.loads(Path("wavemedoids-demo/summary.json").read_text())
    assert summary["known_classes"]["adequacy"] > 0.9 and summary["set_aside"]["flat"] == 2


@pytest.mark.parametrize("arguments", [CLUSTER_ARGUMENTS, ["--help"], ["classify", "--help"]])
def test_main_imports_no_large_library(curves, arguments):
    libraries = {"pandas", "scipy", "sklearn", "matplotlib", "mpi4py"}
    setup_code = (
        f"import atexit, sys; atexit.register(lambda: print({libraries} & set(sys.modules)))"
    )
    process = run_python(*get_patched_arguments(setup_code), *arguments)
    assert process.returncode == 0 and process.stdout.endswith("set()\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_covers_command(name):
    assert COMMANDS[name].summary in run_command("--help")
    assert run_command(name, "--help").startswith(f"Usage: wavemedoids {name}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster absent.csv -k 2 -o out", "absent.csv"),
        ("cluster absent.csv -k 2 --wavelet db99 -o out", "db99"),
        ("cluster curves.npy -k 61 -o out", "-k 61 must be <= the number of valid curves (60)"),
        ("cluster curves.npy -k 5..2 -o out", "not an integer like 5, or a range"),
        ("cluster curves.npy -k 2 -o curves.npy", "curves.npy is not a directory"),
        ("cluster curves.npy -k 2 -o out --label-column a", "requires --labels"),
        ("assign . curves.npy -o out", "There is no model at"),
        ("demo --export .", "File exists"),
    ],
)
def test_main_prints_one_error_and_writes_nothing(curves, line, message):
    process = run_python("-m", "wavemedoids", *line.split())
    assert process.returncode != 0 and process.stderr.count("Error: ") == 1
    assert message in process.stderr and "Traceback" not in process.stderr
    assert os.listdir() == ["curves.npy"]


@pytest.mark.parametrize(
    ("flags", "keywords", "python_text", "command_text"),
    [
        ("-k 0", {"n_clusters": 0}, "n_clusters", "-k"),
        ("--seed -1", {"random_state": -1}, "random_state", "--seed"),
        ("--threads 0", {"n_threads": 0}, "n_threads", "--threads"),
        ("--n-init 0", {"n_init": 0}, "n_init", "--n-init"),
        ("--from never", {"start": "never"}, "start", "--from"),
        ("--max-missing 2", {"max_missing": 2.0}, "max_missing", "--max-missing"),
        ("--window 0.1", {"window": 0.1}, "window=0.1", "--window 0.1"),
        ("--by raw --kind log", {"by": "raw", "kind": "log"}, "by='raw'", "--by raw"),
        (
            "--merge mean --metric cosine",
            {"merge": "mean", "metric": "cosine"},
            "metric='euclidean'",
            "--metric euclidean",
        ),
    ],
)
def test_invalid_option_names_keyword_or_flag_before_reading(
    flags, keywords, python_text, command_text
):
    with pytest.raises(OptionError) as python_error:
        wm.cluster_curves("absent.csv", **{"n_clusters": 2} | keywords)
    assert python_text in str(python_error.value) and "--" not in str(python_error.value)
    with pytest.raises(OptionError) as command_error:
        run_command_line(f"cluster absent.csv -k 2 -o out {flags}")
    message = format_error(command_error.value, load_command("cluster"))
    assert command_text in message and python_text not in message


@pytest.mark.parametrize(
    ("name", "option", "expected"),
    [
        ("cluster", Option("n_clusters", [2, 3]), "-k 2,3"),
        ("classify", Option("n_neighbors", 3), "-k 3"),
        ("classify", Option("classes"), "--labels"),
        ("assign", Option("column"), "--label-column"),
        ("check", Option("end", "2024-01-31 06:30"), "--to '2024-01-31 06:30'"),
        ("check", Option("header", True), "--header"),
        ("check", Option("header", False), "--no-header"),
        ("check", Option("sample_weight", 1), "sample_weight=1"),
    ],
)
def test_format_flag(name, option, expected):
    assert format_flag(option, load_command(name)) == expected


@pytest.mark.parametrize(
    ("statement", "status", "stderr"),
    [
        ("signal.raise_signal(signal.SIGINT)", 128 + signal.SIGINT, ""),
        ("signal.raise_signal(signal.SIGTERM)", 128 + signal.SIGTERM, ""),
        ("bytearray(2**60)", 1, "Error: Out of memory.\n"),
    ],
)
def test_main_removes_partial_output_when_interrupted(curves, statement, status, stderr):
    setup_code = "import signal; from wavemedoids.output.report import html\n"
    setup_code += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    setup_code += f"html.render_report = lambda data: {statement}"
    process = run_python(*get_patched_arguments(setup_code), *CLUSTER_ARGUMENTS)
    assert (process.returncode, process.stderr) == (status, stderr)
    assert os.listdir() == ["curves.npy"]


def test_main_exits_silently_on_broken_pipe(curves):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "wavemedoids", *CLUSTER_ARGUMENTS]
    process = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, timeout=60)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (1, b"")
