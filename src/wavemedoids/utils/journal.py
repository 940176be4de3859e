"""The lock of an output directory, and the journal that makes several renames one transaction.

The lock file exists only while a process holds it, or after that process was killed. While files
are being exchanged it contains the journal, from which the next holder restores the earlier files.
"""

import errno
import fcntl
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

HIDDEN_PREFIX = ".wavemedoids-"
LOCK_FILE, STAGING_PREFIX = f"{HIDDEN_PREFIX}lock", f"{HIDDEN_PREFIX}draft-"
NEW_DIRECTORY, OLD_DIRECTORY = "new", "old"  # inside a staging root
UNSUPPORTED_LOCK_ERRORS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)

# The name of each new file, in the order of arrival, with its size and modification time.
type Signatures = dict[str, list[int] | None]


def recover_directory(directory: Path) -> None:
    """Wait for a running exchange of files in `directory`, and undo one that was killed.

    Call it before reading an output. It costs one system call if there is nothing to recover.
    """
    if os.path.lexists(directory / LOCK_FILE):
        with suppress(OSError), lock_directory(directory):  # The file system may be read-only.
            pass


@contextmanager
def lock_directory(directory: Path) -> Iterator[BinaryIO]:
    """Lock `directory` against other writers, undo a killed exchange, and yield the journal."""
    with _open_lock_file(directory / LOCK_FILE) as journal:
        try:
            _recover_exchange(directory, journal)
            yield journal
        finally:
            with suppress(OSError):  # The next holder removes it.
                if not os.fstat(journal.fileno()).st_size:
                    (directory / LOCK_FILE).unlink()


def acquire_lock(file: BinaryIO) -> None:
    """Wait for an exclusive lock on `file`, unless its file system has no locks."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in UNSUPPORTED_LOCK_ERRORS:
            raise


def exchange_files(directory: Path, root: Path, names: Sequence[str], journal: BinaryIO) -> None:
    """Replace `names` in the locked `directory` by the new files of `root`, its subdirectory.

    The first name leaves first and arrives last. A name without a new file is removed.
    """
    new, old = root / NEW_DIRECTORY, root / OLD_DIRECTORY
    new_names, old_names = set(os.listdir(new)), set(os.listdir(directory))
    signatures = {name: _get_signature(new / name) for name in names[::-1] if name in new_names}
    old.mkdir()
    try:
        entry = json.dumps({"root": root.name, "files": signatures}).encode()
        while entry:  # A raw file may accept fewer bytes.
            entry = entry[journal.write(entry) :]
        for name in names:
            if name in old_names:
                (directory / name).rename(old / name)
        for name in signatures:
            (new / name).rename(directory / name)
        journal.truncate(0)
    except BaseException:
        with suppress(OSError):  # The journal remains, so the next holder of the lock retries.
            _undo_exchange(directory, root, signatures, names[0])
            journal.truncate(0)
        raise


def is_exchange_pending(root: Path) -> bool:
    """Return True if the journal beside the staging `root` still needs the files in it."""
    try:
        return root.name.encode() in (root.parent / LOCK_FILE).read_bytes()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


@contextmanager
def _open_lock_file(path: Path) -> Iterator[BinaryIO]:
    while True:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except PermissionError:
            if not path.exists():
                raise
            # Another user's lock file serves as the lock, but cannot hold the journal.
            with path.open("rb") as lock, tempfile.TemporaryFile(buffering=0) as journal:
                acquire_lock(lock)
                yield journal
            return
        with open(descriptor, "r+b", buffering=0) as file:
            acquire_lock(file)
            try:
                is_current = os.path.samestat(os.fstat(descriptor), path.lstat())
            except FileNotFoundError:  # The previous holder removed it.
                is_current = False
            if is_current:
                yield file
                return


def _recover_exchange(directory: Path, journal: BinaryIO) -> None:
    if not (text := journal.read()):
        return
    with suppress(ValueError, KeyError, TypeError):  # No file moves before the journal is complete.
        entry = json.loads(text)
        root = directory / entry["root"]
        signatures = dict(entry["files"])
        is_valid = root.name.startswith(STAGING_PREFIX) and all(
            os.sep not in name for name in (entry["root"], *signatures)
        )
        marker = next(reversed(signatures), "")
        if is_valid and _get_signature(root / NEW_DIRECTORY / marker):  # Otherwise it completed.
            _undo_exchange(directory, root, signatures, marker)
    journal.truncate(0)
    journal.seek(0)


def _undo_exchange(directory: Path, root: Path, signatures: Signatures, marker: str) -> None:
    """Restore the earlier files. It is idempotent, and keeps files that others wrote since."""
    new, old = root / NEW_DIRECTORY, root / OLD_DIRECTORY
    for name, signature in reversed(signatures.items()):
        if _get_signature(new / name) is None and _get_signature(directory / name) == signature:
            (directory / name).rename(new / name)
    for name in sorted(os.listdir(old), key=lambda name: name == marker):
        if _get_signature(directory / name) is None:
            (old / name).rename(directory / name)


def _get_signature(path: Path) -> list[int] | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    return [status.st_size, status.st_mtime_ns]
