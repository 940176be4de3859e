"""Cluster and classify large sets of curves: wavelet features, k-medoids, exact kNN and DTW.

The names in ``__all__`` and ``readers.read_classes`` are public. All other modules are internal.
"""

import lazy_loader

# __init__.pyi lists the public names. Each loads on first use, so importing the package is fast.
_get_lazy_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from wavemedoids.utils.version import VERSION

        return VERSION
    return _get_lazy_attribute(name)
