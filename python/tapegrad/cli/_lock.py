"""One run at a time owns a folder."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from ._flags import CommandError

_LOCK_FILE = ".tapegrad-lock"


def _acquire(path: Path) -> int:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as undo, contextlib.suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            undo.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # any other says that this file system has no locks
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    raise CommandError(
                        f"another run is still using {path.parent}; let it end, or choose another --out"
                    ) from error
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):  # or its last owner has just removed it
                undo.pop_all()
                return descriptor


@contextlib.contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Makes the folder, and removes it again if nothing was put there. The system frees the lock of a killed run."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    descriptor = _acquire(folder / _LOCK_FILE)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / _LOCK_FILE).unlink()
        os.close(descriptor)
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
