"""Writing a file whole or not at all."""

import contextlib
import errno
import fcntl
import itertools
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from typing import BinaryIO

_DESCRIPTORS = "/proc/self/fd"
_PARTIAL = re.compile(r"\..*\.[0-9a-f]{12}\.partial", re.DOTALL)
_ENTRIES_SEARCHED = 2000  # or filling a folder with small files would take quadratic time
_SECONDS_TO_LOCK = 60


def _lock(file: BinaryIO) -> BinaryIO:
    """Tells other writers that this partial file is no stray."""
    with contextlib.suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX)
    return file


def _clear_strays(folder: str, name: str) -> None:
    """Removes the partial files of writers that were killed."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, _ENTRIES_SEARCHED):
            if (_PARTIAL.fullmatch(entry.name) or entry.name == f".{name}.partial") and entry.is_file():
                with contextlib.suppress(OSError), open(entry, "rb") as file:
                    status = os.fstat(file.fileno())
                    if status.st_size or time.time() - status.st_mtime > _SECONDS_TO_LOCK:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        os.unlink(entry)


def _open_nameless(folder: str) -> BinaryIO | None:
    """A file that has no name yet leaves nothing behind if the process is killed. Not every system has them."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return None


def _give_name(file: BinaryIO, path: str, opened: contextlib.ExitStack) -> None:
    try:
        # An absolute path ignores src_dir_fd, but without one Python would not follow the link.
        os.link(f"{_DESCRIPTORS}/{file.fileno()}", path, src_dir_fd=file.fileno())
    except OSError:  # some sandboxes make nameless files, but allow no links
        copy = _lock(opened.enter_context(open(path, "xb")))  # noqa: SIM115
        os.fchmod(copy.fileno(), stat.S_IMODE(os.fstat(file.fileno()).st_mode))
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())


def _sync_folder(folder: str) -> None:
    with contextlib.suppress(OSError):  # some file systems cannot, and the file is in place already
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def write_atomically(path: str | os.PathLike[str], *, follows_link: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place and the permissions of `path` once it is wholly on the disk.

    Readers never see a part. A symbolic link is replaced, or with `follows_link` the file that it names.
    """
    target = os.path.realpath(path) if follows_link else os.fspath(path)
    folder, name = os.path.dirname(target) or ".", os.path.basename(target)
    partial = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        if os.path.exists(target) and not os.path.islink(target) and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        _clear_strays(folder, name)
        with contextlib.ExitStack() as opened:
            nameless = _open_nameless(folder)
            file = _lock(
                opened.enter_context(nameless) if nameless else opened.enter_context(open(partial, "xb"))
            )
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                _give_name(nameless, partial, opened)
            os.replace(partial, target)
        _sync_folder(folder)
    except OSError as error:
        # One from the scope's body may be about another file.
        if error.errno is None or error.filename not in (None, partial, target, os.fspath(path)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
