"""Comparison of our side of each case under this version and under a baseline version.

Each version runs in its own worker. Both make the same number of calls, so they use the same seeds.
"""

import gc
import math
import statistics
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bench.harness import markdown
from bench.harness.case import SkipError, case_resources, load_cases
from bench.harness.timing import MAX_CALIBRATED_SECONDS, time_call
from bench.harness.versions import Worker, WorkerError

MAX_TIME_RATIO = 1.1
MIN_SAMPLE_SECONDS = 0.05
COOLDOWN_SECONDS = 0.02
CONFIRMATION_RUNS = 2  # further runs of a case that exceeds MAX_TIME_RATIO, on new copies of inputs

_prepared_calls = []  # in a worker: our side of the current case


@dataclass
class Comparison:
    name: str
    samples: list[tuple[float, float]]  # seconds under this version and under the baseline

    @property
    def time_ratio(self):
        """The median over pairs of consecutive samples, in which slow drift cancels."""
        return statistics.median(current / baseline for current, baseline in self.samples)

    def format_cells(self):
        medians = map(statistics.median, zip(*self.samples, strict=True))
        return [
            self.name,
            *map(markdown.format_duration, medians),
            f"{self.time_ratio:.2f}",
            str(len(self.samples)),
            "SLOWER" if self.time_ratio > MAX_TIME_RATIO else "",
        ]


def prepare_case(name):
    """In a worker, release the previous case and build the inputs of the case `name`."""
    _prepared_calls.clear()
    case_resources.close()
    gc.collect()
    area = name.partition(" ")[0]  # Other areas may import names that this version lacks.
    _prepared_calls.append(load_cases(area)[name].prepare().ours)


def time_prepared_case(n_loops):
    """In a worker, return the mean seconds of `n_loops` calls."""
    time.sleep(COOLDOWN_SECONDS)
    return time_call(_prepared_calls[0], n_loops)[0]


def sample_case(name, workers, repeats, timeout):
    """Return a pair of seconds per repeat. The versions alternate in running first."""
    for worker in workers:
        worker.send_request(prepare_case, name)
    for worker in workers:
        worker.receive_result()

    def sample_pair(n_loops, order=workers):
        seconds = {worker: worker.call_function(time_prepared_case, n_loops) for worker in order}
        return tuple(seconds[worker] for worker in workers)

    warm_up_seconds = min(sample_pair(1))
    if warm_up_seconds <= MAX_CALIBRATED_SECONDS:
        warm_up_seconds = min(sample_pair(1))
    n_loops = math.ceil(MIN_SAMPLE_SECONDS / warm_up_seconds)
    samples = []
    for repeat in range(repeats):
        samples.append(sample_pair(n_loops, workers[::-1] if repeat % 2 else workers))
        if n_loops * sum(map(max, samples)) > timeout:
            break
    return samples


def compare_case(name, workers, repeats, timeout):
    comparison = Comparison(name, sample_case(name, workers, repeats, timeout))
    for _ in range(CONFIRMATION_RUNS):
        if comparison.time_ratio > MAX_TIME_RATIO:
            comparison.samples += sample_case(name, workers, repeats, timeout)
    return comparison


def compare_versions(names, directory, repeats, timeout):
    """Print the time ratio of each case, slowest first. Return the names of those that failed."""
    comparisons, failed_names, workers = [], [], []
    with ExitStack() as stack:
        for name in names:
            if not workers:
                workers = [stack.enter_context(Worker(source)) for source in (None, directory)]
                if name == names[0]:
                    print("This version:", workers[0].package_directory)
                    print("Baseline:", workers[1].package_directory, flush=True)
            try:
                comparisons.append(compare_case(name, workers, repeats, timeout))
            except SkipError as reason:
                print(f"skipped {name}: {reason}", flush=True)
            except WorkerError as error:
                print(f"failed {name}: {error}", flush=True)
                failed_names.append(name)
            else:
                print(f"{comparisons[-1].time_ratio:5.2f} {name}", file=sys.stderr)
                continue
            stack.close()  # A worker may have exited, or have an unread response.
            workers = []
    comparisons.sort(key=lambda comparison: comparison.time_ratio, reverse=True)
    header = ["case", "this version", "baseline", "time ratio", "samples", "status"]
    print(f"\n{markdown.format_table(header, map(Comparison.format_cells, comparisons))}")
    n_slower = sum(comparison.time_ratio > MAX_TIME_RATIO for comparison in comparisons)
    print(f"\nOver {MAX_TIME_RATIO - 1:.0%} slower: {n_slower} of {len(comparisons)} cases.")
    return failed_names
