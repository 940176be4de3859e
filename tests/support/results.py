"""Comparison of result directories."""

import re

STAGE_SECONDS = re.compile(rb'"stage_seconds": \{.*?\}', re.DOTALL)


def read_without_times(path):
    """Return the bytes of a result file, without the stage times, which differ between runs."""
    return STAGE_SECONDS.sub(b"", path.read_bytes())
