"""The atomic writer of every output: files are staged, then renamed into place under a lock."""

import errno
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from wavemedoids.exceptions import OutputError
from wavemedoids.utils.disk import find_existing_ancestor
from wavemedoids.utils.journal import (
    HIDDEN_PREFIX,
    NEW_DIRECTORY,
    STAGING_PREFIX,
    acquire_lock,
    exchange_files,
    is_exchange_pending,
    lock_directory,
)

OWNER_LOCK_FILE = "lock"  # in a staging root, locked while its process lives

# Returns the names to replace or remove, or raises OutputError. It is called under the lock.
type NameSelector = Callable[[], Sequence[str]]


@dataclass(frozen=True)
class StagingDirectory:
    """The hidden directory `path`, whose files will move to `destination`."""

    path: Path
    destination: Path

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Create the file `name`. An I/O error in the block names its destination."""
        with _name_file_in_errors(self.destination / name), (self.path / name).open("wb") as file:
            yield file

    def write_text(self, name: str, text: str) -> None:
        """Create the file `name` with `text` in UTF-8."""
        with self.open(name) as file:
            file.write(text.encode("utf-8", "replace"))


@contextmanager
def open_atomic_file(path: Path, inputs: Collection[Path] = ()) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path`, or its link target, if the block completes."""
    if path.is_symlink():
        path = path.resolve()
    with stage_files(path.parent, [path.name], inputs) as staging, staging.open(path.name) as file:
        yield file


@contextmanager
def stage_files(
    directory: Path, names: Sequence[str] | NameSelector, inputs: Collection[Path] = ()
) -> Iterator[StagingDirectory]:
    """Yield an empty directory whose files replace `names` in `directory` if the block completes.

    A name that the block does not write is removed. The first name leaves first and arrives last,
    so it marks a complete set. `directory` is created if necessary, and its other files stay. A
    replaced file keeps its permissions, and none of the files `inputs` is replaced. If the names
    depend on what `directory` contains, pass a function.
    """
    first_path = directory / check_output(directory, names, inputs)[0]
    with _name_file_in_errors(first_path), ExitStack() as stack:
        root = _create_staging_root(find_existing_ancestor(directory), stack)
        yield StagingDirectory(root / NEW_DIRECTORY, directory)
        if not _rename_to_new_directory(root / NEW_DIRECTORY, directory):
            with lock_directory(directory) as journal:
                if not root.parent.samefile(directory):  # Another process created `directory`.
                    stack.callback(_remove_staging_root, directory / root.name)
                    root = root.rename(directory / root.name)
                _replace_files(directory, root, _select_names(directory, names, inputs), journal)
    with suppress(OSError):  # A killed process that was to create `directory` staged beside it.
        if any(directory.parent.glob(f"{HIDDEN_PREFIX}*")):
            with lock_directory(directory.parent):
                _remove_abandoned_roots(directory.parent)


def check_output(
    directory: Path, names: Sequence[str] | NameSelector, inputs: Collection[Path] = ()
) -> Sequence[str]:
    """Raise the OutputError that `stage_files` would, before any work. Return the names."""
    ancestor = find_existing_ancestor(directory)
    path = directory if callable(names) else directory / names[0]
    if not ancestor.is_dir():
        raise OutputError(f"Cannot write {path}: {ancestor} is not a directory.")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise OutputError(f"Cannot write {path}: {ancestor} is not writable.")
    with _name_file_in_errors(path), lock_directory(ancestor):
        return _select_names(directory, names, inputs)


def check_owned(
    directory: Path, names: Sequence[str], owned_names: Collection[str], owner: str
) -> None:
    """Raise OutputError if one of `names` exists and is not among the `owned_names` of `owner`."""
    for name in names:
        if name not in owned_names and _get_status(directory / name, follow_symlinks=False):
            raise OutputError(
                f"{directory / name} is not part of {owner}, and would be replaced. "
                "Move it, or use a different output."
            )


def _select_names(
    directory: Path, selector: Sequence[str] | NameSelector, inputs: Collection[Path]
) -> Sequence[str]:
    """Return the names to replace, or raise OutputError if one is an input or a special file."""
    names = selector() if callable(selector) else selector
    existing = {name: status for name in names if (status := _get_status(directory / name))}
    input_statuses = [status for path in inputs if existing and (status := _get_status(path))]
    for name, status in existing.items():
        if any(os.path.samestat(status, other) for other in input_statuses):
            raise OutputError(
                f"{directory / name} is an input, and would be replaced. Use a different output."
            )
        if not stat.S_ISREG(status.st_mode):
            raise OutputError(f"Cannot replace {directory / name}: it is not a regular file.")
    return names


@contextmanager
def _name_file_in_errors(path: Path) -> Iterator[None]:
    """Name `path` in an OSError that names no file, or one of the writer's hidden files."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and HIDDEN_PREFIX not in str(error.filename):
            raise
        for renamed in (error.filename, error.filename2):
            if renamed and Path(str(renamed)).parent.name == NEW_DIRECTORY:
                path = path.with_name(Path(renamed).name)
        named_error = OSError(error.errno, error.strerror or str(error), str(path))
        vars(named_error).update(vars(error))  # A Communicator marks what all ranks have raised.
        raise named_error from error


def _create_staging_root(parent: Path, stack: ExitStack) -> Path:
    """Create a hidden directory in `parent`, which `stack` keeps locked and then removes."""
    with lock_directory(parent):
        _remove_abandoned_roots(parent)
        root = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=parent))
        stack.callback(_remove_staging_root, root)
        acquire_lock(stack.enter_context((root / OWNER_LOCK_FILE).open("wb")))
    (root / NEW_DIRECTORY).mkdir()
    return root


def _remove_staging_root(root: Path) -> None:
    if not is_exchange_pending(root):
        shutil.rmtree(root, ignore_errors=True)


def _remove_abandoned_roots(directory: Path) -> None:
    """Remove the staging roots of killed processes from the locked `directory`."""
    for root in directory.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):
            with suppress(FileNotFoundError), (root / OWNER_LOCK_FILE).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(root)


def _rename_to_new_directory(source: Path, directory: Path) -> bool:
    """Rename `source` to `directory` and return True, unless `directory` exists."""
    if _get_status(directory):
        return False
    directory.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.rename(directory)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def _replace_files(directory: Path, root: Path, names: Sequence[str], journal: BinaryIO) -> None:
    new = root / NEW_DIRECTORY
    for name in os.listdir(new):
        # A file without a predecessor is as private as the first of its set.
        candidates = (directory / name, directory / names[0])
        if template := next(filter(_get_status, candidates), None):
            with _name_file_in_errors(directory / name):
                _copy_permissions(template, new / name)
    if len(names) == 1:
        (new / names[0]).rename(directory / names[0])
    else:
        exchange_files(directory, root, names, journal)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode and the access control list, and the group and owner where permitted."""
    status = source.stat()
    with suppress(PermissionError):
        os.chown(destination, -1, status.st_gid)
    try:
        shutil.copystat(source, destination)
        os.utime(destination)
        os.chown(destination, status.st_uid, -1)
    except PermissionError:  # Some file systems have one fixed mode.
        if destination.stat().st_mode != status.st_mode:
            raise


def _get_status(path: Path, follow_symlinks: bool = True) -> os.stat_result | None:
    """Return None if `path` does not exist. Unlike `Path.exists`, raise on an I/O error."""
    try:
        return path.stat(follow_symlinks=follow_symlinks)
    except FileNotFoundError, NotADirectoryError:
        return None
