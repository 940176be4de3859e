"""Reading of arrays, tables and meter exports.

`formats` opens a file as a `Table`, or as finished curves. `inference` gives each column of a table
its role. Tables with a curve per row are then concatenated by `wide`. All other layouts become
(series, time, value) `readings`, which `long` pivots onto a time grid. Each path produces `Curves`,
which are preprocessed and then read in batches through a `CurveSource`.
"""

from wavemedoids.readers.api import open_curves, read_curves
from wavemedoids.readers.classes import read_classes
from wavemedoids.readers.options import ReadOptions

__all__ = ["ReadOptions", "open_curves", "read_classes", "read_curves"]
