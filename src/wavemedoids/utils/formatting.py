"""Formatting of numbers and names for messages, tables and the report."""

import math
import re
from collections.abc import Iterable

MAX_QUOTED_CHARACTERS = 60
MAX_LISTED_NAMES = 5
MAX_SORTED_DIGITS = 20


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 curve" or "1,200 curves"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_bytes(n_bytes: int) -> str:
    """Return, for example, "250.0 MB" or "1,200.0 GB"."""
    return f"{n_bytes / 1e6:,.1f} MB" if n_bytes < 1e9 else f"{n_bytes / 1e9:,.1f} GB"


def format_percent(fraction: float) -> str:
    """Return a percentage with one decimal, which is "0.0%" only for zero."""
    return "<0.1%" if 0 < fraction < 0.001 else f"{fraction:.1%}"


def format_number(value: float | None) -> str:
    """Return `value` with at least four significant digits, or "" if it is missing."""
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def format_score(value: float | None) -> str:
    """Return `value` with two decimals, or "" if it is missing."""
    return "" if value is None or not math.isfinite(value) else f"{value:.2f}"


def quote_text(text: str) -> str:
    """Quote and escape a user's text for a message, truncating it if it is long."""
    if len(text := str(text)) > MAX_QUOTED_CHARACTERS:
        text = f"{text[: MAX_QUOTED_CHARACTERS - 3]}..."
    return repr(text)


def format_name_list(names: Iterable[str]) -> str:
    """Quote the first few names, and count the others."""
    names = list(names)
    text = ", ".join(map(quote_text, names[:MAX_LISTED_NAMES]))
    n_omitted = len(names) - MAX_LISTED_NAMES
    return f"{text} and {n_omitted:,} more" if n_omitted > 0 else text


def get_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a key that sorts File2 before File10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(MAX_SORTED_DIGITS), name), name


def list_channel_names(n_channels: int) -> tuple[str, ...]:
    """Return the names of channels that the input does not name."""
    return tuple(f"channel {index}" for index in range(n_channels))
