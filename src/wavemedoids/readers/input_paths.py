"""The files on disk that an input consists of, which no output may replace."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.readers.files import find_files


def list_input_paths(*sources: Any) -> list[Path]:
    """Return the absolute paths of the files in `sources`, ignoring data in memory and None."""
    paths = []
    for source in sources:
        items = source if isinstance(source, list | tuple) else [source]
        if all(isinstance(item, str | os.PathLike) for item in items):
            with suppress(InputError):  # Reading the source reports it.
                paths += [Path(file.name).absolute() for file in find_files(items)]
        elif isinstance(source, np.memmap) and source.filename:
            paths.append(Path(source.filename))
    return paths
