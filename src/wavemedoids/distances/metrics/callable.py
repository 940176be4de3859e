"""A caller's function as a metric."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances.base import Metric
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.types import Array

type MetricFunction = Callable[[Array, Array], ArrayLike]

PROBE_SHAPE = (2, 3)
ROUNDING_TOLERANCE = 1e-5  # A distance such as 1 - cosine may be this far below 0 in float32.


def is_block_function(function: MetricFunction, rows: Any) -> bool:
    """Return True if `function` maps blocks of 2 and 3 of the `rows` to a 2 x 3 matrix."""
    blocks = [rows[np.arange(count) % rows.shape[0]] for count in PROBE_SHAPE]
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.shape(function(*blocks)) == PROBE_SHAPE
    except Exception:
        # A function of two rows may raise anything on blocks. A real fault recurs on two rows.
        return False


@dataclass(frozen=True)
class CallableMetric(Metric):
    """A `function` from two rows to their distance, or from two blocks to the matrix of them."""

    name = "function"

    function: MetricFunction

    def get_parameters(self) -> dict[str, Any]:
        """Return no parameters: a function cannot be stored as JSON."""
        return {}

    def compute_block(self, X: Array, Y: Array, out: Array) -> None:
        """Call the function on read-only views of the rows, and validate its result."""
        X, Y = X.view(), Y.view()
        X.flags.writeable = Y.flags.writeable = False
        if not out.size:
            return
        distances = self._call_function(X, Y)
        if distances.shape != out.shape or distances.dtype.kind not in "biuf":
            raise OptionError(
                t"A {Option('metric')} function must map two rows to a number, or two blocks of "
                t"rows to their distances, here of shape {out.shape}; got {distances.dtype} of "
                t"shape {distances.shape}."
            )
        limit = np.finfo(X.dtype).max
        if not (distances.min() >= -ROUNDING_TOLERANCE and distances.max() <= limit):
            i, j = np.argwhere(~((distances >= -ROUNDING_TOLERANCE) & (distances <= limit)))[0]
            x, y = (np.array2string(row, threshold=6, precision=4) for row in (X[i], Y[j]))
            raise OptionError(
                t"The {Option('metric')} function returned {distances[i, j]:g} for the rows {x} "
                t"and {y}; a distance must be a finite {X.dtype} >= 0."
            )
        np.maximum(distances, 0, out=out)

    def _call_function(self, X: Array, Y: Array) -> Array:
        if self.layout.n_channels > 1:  # A curve has the shape (n_channels, n_points).
            X, Y = self.layout.unpack_rows(X)[0], self.layout.unpack_rows(Y)[0]
        if "_takes_blocks" not in vars(self):  # cached as by cached_property: the class is frozen
            vars(self)["_takes_blocks"] = is_block_function(self.function, X)
        if vars(self)["_takes_blocks"]:
            return np.asarray(self.function(X, Y))
        distances = np.array([[self.function(x, y) for y in Y] for x in X])
        return distances.reshape(len(X), len(Y)) if distances[0, 0].size == 1 else distances
