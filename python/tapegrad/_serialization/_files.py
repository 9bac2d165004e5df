"""Writing a file whole or not at all, and reading parts of one into tensors."""

import contextlib
import errno
import io
import mmap
import os
import stat
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .. import _C
from .._C import Var
from .._types import DTYPES
from ._checks import TruncatedError

CHUNK_BYTES = 1 << 20
_DESCRIPTORS = "/proc/self/fd"


def _open_nameless(folder: str) -> int | None:
    """A file that has no name yet leaves nothing behind if the process is killed. Not every system has them."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _give_name(descriptor: int, path: str) -> None:
    try:
        # An absolute path ignores src_dir_fd, but without one Python would not follow the link.
        os.link(f"{_DESCRIPTORS}/{descriptor}", path, src_dir_fd=descriptor)
    except OSError:  # some sandboxes make nameless files, but allow no links
        with open(descriptor, "rb", closefd=False) as source, open(path, "xb") as copy:
            os.fchmod(copy.fileno(), stat.S_IMODE(os.fstat(descriptor).st_mode))
            source.seek(0)
            copy.writelines(iter(lambda: source.read(CHUNK_BYTES), b""))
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
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the place and the permissions of `path` once it is wholly on the disk."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    partial = os.path.join(folder, f".{os.path.basename(target)[:40]}.{os.urandom(6).hex()}.partial")
    try:
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        nameless = _open_nameless(folder)
        with open(partial, "xb") if nameless is None else open(nameless, "wb") as file:
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                _give_name(nameless, partial)
        os.replace(partial, target)
        _sync_folder(folder)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def write_all(file: Any, data: bytes) -> None:
    """An unbuffered file may take only a part at a time."""
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    while data:
        count = file.write(data)
        if count is None:
            raise BlockingIOError(errno.EAGAIN, "save: the file must be in blocking mode")
        data = data[count:]


def new_bytes(count: int) -> Var:
    return _C.empty(count, dtype=DTYPES["uint8"])


def fill(block: Var, file: Any) -> None:
    memory = block.numpy().data
    while memory:
        count = file.readinto(memory[: 16 * CHUNK_BYTES])
        if not count:
            raise TruncatedError("it is truncated: its data ends early")
        memory = memory[count:]


class Source:
    """A binary file from its present position on. It allocates nothing for bytes that the file does not have."""

    def __init__(self, file: Any, *, maps: bool = False) -> None:
        can_seek = hasattr(file, "readinto") and hasattr(file, "seekable") and file.seekable()
        self.file = file if can_seek else io.BytesIO(file.read())
        self.origin = self.file.tell()
        self.file.seek(0, os.SEEK_END)
        self.size: int = self.file.tell() - self.origin
        self.seek(0)
        self._mapping = None
        if maps and self.size:
            self._mapping = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)

    @property
    def is_mapped(self) -> bool:
        return self._mapping is not None

    def seek(self, position: int) -> None:
        self.file.seek(self.origin + position)

    def tell(self) -> int:
        return int(self.file.tell() - self.origin)

    def require(self, end: int, role: str) -> None:
        if end > self.size:
            raise TruncatedError(f"it is truncated: it has {self.size} bytes, and {role} ends at byte {end}")

    def read(self, count: int, role: str = "a value") -> bytes:
        self.require(self.tell() + count, role)
        data: bytes = self.file.read(count)
        while len(data) < count and (more := self.file.read(count - len(data))):
            data += more
        return data

    def readline(self) -> bytes:
        line: bytes = self.file.readline(CHUNK_BYTES)
        self.require(self.tell() + 1, "a value")  # a pickle never ends with a line
        return line

    def block(self, start: int, count: int, alignment: int, role: str) -> Var:
        """These bytes as a writable tensor, whose writes never reach the file."""
        self.require(start + count, role)
        if self._mapping is not None and start % alignment == 0:
            return _C._from_numpy(self._mapping[start : start + count])
        block = new_bytes(count)
        self.seek(start)
        fill(block, self.file)
        return block
