"""Arrays of ids. They have a fixed width, unless a few long ones would inflate all the others."""

import numpy as np

from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

MAX_PADDING_RATIO = 4  # of the longest text to the mean, for a fixed width
MIN_COMPACTED_BYTES = 1 << 20


def find_first_duplicate(ids: Array) -> str | None:
    """Return the first id that occurs twice. Sorting hashes is far faster than sorting texts."""
    if ids.dtype.kind == "T":
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
    else:
        codes = np.ascontiguousarray(ids).view(np.uint32).reshape(len(ids), -1)
        weights = np.random.default_rng(0).integers(1 << 63, size=codes.shape[1], dtype=np.uint64)
        hashes = np.concatenate([codes[r] @ weights for r in iter_row_batches(0, *codes.shape)])
    ordered = np.sort(hashes)
    collisions = ordered[1:][ordered[1:] == ordered[:-1]]
    seen = set()
    if not len(collisions):
        return None
    for name in ids[np.isin(hashes, collisions)]:
        if name in seen:
            return str(name)
        seen.add(name)
    return None


def should_vary_width(n_texts: int, n_characters: int, max_length: int) -> bool:
    """Return True if an array of fixed width would be large, and mostly padding."""
    n_padded = n_texts * max_length
    return 4 * n_padded > MIN_COMPACTED_BYTES and n_padded > MAX_PADDING_RATIO * n_characters


def to_fixed_width(texts: Array) -> Array:
    """Return texts of variable width, or integers, as a ``U`` array, which can be mapped."""
    if texts.dtype.kind == "U":
        return texts
    texts = texts.astype(np.dtypes.StringDType())
    return texts.astype(f"U{np.strings.str_len(texts).max(initial=1)}")


def split_long_texts(texts: Array) -> tuple[Array, dict[str, str]]:
    """Return `texts` at a fixed width that suits most, and the truncated ones in full, by row."""
    lengths = np.strings.str_len(texts)
    if not should_vary_width(len(texts), int(lengths.sum()), int(lengths.max())):
        return to_fixed_width(texts), {}
    width = lengths[lengths <= MAX_PADDING_RATIO * lengths.mean()].max(initial=1)
    long_texts = {str(row): str(texts[row]) for row in np.flatnonzero(lengths > width)}
    return texts.astype(f"U{width}"), long_texts


def restore_long_texts(texts: Array, long_texts: dict[str, str]) -> Array:
    """Invert `split_long_texts`."""
    if long_texts:
        texts = np.asarray(texts).astype(np.dtypes.StringDType())
        texts[list(map(int, long_texts))] = list(long_texts.values())
    return texts
