"""The dates of curves that were segmented per day or week, whose ids are "METER/DATE"."""

import re

import numpy as np

from wavemedoids.data.curves import Curves, TextArray
from wavemedoids.data.source import CurveMetadata
from wavemedoids.exceptions import InputError
from wavemedoids.utils.types import Array

DATE_SUFFIX = re.compile(r"/\d{4}-\d\d-\d\d\Z")
DATE_LENGTH = len("2024-01-31")
MAX_ASCII = 127


def has_segment_dates(metadata: Curves | CurveMetadata, per: str | None) -> bool:
    """Return True if curves that were cut `per` day or week are dated segments of meters."""
    if per is None or metadata.ids is None or metadata.meters is None:
        return False
    return bool(DATE_SUFFIX.search(metadata.ids[0]))


def get_date_suffixes(ids: TextArray) -> TextArray:
    """Return the date of each segment's first day, as text."""
    return np.strings.slice(ids, -DATE_LENGTH, None).astype(f"U{DATE_LENGTH}")


def parse_segment_dates(ids: TextArray) -> Array:
    """Return the date of each segment's first day, as `datetime64`."""
    # Narrowing the code points is 20 times as fast as `astype("S")`.
    characters = get_date_suffixes(ids).view(np.uint32).clip(max=MAX_ASCII).astype(np.uint8)
    try:
        return characters.view(f"S{DATE_LENGTH}").astype("M8[D]")
    except ValueError as error:
        raise InputError(f"The ids of segments must end in /YYYY-MM-DD ({error}).") from None
