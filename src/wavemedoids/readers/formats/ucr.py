"""The .ts files of the UCR and UEA archives."""

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.exceptions import InputError
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers.formats.declared_text import (
    convert_labels,
    parse_lines,
    parse_numbers,
    split_sections,
    stack_channels,
    stack_curves,
)
from wavemedoids.readers.input_file import InputFile
from wavemedoids.utils.types import Array


def read_ts_file(file: InputFile, options: PreprocessingOptions) -> Curves:
    """Read a file whole. Colons separate the channels and the class."""
    declarations, lines = split_sections(file)
    flags = {" ".join(line.lower().split()[:2]) for _, line in declarations}
    if "@timestamps true" in flags:
        raise InputError("@timeStamps true is not supported; use a long table.", path=file.name)
    is_labeled = not flags.isdisjoint({"@classlabel true", "@targetlabel true"})
    first_shape: tuple[int, ...] = ()

    def parse_line(line: str) -> tuple[Array, str]:
        nonlocal first_shape
        parts = line.split(":")
        label = parts.pop() if is_labeled else ""
        if not parts or "," in label or (len(parts) > 1 and "@univariate true" in flags):
            raise InputError(f"expected {'VALUES:CLASS' if is_labeled else 'VALUES'}.")
        curve = stack_channels([parse_numbers(part.split(",")) for part in parts])
        first_shape = first_shape or curve.shape
        if len(curve) != first_shape[0]:
            raise InputError(f"{len(curve)} channels where {first_shape[0]} are expected.")
        if "@equallength true" in flags and curve.shape != first_shape:
            raise InputError(f"{curve.shape[1]} values where {first_shape[1]} are expected.")
        return curve, label

    curves, labels = zip(*parse_lines(file, lines, parse_line), strict=True)
    values, lengths = stack_curves(curves)
    classes = convert_labels(labels, file) if is_labeled else None
    # Without the declaration, a final "?" may be padding.
    is_explicit = "@equallength true" in flags or values.ndim == 3 or np.ptp(lengths) > 0
    return Curves(values, labels=classes, lengths=lengths if is_explicit else None)
