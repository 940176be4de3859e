"""Expansion of directories, glob patterns and archives into data files."""

import glob
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from wavemedoids.exceptions import InputError
from wavemedoids.readers.formats.registry import DATA_SUFFIXES
from wavemedoids.readers.input_file import (
    DECOMPRESSORS,
    PARTITION,
    InputFile,
    split_file_name,
)
from wavemedoids.utils.formatting import get_natural_sort_key
from wavemedoids.utils.journal import recover_directory

_NOT_DATA = re.compile(r"(\.|~\$).*|(readme.*|licen[cs]e)\.txt", re.I)


def find_files(
    paths: Iterable[str | os.PathLike[str]], skipped: list[str] | None = None
) -> list[InputFile]:
    """Expand directories, glob patterns and zip archives. Add what is no data to `skipped`."""
    files, skipped = [], [] if skipped is None else skipped
    for pattern in paths:
        for name in _expand_path(Path(pattern).expanduser(), skipped):
            if not os.path.isfile(name):
                raise InputError("a pipe or a device. Save its content to a file first.", path=name)
            suffix, n_bytes = os.path.splitext(name)[1].lower(), os.path.getsize(name)
            if suffix in DECOMPRESSORS:
                files.append(InputFile(name, partial(DECOMPRESSORS[suffix], name), None, n_bytes))
            else:
                file = InputFile(name, partial(_open_binary, name), Path(name), n_bytes)
                files += _list_zip_members(file, skipped) if suffix == ".zip" else [file]
    return files


def _open_binary(name: str) -> IO[bytes]:
    return open(name, "rb")


def _expand_path(path: Path, skipped: list[str]) -> list[str]:
    recover_directory(path if path.is_dir() else path.parent)
    if path.is_dir():
        names = [str(entry) for entry in path.iterdir()]
    elif path.exists():
        return [str(path)]
    elif re.search(r"[*?[]", str(path)):
        names = glob.glob(str(path), recursive=True)
    else:
        raise InputError("does not exist.", path=path)
    entries = {entry for name in names for entry in _expand_partitions(name)}
    parents = {os.path.dirname(entry) for entry in entries}
    return _select_data_files(entries - parents, str(path), skipped)


def _expand_partitions(name: str) -> Iterator[str]:
    """Yield `name`, or the entries below it if it is a directory of a partitioned table."""
    is_table = PARTITION.fullmatch(os.path.basename(name)) or name.lower().endswith(".parquet")
    if is_table and os.path.isdir(name):
        for entry in os.listdir(name):
            yield from _expand_partitions(os.path.join(name, entry))
    else:
        yield name.rstrip(os.sep)


def _list_zip_members(file: InputFile, skipped: list[str]) -> list[InputFile]:
    @contextmanager
    def open_member(member: str) -> Iterator[IO[bytes]]:
        with archive.open(member) as stream:
            decompress = DECOMPRESSORS.get(PurePath(member).suffix.lower())
            yield decompress(stream) if decompress else stream

    with file.open():
        archive = zipfile.ZipFile(file.name)  # It closes when the last member is released.
    names = [name for name in archive.namelist() if not name.endswith("/")]
    members = names if len(names) == 1 else _select_data_files(names, file.name, skipped)
    return [
        InputFile(
            f"{file.name}/{name}",
            partial(open_member, name),
            None,
            archive.getinfo(name).compress_size,
        )
        for name in members
    ]


def _select_data_files(names: Iterable[str], parent: str, skipped: list[str]) -> list[str]:
    data_names = []
    for name in sorted(names, key=get_natural_sort_key):
        if _is_data_file(name):
            data_names.append(name)
        elif not os.path.basename(name).startswith(".wavemedoids-"):
            skipped.append(os.path.basename(name))
    if not data_names:
        raise InputError("no data files (text tables, .npy, Parquet, workbooks, zip).", path=parent)
    return data_names


def _is_data_file(name: str) -> bool:
    stem, suffix = split_file_name(name)
    is_known = suffix in DATA_SUFFIXES or (not suffix and stem.endswith(("_TRAIN", "_TEST")))
    return is_known and not _NOT_DATA.fullmatch(stem + suffix)
