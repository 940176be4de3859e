"""Simulated curves whose classes differ in waveform, but not in size, level or phase."""

import numpy as np


def simulate_waveforms(rng, n_curves, n_points=96, noise=0.15):
    """Return noisy sine, square and sawtooth waves, and their classes 0, 1 and 2."""
    classes = np.arange(n_curves) % 3
    phases = np.arange(n_points) * 4 / n_points + rng.random((n_curves, 1))
    sine = np.sin(2 * np.pi * phases)
    waves = np.choose(classes[:, None], [sine, np.sign(sine), 2 * (phases % 1) - 1])
    waves += rng.normal(0, noise, waves.shape)
    return waves * rng.lognormal(size=(n_curves, 1)) + rng.normal(size=(n_curves, 1)), classes
