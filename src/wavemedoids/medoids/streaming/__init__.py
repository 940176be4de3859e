"""k-medoids for more rows than are ever held: a fit on a sample, which one pass then corrects."""

from wavemedoids.medoids.streaming.search import StreamingSearch, get_sample_stride
from wavemedoids.medoids.streaming.selection import RowSelector

__all__ = ["RowSelector", "StreamingSearch", "get_sample_stride"]
