"""Reading parts of a file into tensors, and writing to any kind of file."""

import errno
import io
import os
from typing import Any

from .. import _C
from .._C import Var
from .._types import DTYPES
from ._checks import TruncatedError
from ._mapping import mapped

CHUNK_BYTES = 1 << 20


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
        self._mapping = mapped(file) if maps and self.size else None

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
            return _C._from_numpy(self._mapping[start : start + count], is_ours=True)
        block = new_bytes(count)
        self.seek(start)
        fill(block, self.file)
        return block
