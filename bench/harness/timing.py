"""Timing of a case against its peers and references."""

import statistics
import time
from functools import partial

from bench.harness.case import DeferredCall, SkipError, case_resources
from bench.harness.memory import measure_peak_memory

MIN_SAMPLE_SECONDS = 0.02  # A shorter call is timed in a loop.
MAX_LOOPS = 200
MAX_CALIBRATED_SECONDS = 0.3  # A longer call needs no second warm-up to choose its loop count.
COOLDOWN_SECONDS = 0.12  # BLAS and OpenMP threads busy-wait after a call, and would slow the next.


def time_call(call, n_loops=1):
    """Return the mean seconds of `n_loops` calls, and the last result."""
    start_time = time.perf_counter()
    for _ in range(n_loops):
        result = call()
    return (time.perf_counter() - start_time) / n_loops, result


def choose_loop_count(call, first_seconds):
    """Return the number of loops per sample, given the time of the first call."""
    if first_seconds > MAX_CALIBRATED_SECONDS:
        return 1
    return max(1, min(MAX_LOOPS, int(MIN_SAMPLE_SECONDS / time_call(call)[0])))


def resolve_calls(benchmark):
    """Return the calls that can run, and the reason for skipping each of the others."""
    calls, skip_reasons = {"ours": benchmark.ours}, {}
    for name, call in (benchmark.peers | benchmark.references).items():
        try:
            calls[name] = call.setup() if isinstance(call, DeferredCall) else call
        except SkipError as error:
            skip_reasons[name] = str(error)
    return calls, skip_reasons


def measure_calls(calls, repeats, timeout, scorers=None, warm_names=()):
    """Return each call's median seconds, peak MiB and mean quality, over interleaved repeats.

    A call stops repeating after `timeout` seconds, but is timed at least once after its warm-up.
    The calls in `warm_names` need no warm-up. `scorers` maps the name of a call to the function
    that scores its result.
    """
    samples, scores = {name: [] for name in calls}, {name: [] for name in calls}
    n_loops, peak_mb = {}, {}

    def record_sample(name, seconds, result):
        samples[name].append(seconds)
        if scorers and scorers.get(name):
            scores[name].append(float(scorers[name](result)))

    for name, call in calls.items():
        (seconds, result), peak_mb[name] = measure_peak_memory(partial(time_call, call))
        if name in warm_names and seconds > timeout:
            record_sample(name, seconds, result)
        del result
        n_loops[name] = choose_loop_count(call, seconds)
    for _ in range(repeats):
        for name, call in calls.items():
            if sum(samples[name]) <= timeout:
                time.sleep(COOLDOWN_SECONDS)
                record_sample(name, *time_call(call, n_loops[name]))
    return {
        name: {
            "seconds": statistics.median(samples[name]),
            "peak_mb": peak_mb[name],
            "quality": statistics.mean(scores[name]) if scores[name] else None,
        }
        for name in calls
    }


def run_case(case, repeats, timeout):
    """Return a JSON record of the measurements, the ratios and whether the target is met."""
    with case_resources:
        benchmark = case.prepare()
        calls, skip_reasons = resolve_calls(benchmark)
        scorers = dict.fromkeys(["ours", *benchmark.peers], benchmark.quality)
        warm_names = [
            name
            for name, peer in benchmark.peers.items()
            if isinstance(peer, DeferredCall) and not peer.needs_warm_up
        ]
        results = measure_calls(calls, repeats, timeout, scorers, warm_names)
    seconds = {name: result["seconds"] for name, result in results.items()}
    peer = min((name for name in benchmark.peers if name in calls), key=seconds.get, default=None)
    ratio = seconds[peer] / seconds["ours"] if peer else None
    reference_ratios = {
        name: seconds["ours"] / seconds[name] for name in benchmark.references if name in calls
    }
    outcomes = []
    if case.target and peer:
        outcomes.append(ratio >= case.target)
    if case.within and reference_ratios:
        outcomes.append(next(iter(reference_ratios.values())) <= case.within)
    return {
        "area": case.area,
        "name": case.name,
        "results": results,
        "skipped": skip_reasons,
        "peer": peer,
        "ratio": ratio,
        "reference_ratios": reference_ratios,
        "quality_name": benchmark.quality_name,
        "target": case.target,
        "within": case.within,
        "met": any(outcomes) if outcomes else None,
    }
