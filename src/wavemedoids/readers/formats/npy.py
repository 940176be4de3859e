"""NumPy's .npy files, and the sidecar files in which `convert` stores what describes the curves.

Format 2 adds the unit, channels, lengths, imputed points and reading options to format 1. If the
curves were cut to the window that most meters cover, it also keeps the uncut readings.
"""

import json
import math
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from wavemedoids.data import Curves, CurveSource, Decision, TimeGrid
from wavemedoids.data.curves import ROW_FIELDS, TEXT_FIELDS, get_row_fields
from wavemedoids.data.views import FileArray, read_rows
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.progress import track_progress
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.point_names import POINT_NAMES
from wavemedoids.readers.stored_options import check_stored_options
from wavemedoids.utils.atomic import StagingDirectory, check_owned, stage_files
from wavemedoids.utils.disk import check_free_space
from wavemedoids.utils.text_arrays import restore_long_texts, split_long_texts

SIDECAR_FORMAT_PREFIX = "wavemedoids curves "
SIDECAR_FORMATS = tuple(f"{SIDECAR_FORMAT_PREFIX}{version}" for version in (1, 2))
UNCUT_SUFFIX = "uncut"
TEXT_ENTRIES = ("per", "unit", "quantity", "timestamps", "timezone")
FINGERPRINT_ROWS = 16
FINGERPRINT_POINTS = 4096


def open_npy(file: InputFile, options: PreprocessingOptions) -> Curves:
    """Open a .npy file and its sidecar files. Under `per` or a window, the uncut readings apply."""
    values = _open_array(file)
    if len(values.shape) not in (2, 3) or values.dtype.kind not in "biuf" or 0 in values.shape:
        raise InputError(
            f"expected numbers, a curve per row; got {values.dtype} of shape {values.shape}.",
            path=file.name,
        )
    curves = Curves(values, description=Path(file.name).name)
    if file.path is None or not _get_sidecar_path(file.path, "json").exists():
        return curves
    try:
        return _read_sidecars(curves, file.path, bool(options.per or options.start or options.end))
    except Exception as error:
        raise InputError(
            f"cannot be used ({error}). Convert the input again, or delete this file to read "
            f"{file.name} without ids and times.",
            path=_get_sidecar_path(file.path, "json"),
        ) from None


def write_converted_curves(
    source: CurveSource, path: Path, uncut: CurveSource | None = None
) -> int:
    """Atomically write the imputed curves and their sidecar files. Return the number excluded.

    Excluded curves keep their gaps as NaN. `uncut` has the same curves over their whole span.
    """
    schema, curves = source.schema, source.raw_curves
    arrays = get_row_fields(replace(curves, imputed_bits=None))
    long_ids: dict[Any, str] = {}
    if curves.ids is not None:
        arrays["ids"], long_ids = split_long_texts(curves.ids)
    suffixes = [*arrays, "imputed_bits", *([UNCUT_SUFFIX] if uncut else [])]
    n_points = schema.n_points + (uncut.schema.n_points if uncut else 0)
    check_free_space(schema.n_curves * schema.n_channels * n_points * schema.dtype.itemsize, path)
    with stage_files(path.parent, lambda: select_converted_names(path, suffixes)) as staging:
        n_excluded, has_imputed_points = _write_values(source, staging, path)
        if not has_imputed_points:
            _get_sidecar_path(staging.path / path.name, "imputed_bits").unlink()
        for name, array in arrays.items():
            with staging.open(_get_sidecar_path(path, name).name) as file:
                np.save(file, array)
        metadata = {
            "format": SIDECAR_FORMATS[-1],
            "fingerprint": _compute_fingerprint(np.load(staging.path / path.name, "r")),
            "beside": [name for name in suffixes if name != "imputed_bits" or has_imputed_points],
            "grid": schema.grid and schema.grid.to_json(),
            **{name: getattr(curves, name) for name in (*TEXT_ENTRIES, "channels")},
            "quantity": schema.quantity,
            "reading": curves.read_options,
            "long_ids": long_ids,
            "decisions": [[each.text, each.is_notice] for each in curves.decisions],
            "faults": source.get_quality_counts(Communicator()),
            "source": source.description,
            UNCUT_SUFFIX: uncut and _write_uncut_readings(uncut, staging, path),
        }
        staging.write_text(_get_sidecar_path(path, "json").name, json.dumps(metadata, indent=2))
    return n_excluded


def select_converted_names(path: Path, suffixes: Iterable[str]) -> list[str]:
    """Return the names that a conversion with the sidecar `suffixes` replaces or removes."""
    metadata_path, owned = _get_sidecar_path(path, "json"), [path.name]
    if metadata_path.is_file():
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            metadata = json.loads(metadata_path.read_bytes())
            if metadata["format"].startswith(SIDECAR_FORMAT_PREFIX):
                owned += [f"{path.name}.{suffix}" for suffix in ("json", *metadata["beside"])]
    names = [path.name, *(f"{path.name}.{suffix}" for suffix in ("json", *suffixes))]
    check_owned(path.parent, names, owned, "an earlier conversion")
    known_names = (f"{path.name}.{suffix}" for suffix in (*ROW_FIELDS, UNCUT_SUFFIX))
    return names + [name for name in known_names if name in owned and name not in names]


