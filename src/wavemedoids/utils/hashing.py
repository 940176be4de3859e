"""Random numbers that are a function of a key and an index, and so of no batch, thread or rank."""

import numpy as np

from wavemedoids.utils.types import Array

# The constants of the SplitMix64 generator.
INCREMENT = 0x9E3779B97F4A7C15
MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
FINAL_SHIFT = 31
N_DISCARDED_BITS = 12  # the other 52 bits plus one half are exact in float64


def hash_to_uniform(indices: Array, key: int) -> Array:
    """Return a uniform number in (0, 1) for each non-negative index. `key` has up to 64 bits."""
    state = (indices.astype(np.uint64) + 1) * np.uint64(INCREMENT) + np.uint64(key)
    for shift, multiplier in MIXING_ROUNDS:
        state = (state ^ (state >> shift)) * np.uint64(multiplier)
    state ^= state >> FINAL_SHIFT
    return np.ldexp((state >> N_DISCARDED_BITS) + 0.5, N_DISCARDED_BITS - 64)
