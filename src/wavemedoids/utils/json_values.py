"""Conversion of results to the values that strict JSON allows."""

import math
from collections.abc import Mapping

import numpy as np


def to_json_value(value: object) -> object:
    """Convert a scalar to a JSON value: None if it is not finite, text if JSON lacks its type."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def convert_options_to_json(options: Mapping[str, object]) -> dict[str, object]:
    """Return the `options` that are not None, as JSON values."""
    return {name: to_json_value(value) for name, value in options.items() if value is not None}
