"""The data model: curves, batches of curves and time grids."""

from wavemedoids.data.curves import Curves, Decision
from wavemedoids.data.source import CurveBatch, CurveMetadata, CurveSchema, CurveSource
from wavemedoids.data.time_grid import TimeGrid

__all__ = [
    "CurveBatch",
    "CurveMetadata",
    "CurveSchema",
    "CurveSource",
    "Curves",
    "Decision",
    "TimeGrid",
]
