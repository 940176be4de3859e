"""The channels that the option `channel` selects, and their sums."""

import re
from collections.abc import Sequence

import numpy as np

from wavemedoids.exceptions import Option
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.header_words import matches_role
from wavemedoids.utils.formatting import format_name_list
from wavemedoids.utils.types import Array

type Terms = dict[str, int]  # the sign of each channel in a sum

MAX_OPERATORS = 16
MAX_UNNAMED_CHANNELS = 4  # import and export, in two tariffs


def match_channels(expression: str, names: Sequence[str]) -> dict[str, Terms]:
    """Return the terms of each comma-separated part of `expression`, or nothing if one is unknown.

    Examples
    --------
    >>> match_channels("import-export", ["Import day", "Import night", "Export"])
    {'import-export': {'Import day': 1, 'Import night': 1, 'Export': -1}}
    """
    expression = expression.strip()
    parts = [expression] if _match_exactly(expression, names) else expression.split(",")
    channels = {part.strip(): _match_sum(part.strip(), names) for part in parts}
    return channels if all(channels.values()) else {}


def record_possible_channels(names: Sequence[str], subject: str, log: DecisionLog) -> None:
    """Give notice that a few series are read as meters, if their names may also be channels."""
    are_ids = all(matches_role(name, "meter") or re.search(r"\d{3}", name) for name in names)
    if 1 < len(names) <= MAX_UNNAMED_CHANNELS and not are_ids:
        text = (
            f"{subject} {format_name_list(names)} are read as {len(names)} meters, "
            "but may be channels of one meter"
        )
        log.record(text, Option("channel"), is_notice=True)


def sum_channels(values: Array, signs: Array) -> Array:
    """Sum `values`, of shape (n_meters, n_channels, n_points), over the channels with a sign.

    A reading that is missing in one channel makes a gap. It counts as zero if the meter lacks the
    channel, or if its channels mostly take turns, as the registers of a tariff do.
    """
    values, signs = values[:, signs != 0], signs[signs != 0]
    is_present = ~np.isnan(values)
    has_any = is_present.any(axis=1)
    has_all = (is_present | ~is_present.any(axis=2, keepdims=True)).all(axis=1) & has_any
    takes_turns = 2 * has_all.sum(axis=1, keepdims=True) < has_any.sum(axis=1, keepdims=True)
    sums = np.nansum(values * signs[:, None].astype(values.dtype), axis=1)
    return np.where(has_all | (has_any & takes_turns), sums, np.nan)


def _match_sum(text: str, names: Sequence[str]) -> Terms:
    if matches := _match_exactly(text, names) or _match_words(text, names):
        return dict.fromkeys(matches, 1)
    for operator in reversed([*re.finditer("[-+]", text)][:MAX_OPERATORS]):
        left, right = text[: operator.start()].strip(), text[operator.end() :].strip()
        matches = _match_exactly(right, names) or _match_words(right, names)
        if matches and (terms := _match_sum(left, names)):
            sign = 1 if operator[0] == "+" else -1
            return terms | {name: terms.get(name, 0) + sign for name in matches}
    return {}


def _match_exactly(text: str, names: Sequence[str]) -> list[str]:
    if text in names:
        return [text] if text else []
    return [name for name in names if name.casefold() == text.casefold()]


def _match_words(text: str, names: Sequence[str]) -> list[str]:
    """Return the names that contain every word of `text` as a whole word, in any case."""
    patterns = [rf"(?<![^\W_]){re.escape(word)}(?![^\W_])" for word in text.split()]
    spellings = {name: f"{name} {re.sub(r'(?<=[a-z])(?=[A-Z][a-z])', ' ', name)}" for name in names}
    return [
        n for n in names if patterns and all(re.search(p, spellings[n], re.I) for p in patterns)
    ]
