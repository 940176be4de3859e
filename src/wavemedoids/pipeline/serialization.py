"""The model file: versioned JSON with a checksum, validated field by field on reading.

Format 2 adds the state of the recipe's steps to format 1, which has only the recipe's options,
and the unit, the channels and the timestamp convention of the curves.
"""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.distances import CallableMetric, resolve_metric
from wavemedoids.distances.metrics.callable import MetricFunction
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.features import Recipe, resolve_recipe
from wavemedoids.pipeline.model import ModelData
from wavemedoids.preprocessing.options import MAX_POINTS
from wavemedoids.readers.options import FORCED_TIMESTAMPS
from wavemedoids.readers.stored_options import check_stored_options
from wavemedoids.utils.journal import recover_directory
from wavemedoids.utils.validation import check_choice, check_integer, check_matrix, convert_to_float

MODEL_FILE = "model.json"
FORMAT_NAME, FORMAT_VERSION = "wavemedoids model", 2
MAX_FILE_BYTES = 2**30
MAX_CAUSE_CHARACTERS = 200
ARRAY_KEY = "ndarray"  # marks a JSON object that encodes an array
NUMERIC_DTYPE_KINDS = "biuf"


def serialize_model(model: ModelData) -> str:
    """Return the text of a model file, with one entry per line. Floats round-trip exactly."""
    recipe_state = model.recipe.get_options() | model.recipe.get_state()
    metric = {"metric": model.metric.name, "p": None, "window": None}
    content = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "recipe": json.loads(json.dumps(recipe_state, default=_encode_array)),
        "metric": metric | model.metric.get_parameters(),
        "n_points": model.n_points,
        "grid": model.grid and model.grid.to_json(),
        "reading": model.read_options,
        "unit": model.unit,
        "channels": model.channels,
        "typical_norm": model.typical_norm,
        "limits_exclusions": model.limits_exclusions,
        "exclude_suspect": model.exclude_suspect,
        "cropped": model.is_cropped,
        "medoids": model.medoids.tolist(),
        "medoid_ids": model.medoid_ids,
        "dtype": model.centers.dtype.name,
        "centers": model.centers.tolist(),
    }
    content["checksum"] = compute_model_checksum(content)
    entries = (f'  "{name}": {json.dumps(value)}' for name, value in content.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def compute_model_checksum(content: dict[str, Any]) -> int:
    """Return the CRC-32 of the entries other than "checksum", independent of order and spacing."""
    entries = {name: value for name, value in content.items() if name != "checksum"}
    return zlib.crc32(json.dumps(entries, sort_keys=True).encode())


def read_model(path: Path, function: MetricFunction | None) -> ModelData:
    """Read a model file or a result directory. `function` is the metric, if it was a function."""
    file = path / MODEL_FILE if path.is_dir() else path
    recover_directory(file.parent)
    if not file.is_file():
        raise InputError(f"There is no model at {path}; expected a directory that cluster wrote.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"Not a model: it is larger than {MAX_FILE_BYTES >> 30} GiB.", path=file)
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _create_corruption_error(file, f"invalid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT_NAME:
        raise InputError(
            f"Not a model; expected a result directory or its {MODEL_FILE}.", path=file
        )
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        message = f"The model has format {version}, and this release reads up to {FORMAT_VERSION}."
        raise InputError(f"{message} Upgrade wavemedoids.", path=file)
    try:
        model = _deserialize_model(content, function)
    except KeyError as error:
        raise _create_corruption_error(file, f"the key {error} is missing") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise _create_corruption_error(file, str(error)) from None
    is_callable = isinstance(model.metric, CallableMetric)
    if is_callable and function is None:
        message = (
            f"The model's metric is a Python function; pass it to load({Option('metric')}=...)."
        )
        raise InputError(message, path=file)
    if not is_callable and function is not None:
        raise OptionError(t"{Option('metric')} must be None: {file} stores {model.metric.name!r}.")
    return replace(model, directory=path.absolute()) if path.is_dir() else model


def _create_corruption_error(file: Path, cause: str) -> InputError:
    cause = cause[:MAX_CAUSE_CHARACTERS].rstrip(".")
    return InputError(f"The model is corrupt: {cause}. Restore it, or fit it again.", path=file)


def _deserialize_model(content: dict[str, Any], function: Any) -> ModelData:
    if content["checksum"] != compute_model_checksum(content):
        raise InputError("its checksum does not match its content")
    if check_integer("format_version", content["format_version"]) == 1:
        recipe = resolve_recipe(**content["recipe"])
        content = content | {"reading": _migrate_read_options(content["reading"])}
    else:
        state = json.loads(json.dumps(content["recipe"]), object_hook=_decode_array)
        recipe = Recipe.from_state(state)
    is_callable = content["metric"]["metric"] == CallableMetric.name
    metric = CallableMetric(function) if is_callable else resolve_metric(**content["metric"])
    metric = metric.bind_layout(recipe.feature_layout)
    read_options = content["reading"]
    n_points = check_integer("n_points", content["n_points"])
    check_stored_options(read_options)
    if n_points > MAX_POINTS or read_options.get("resample") not in (None, n_points):
        raise InputError(f"n_points={n_points} is out of range, or differs from resample")
    grid = None if content["grid"] is None else TimeGrid.from_json(content["grid"])
    if grid:
        grid.get_time(n_points)  # Raises OverflowError if the curves end after the year 9999.

    check_choice("dtype", content["dtype"], ("float32", "float64"))
    centers = convert_to_float(check_matrix(content["centers"], "centers"), content["dtype"])
    medoids = np.array([check_integer("medoids", row, 0) for row in content["medoids"]], np.int64)
    medoid_ids = [str(name) for name in content["medoid_ids"]]
    if (n_channels := recipe.layout.n_channels) * n_points > MAX_POINTS:
        raise InputError(f"n_channels={n_channels} is out of range")
    n_features = recipe.transform(np.empty((0, n_channels, n_points), centers.dtype), 1)[0].shape[1]
    if centers.shape != (len(medoids), n_features) or len(medoid_ids) != len(medoids):
        raise InputError(f"each medoid must have an id and {n_features} features")
    metric.prepare_rows(centers, "centers")
    unit, channels, norm = map(content.get, ("unit", "channels", "typical_norm"))
    return ModelData(
        recipe,
        metric,
        n_points,
        grid,
        read_options,
        medoids,
        medoid_ids,
        centers,
        unit=str(unit) if unit else None,
        channels=tuple(map(str, channels)) if channels else None,
        typical_norm=float(norm) if norm else None,
        # A fit in format 1 may have excluded over half of its curves.
        limits_exclusions=bool(content.get("limits_exclusions")),
        exclude_suspect=bool(content.get("exclude_suspect")),
        # Format 1 does not say whether its period was cut from a longer input.
        is_cropped=bool(content.get("cropped", True)),
    )


def _migrate_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Add the options that format 1 implies."""
    rules = {
        "timestamps": "start",
        "quantity": "energy",
        "registers": "keep",
        FORCED_TIMESTAMPS: True,
    }
    return rules | ({"input_timezone": "UTC"} if options.get("timezone") else {}) | options


def _encode_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return {ARRAY_KEY: array.ravel().tolist(), "dtype": array.dtype.name, "shape": array.shape}


def _decode_array(entries: dict[str, Any]) -> Any:
    if ARRAY_KEY not in entries:
        return entries
    if np.dtype(entries["dtype"]).kind not in NUMERIC_DTYPE_KINDS:
        raise InputError(f"an array has the non-numeric dtype {entries['dtype']!r}")
    return np.array(entries[ARRAY_KEY], entries["dtype"]).reshape(entries["shape"])
