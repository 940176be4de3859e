"""Injection of simulated faults into meters, for the tests and the benchmarks."""

import numpy as np

# The rule that should find each fault.
FAULT_RULES = {
    "dead": "zero_days",
    "stuck": "stuck",
    "spike": "spike",
    "drop": "level_shift",
    "reversed": "reversed",
    "cumulative": "cumulative",
}


def inject_fault(curve, fault, day_length, rng):
    """Return a copy of `curve` with `fault`, which starts at a random point in its middle half."""
    curve, start = curve.copy(), rng.integers(len(curve) // 4, 3 * len(curve) // 4)
    match fault:
        case "dead":
            curve[start : start + 4 * day_length] = 0
        case "stuck":
            curve[start : start + 3 * day_length] = np.nanmean(curve)
        case "spike":
            curve[start] = 20 * np.nanmax(curve)
        case "drop":
            curve[start:] *= 0.3
        case "reversed":
            curve *= -1
        case "cumulative":
            curve = 1000 + np.nancumsum(curve)
    return curve
