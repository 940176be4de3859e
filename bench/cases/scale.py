"""The command on millions of daily curves, against release 0.1.0 and against one thread."""

import json
from pathlib import Path

from bench.country import create_input
from bench.harness.case import Benchmark, case_resources, create_temporary_directory, register_case
from bench.harness.command import run_cluster_command
from bench.harness.versions import create_baseline_command_peer, create_python_call


def read_distortion(process):
    """Return the distortion of a command whose last argument is its output directory."""
    return json.loads(Path(process.args[-1], "summary.json").read_text())["distortion"]


def compare_with_baseline(arguments):
    command = ["-m", "wavemedoids"]
    return Benchmark(
        create_python_call(*command, *arguments, "-o", create_temporary_directory()),
        {
            "0.1.0": create_baseline_command_peer(
                *command, *arguments, "-o", create_temporary_directory()
            )
        },
        quality=read_distortion,
        quality_name="distortion",
    )


@register_case(n=20_000_000, by="energy", target=3)
@register_case(n=20_000_000, by="timing", target=3)
@register_case(n=20_000_000, by="shape", target=3)
def benchmark_cluster(n, by):
    path = case_resources.enter_context(create_input(n))
    return compare_with_baseline(["cluster", path, "-k", 10, "--by", by])


@register_case(n=20_000_000, by="energy", target=2)
@register_case(n=20_000_000, by="shape", target=2)
def benchmark_assign(n, by):
    """Assign by a model file. Given the directory, `assign` also compares labels and reports."""
    path = case_resources.enter_context(create_input(n))
    directory = create_temporary_directory()
    with create_input(100_000) as sample_path:  # Both versions read the models of 0.1.0.
        arguments = "cluster", sample_path, "-k", 10, "--by", by, "-o", directory
        create_baseline_command_peer("-m", "wavemedoids", *arguments).setup()()
    return compare_with_baseline(["assign", directory / "model.json", path])


@register_case(n=20_000_000, target=2)
def benchmark_assign_with_transitions(n):
    """Assign by the result directory of the same curves. 0.1.0 does not read its labels."""
    path, directory = case_resources.enter_context(create_input(n)), create_temporary_directory()
    arguments = "cluster", path, "-k", 10, "--by", "energy", "-o", directory
    create_baseline_command_peer("-m", "wavemedoids", *arguments).setup()()
    return compare_with_baseline(["assign", directory, path])


@register_case(n=20_000_000, source="npy", n_ranks=1, n_threads=2, target=1.7)
@register_case(n=20_000_000, source="npy", n_ranks=2, n_threads=1, target=1.7)
@register_case(n=1_000_000, source="csv", n_ranks=1, n_threads=2, target=1.7)
@register_case(n=1_000_000, source="csv", n_ranks=2, n_threads=1, target=1.7)
def benchmark_second_core(n, source, n_ranks, n_threads):
    path = case_resources.enter_context(create_input(n, is_csv=source == "csv"))
    return Benchmark(
        lambda: run_cluster_command(path, ["-k", 10], n_ranks, n_threads),
        {"one thread": lambda: run_cluster_command(path, ["-k", 10])},
        quality=lambda run: run.peak_private_bytes / 1e6,
        quality_name="private MB",
    )