def write_npy_header(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Write the header of a .npy file, whose rows then follow as bytes."""
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _write_values(source: CurveSource, staging: StagingDirectory, path: Path) -> tuple[int, bool]:
    """Write values and imputed bits. Return the number excluded, and whether any bit is set."""
    schema, n_excluded, has_imputed_points = source.schema, 0, False
    bit_shape = (*schema.curve_shape[:-1], math.ceil(schema.n_points / 8))
    with (
        staging.open(_get_sidecar_path(path, "imputed_bits").name) as bit_file,
        staging.open(path.name) as file,
        track_progress("Writing", schema.n_curves) as update_progress,
    ):
        write_npy_header(file, (schema.n_curves, *schema.curve_shape), schema.dtype)
        write_npy_header(bit_file, (schema.n_curves, *bit_shape), np.dtype(np.uint8))
        for batch in source.iter_batches():
            values, bits = source.export_batch(batch)
            file.write(values.data)
            bit_file.write(bytes(len(values) * math.prod(bit_shape)) if bits is None else bits.data)
            has_imputed_points |= bits is not None and bool(bits.any())
            n_excluded += len(batch.exclusions)
            update_progress(len(values))
    return n_excluded, has_imputed_points


def _write_uncut_readings(source: CurveSource, staging: StagingDirectory, path: Path) -> object:
    """Write the curves with their gaps, and return their entry of the JSON file."""
    schema = source.schema
    assert schema.grid is not None
    with staging.open(_get_sidecar_path(path, UNCUT_SUFFIX).name) as file:
        write_npy_header(file, (schema.n_curves, *schema.curve_shape), schema.dtype)
        file.writelines(batch.readings.data for batch in source.iter_batches(check_finite=False))
    return {"grid": schema.grid.to_json(), "faults": source.raw_curves.faults}


def _open_array(file: InputFile) -> Any:
    try:
        with file.open() as stream:
            np.lib.format.read_magic(stream)
            if file.path:
                return _open_file_array(file.path)
            stream.seek(0)
            return np.lib.format.read_array(stream)
    except PermissionError:
        raise
    except Exception as error:
        message = f"truncated, or not a .npy file of numbers ({error})."
        raise InputError(message, path=file.name) from None


def _open_file_array(path: Path) -> FileArray:
    mapped = np.lib.format.open_memmap(path, "r")  # This validates the header and the size.
    return FileArray(path, mapped.offset, mapped.shape, mapped.dtype, not mapped.flags.c_contiguous)


def _read_sidecars(curves: Curves, path: Path, prefers_uncut: bool) -> Curves:
    metadata = json.loads(_get_sidecar_path(path, "json").read_bytes())
    values, n_curves = curves.values, len(curves)
    if metadata["format"] not in SIDECAR_FORMATS or metadata["fingerprint"] != _compute_fingerprint(
        values
    ):
        raise InputError("it was written for other curves, or by another version")
    names = [name for name in ROW_FIELDS if name in metadata["beside"]]
    fields: dict[str, Any] = {name: np.load(_get_sidecar_path(path, name), "r") for name in names}
    bit_shape = (*values.shape[:-1], math.ceil(values.shape[-1] / 8))
    for name, array in fields.items():
        shape, kinds = bit_shape if name == "imputed_bits" else (n_curves,), "iu"
        if array.shape != shape or array.dtype.kind not in ("U" if name in TEXT_FIELDS else kinds):
            raise InputError(f"the {name} do not match the curves")
    if "ids" in fields:
        fields["ids"] = restore_long_texts(fields["ids"], metadata.get("long_ids", {}))
    if prefers_uncut and metadata.get(UNCUT_SUFFIX):
        metadata |= metadata[UNCUT_SUFFIX]
        fields["values"] = _open_file_array(_get_sidecar_path(path, UNCUT_SUFFIX))
        if fields["values"].shape[:-1] != values.shape[:-1]:
            raise InputError("the uncut readings do not match the curves")
        fields["imputed_bits"] = None
    decisions = metadata.get("decisions", ())
    fields |= {name: metadata.get(name) and str(metadata[name]) for name in TEXT_ENTRIES}
    return replace(
        curves,
        grid=metadata["grid"] and TimeGrid.from_json(metadata["grid"]),
        faults={str(name): int(count) for name, count in metadata["faults"].items()},
        channels=tuple(map(str, metadata.get("channels") or ())) or None,
        decisions=tuple(Decision(str(text), None, bool(flag)) for text, flag in decisions),
        read_options=check_stored_options(metadata.get("reading", {})),
        point_names=tuple(metadata.get("reading", {}).get(POINT_NAMES, ())) or None,
        **fields,
    )


def _get_sidecar_path(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _compute_fingerprint(values: Any) -> list[int]:
    """Return the shape and the checksum of a few rows, which show if the array was replaced."""
    rows = np.arange(0, values.shape[0], values.shape[0] // FINGERPRINT_ROWS + 1)
    return [*values.shape, zlib.crc32(read_rows(values, rows)[..., :FINGERPRINT_POINTS].tobytes())]
