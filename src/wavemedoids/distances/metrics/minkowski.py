"""The p-norms of the difference of two rows."""

import math
from dataclasses import dataclass
from numbers import Real

from wavemedoids.distances.base import KernelMetric, KernelSpec, Metric, Pruning
from wavemedoids.exceptions import Option, OptionError


class EuclideanMetric(KernelMetric):
    """The root of the sum of squared differences."""

    name = kernel_kind = "euclidean"
    pruning = Pruning.BOUNDING_BOX | Pruning.EUCLIDEAN_PROJECTION
    is_euclidean = True
    bounds_differences = True


class ManhattanMetric(KernelMetric):
    """The sum of absolute differences."""

    name = kernel_kind = "manhattan"
    pruning = Pruning.BOUNDING_BOX
    bounds_differences = True


class ChebyshevMetric(KernelMetric):
    """The maximum absolute difference."""

    name = kernel_kind = "chebyshev"
    pruning = Pruning.BOUNDING_BOX


SPECIAL_CASES = {1: ManhattanMetric(), 2: EuclideanMetric(), math.inf: ChebyshevMetric()}


@dataclass(frozen=True)
class MinkowskiMetric(KernelMetric):
    """The `p`-norm of the differences, for `p >= 1`."""

    name = kernel_kind = "minkowski"
    pruning = Pruning.BOUNDING_BOX
    cost_per_feature = 5e-10

    p: float = 2.0

    def __post_init__(self) -> None:
        if not isinstance(self.p, Real) or not self.p >= 1:
            raise OptionError(t"{Option('p')} must be a number >= 1; got {self.p!r}.")
        object.__setattr__(self, "p", float(self.p))

    def simplify(self) -> Metric:
        """Return the dedicated metric if `p` is 1, 2 or infinite."""
        return SPECIAL_CASES.get(self.p, self)

    def get_kernel_spec(self, n_features: int) -> KernelSpec:
        """Return the arguments of the C kernel."""
        return KernelSpec(self.kernel_kind, n_features, p=self.p)
