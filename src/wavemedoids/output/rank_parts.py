"""One output file from a part per rank, in rank order."""

import fcntl
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from wavemedoids.parallel.communicator import Communicator

MESSAGE_BYTES = 2**23


def append_rank_parts(file: IO[bytes], communicator: Communicator) -> None:
    """Append each rank's `file` to that of rank 0. Collective.

    A rank that sees rank 0's directory writes its own part. The others send theirs through MPI.
    """
    file.flush()
    rank = communicator.rank
    sizes = communicator.allgather(file.tell())
    offsets = [sum(sizes[:sender]) for sender in range(communicator.size)]
    with ExitStack() as stack:
        shared_file = _open_shared_file(file, communicator, stack)
        is_direct = communicator.allgather(rank == 0 or shared_file is not None)
        file.seek(0)
        if shared_file and sizes[rank]:
            with suppress(OSError):  # A lock makes a network file system bypass stale pages.
                fcntl.lockf(shared_file, fcntl.LOCK_EX, sizes[rank], offsets[rank])
            shared_file.seek(offsets[rank])
            shutil.copyfileobj(file, shared_file, MESSAGE_BYTES)
    for sender, size in enumerate(sizes):
        if is_direct[sender]:
            continue
        for offset in range(0, size, MESSAGE_BYTES):
            if messages := communicator.gather(file.read(MESSAGE_BYTES) if rank == sender else b""):
                file.seek(offsets[sender] + offset)
                file.write(messages[sender])
    communicator.check_errors()


def _open_shared_file(
    file: IO[bytes], communicator: Communicator, stack: ExitStack
) -> IO[bytes] | None:
    """Open rank 0's `file` on each other rank that finds a random token beside it. Collective."""
    with ExitStack() as probe_stack:

        def write_probe() -> tuple[Path, Path, bytes] | None:
            if not isinstance(name := getattr(file, "name", None), str | os.PathLike):
                return None
            path = Path(name).absolute()
            token = secrets.token_bytes()
            probe = probe_stack.enter_context(
                tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False)
            )
            probe.write(token)
            probe.close()  # A network file system publishes a file when it is closed.
            return path, Path(probe.name), token

        shared_file = None
        probe_spec = communicator.run_on_root(write_probe)
        if communicator.rank and probe_spec:
            path, probe_path, token = probe_spec
            with suppress(OSError):
                if probe_path.read_bytes() == token:
                    shared_file = stack.enter_context(path.open("r+b"))
        communicator.check_errors()
    return shared_file
