"""One input file: its name, its partitions and its decompression."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from wavemedoids.exceptions import InputError
from wavemedoids.readers.header_words import matches_role

DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zstd": zstd.open,
}

_READ_ERRORS = (
    *(EOFError, OSError, RuntimeError, NotImplementedError),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
)
PARTITION = re.compile(r"([^=]+)=(.*)")


@dataclass(frozen=True)
class InputFile:
    """A file on disk or in an archive. `path` is set only if it is stored uncompressed."""

    name: str
    open_stream: Callable[[], AbstractContextManager[IO[bytes]]]
    path: Path | None = None
    n_bytes: int = 0  # as stored

    @cached_property
    def suffix(self) -> str:
        """The format's extension in lower case, without that of any compression."""
        return split_file_name(self.name)[1]

    @property
    def stem(self) -> str:
        """The name without directory and extensions, or a partition's value that is an id."""
        ids = (value for key, value in self.partitions.items() if matches_role(key, "meter"))
        return next(ids, split_file_name(self.name)[0])

    @property
    def partitions(self) -> dict[str, str]:
        """The keys and values of the ``key=value`` directories that directly contain the file."""
        partitions: dict[str, str] = {}
        for name in reversed(self.name.split(os.sep)[:-1]):
            if not (match := PARTITION.fullmatch(name)):
                break
            value = unquote(match[2]).replace("__HIVE_DEFAULT_PARTITION__", "")
            partitions = {unquote(match[1]): value} | partitions
        return partitions

    def read_bytes(self, max_bytes: int) -> bytes | None:
        """Return the whole content, or None if it exceeds `max_bytes`."""
        n_bytes = min(max_bytes, self.n_bytes) if self.path else max_bytes
        with self.open() as stream:
            data = stream.read(n_bytes + 1)
        return data if len(data) <= n_bytes else None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file for reading, and turn read errors into `InputError`."""
        try:
            with self.open_stream() as stream:
                yield stream
        except PermissionError:
            raise
        except _READ_ERRORS as error:
            raise InputError(f"damaged or truncated ({error}).", path=self.name) from None


def split_file_name(path: str) -> tuple[str, str]:
    """Return the stem and the lower-case suffix of a file, after removing one such as .gz."""
    stem, suffix = os.path.splitext(os.path.basename(path))
    if suffix.lower() in DECOMPRESSORS:
        stem, suffix = os.path.splitext(stem)
    return stem, suffix.lower()
