"""The concatenation of files that hold whole curves."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.data.curves import TEXT_FIELDS, get_row_fields, get_text_fields
from wavemedoids.data.units import get_conversion_factor
from wavemedoids.data.views import FileArray
from wavemedoids.exceptions import InputError, Option
from wavemedoids.parallel.storage import ArrayStore
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers.formats.registry import find_format
from wavemedoids.readers.input_file import InputFile
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.text_arrays import to_fixed_width
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float


def read_curve_files(
    files: Sequence[InputFile], options: PreprocessingOptions, store: ArrayStore
) -> Curves:
    """Read files of whole curves as one input, in the first file's unit and padded with NaN."""

    def open_file(file: InputFile) -> Curves:
        return replace(find_format(file).load_reader()(file, options), description=file.name)

    first = open_file(files[0])
    if len(files) == 1 and files[0].suffix != ".npy":
        return first
    parts = [first, *(_release_files(open_file(file)) for file in files[1:])]
    for part in parts:
        _check_alike(first, part, options)
    widths, dtype = [part.values.shape[-1] for part in parts], options.resolve_dtype(first.values)

    def iter_value_batches() -> Iterator[Array]:
        for file, part in zip(files, parts, strict=True):
            values = open_file(file).values if file.suffix == ".npy" else part.values
            factor = get_conversion_factor(part.unit, first.unit) if part.unit and first.unit else 1
            row_size = math.prod(part.values.shape[1:-1]) * max(widths)
            for rows in iter_row_batches(0, len(part), row_size):
                batch = convert_to_float(values[rows], dtype)
                yield _pad_points(batch if factor == 1 else batch * factor, max(widths), np.nan)

    def iter_bit_batches() -> Iterator[Array]:
        for part in parts:
            no_bits = np.zeros((*part.values.shape[:-1], 0), np.uint8)
            bits = no_bits if part.imputed_bits is None else part.imputed_bits
            yield _pad_points(bits, math.ceil(max(widths) / 8), 0)

    concatenate = store.concatenate_batches
    arrays: dict[str, Any] = {"values": concatenate(iter_value_batches())}
    for name in get_text_fields(first):
        texts = [to_fixed_width(getattr(part, name)) for part in parts]
        text_dtype = np.result_type(*{each.dtype for each in texts})
        arrays[name] = concatenate(each.astype(text_dtype) for each in texts)
    if any(part.imputed_bits is not None for part in parts):
        arrays["imputed_bits"] = concatenate(iter_bit_batches())
    if any(part.lengths is not None for part in parts) or min(widths) < max(widths):
        arrays["lengths"] = concatenate(
            np.full(len(part), width) if part.lengths is None else part.lengths
            for part, width in zip(parts, widths, strict=True)
        )
    return replace(
        first,
        **arrays,
        faults=dict(sum((Counter(part.faults) for part in parts), Counter[str]())),
        decisions=tuple(dict.fromkeys(each for part in parts for each in part.decisions)),
        read_options={
            name: value
            for name, value in first.read_options.items()
            if all(part.read_options.get(name) == value for part in parts)
        },
    )


def _release_files(curves: Curves) -> Curves:
    """Return `curves` without open files: those of a .npy file keep only the shape and dtype."""
    arrays: dict[str, Any] = {name: np.array(rows) for name, rows in get_row_fields(curves).items()}
    if isinstance(values := curves.values, FileArray):
        arrays["values"] = np.broadcast_to(np.zeros((), values.dtype), values.shape)
    return replace(curves, **arrays)


def _pad_points(batch: Array, n_points: int, fill_value: float) -> Array:
    if batch.shape[-1] == n_points:
        return batch
    padding = [(0, 0)] * (batch.ndim - 1) + [(0, n_points - batch.shape[-1])]
    return np.pad(batch, padding, constant_values=fill_value)


def _check_alike(first: Curves, other: Curves, options: PreprocessingOptions) -> None:
    differences = {
        "channels": first.values.shape[1:-1] != other.values.shape[1:-1]
        or first.channels != other.channels,
        "number of points": bool(first.grid) and first.values.shape[-1] != other.values.shape[-1],
        "times": (first.grid, first.per) != (other.grid, other.per),
    }
    for name, noun in zip(TEXT_FIELDS, ("ids", "classes", "meters"), strict=True):
        differences[noun] = (getattr(first, name) is None) != (getattr(other, name) is None)
    if noun := next((noun for noun, differs in differences.items() if differs), ""):
        raise InputError(
            f"{first.description} (shape {first.values.shape}) and {other.description} "
            f"(shape {other.values.shape}) differ in their {noun}."
        )
    if options.resolve_dtype(first.values) != options.resolve_dtype(other.values) == np.float64:
        message = t"float64, unlike the first file. Pass {Option('dtype')}."
        raise InputError(message, path=other.description)
