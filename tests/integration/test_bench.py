"""The benchmark harness and its commands, on tiny inputs. No test asserts a real timing."""

import time
from pathlib import Path

import pytest

from bench.harness import markdown, versions
from bench.harness.baseline import Comparison
from bench.harness.case import (
    Benchmark,
    Case,
    DeferredCall,
    SkipError,
    bind_modules,
    case_resources,
)
from bench.harness.timing import MIN_SAMPLE_SECONDS, run_case
from tests.support.mpi import run_python

ROOT = Path(__file__).parents[2]


@pytest.fixture
def baseline_directory(tmp_path):
    """Return a directory with a stub version, whose `wavelet_features` takes at least 20 ms."""
    (tmp_path / "wavemedoids").mkdir()
    code = "import time\nwavelet_features = lambda curves: time.sleep(0.02)\n"
    (tmp_path / "wavemedoids/__init__.py").write_text(code)
    return tmp_path


def test_run_case_skips_peer_that_cannot_be_imported():
    peers = {"absent": bind_modules(["no_such_peer"], lambda module: None)}
    record = run_case(Case("area", "name", lambda: Benchmark(int, peers), 2, None, False), 1, 0)
    assert "No module named 'no_such_peer'" in record["skipped"]["absent"]
    assert (record["peer"], record["ratio"], record["met"]) == (None, None, None)
    assert len(markdown.format_record(record)) == len(markdown.RECORD_COLUMNS)


@pytest.mark.parametrize(("needs_warm_up", "expected_calls"), [(True, 3), (False, 2)])
def test_run_case_keeps_first_sample_of_peer_without_warm_up(needs_warm_up, expected_calls):
    calls = []  # Besides its samples, a fast peer is called once to choose the loop count.
    peer = DeferredCall(lambda: lambda: calls.append(time.sleep(MIN_SAMPLE_SECONDS)), needs_warm_up)
    run_case(Case("area", "name", lambda: Benchmark(int, {"peer": peer}), 2, None, False), 1, 0)
    assert len(calls) == expected_calls


def test_comparison_flags_ratio_above_threshold():
    assert Comparison("a", [(1.2, 1), (2.4, 2), (1, 9)]).format_cells()[3:] == [
        "1.20",
        "3",
        "SLOWER",
    ]
    assert Comparison("a", [(1.05, 1)]).format_cells()[3:] == ["1.05", "1", ""]


def test_baseline_option_times_both_versions(baseline_directory):
    arguments = ["ten_curves", "--quick", "--repeats=2", "--baseline", baseline_directory]
    process = run_python("-m", "bench", *arguments, cwd=ROOT)
    assert process.returncode == 0, process.stderr
    assert f"Baseline: {baseline_directory.resolve() / 'wavemedoids'}" in process.stdout
    assert "| features ten_curves length=48 |" in process.stdout
    assert "slower: 0 of 1 cases" in process.stdout


def test_baseline_option_reports_failed_case_and_continues(baseline_directory):
    pattern = "pairwise n=200 |ten_curves"  # The stub has no pairwise_distances.
    process = run_python("-m", "bench", pattern, "--baseline", baseline_directory, cwd=ROOT)
    assert process.returncode == 1
    assert "failed distances pairwise n=200" in process.stdout
    assert "| features ten_curves length=48 |" in process.stdout


def test_worker_rejects_directory_without_package(tmp_path):
    with pytest.raises(versions.WorkerError, match="contains no wavemedoids package"):
        versions.Worker(tmp_path)


def test_baseline_peers_import_other_version(baseline_directory, monkeypatch):
    monkeypatch.setenv(versions.BASELINE_VARIABLE, str(baseline_directory))
    expected = baseline_directory.resolve() / "wavemedoids"
    with case_resources:
        assert versions.create_baseline_peer(versions.get_package_directory).setup()() == expected
    peer = versions.create_baseline_command_peer(
        "-c", "import wavemedoids as w; print(*w.__path__)"
    )
    assert peer.setup()().stdout.decode().strip() == str(expected)


def test_baseline_peer_is_skipped_without_variable(monkeypatch):
    monkeypatch.delenv(versions.BASELINE_VARIABLE, raising=False)
    with pytest.raises(SkipError, match=versions.BASELINE_VARIABLE):
        versions.create_baseline_peer(int).setup()


@pytest.mark.mpi
@pytest.mark.slow
def test_country_stages_times_every_stage():
    arguments = "stages", "--curves=2000", "-k3", "--ranks=2", "--threads=1"
    process = run_python("-m", "bench.country", *arguments, cwd=ROOT)
    for stage in ("read", "features", "search", "labels", "sums", "report", "write"):
        assert f"| {stage} |" in process.stdout, process.stderr
