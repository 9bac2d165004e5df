"""Files that are mapped into memory, and outlive being opened for writing.

Truncating a file takes away the pages of its mappings, private ones too, and the next read of one kills the process.
`open(path, "wb")` truncates before any code of ours could run, but for an audit hook.
"""

import ctypes
import functools
import mmap
import os
import sys
import tempfile
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAP_FIXED = 0x10
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC


class _Mapping(mmap.mmap):
    file: tuple[int, int] | None = None  # the device and the inode, until it has left them


_mappings: list[weakref.ref[_Mapping]] = []


def _move_to_copy(mapping: _Mapping, folder: str) -> None:
    """Puts a nameless copy of the contents at the same addresses. On the disk, since they may not fit the memory."""
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as copy:
        copy.write(mapping)
        copy.flush()
        address, size = np.frombuffer(mapping, np.uint8).ctypes.data, ctypes.c_size_t
        call = ctypes.CDLL(None, use_errno=True).mmap
        call.restype, call.argtypes = size, [size, size, ctypes.c_int, ctypes.c_int, ctypes.c_int, size]
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
        if call(address, len(mapping), access, flags, copy.fileno(), 0) != address:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    mapping.file = None


def _before_writing(event: str, arguments: tuple[Any, ...]) -> None:
    """An error here, such as a full disk, stops the `open` and so keeps the file."""
    if not (_mappings and (event == "os.truncate" or (event == "open" and arguments[2] & _WRITING))):
        return
    try:
        status = os.stat(arguments[0])
    except (OSError, TypeError, ValueError):
        return
    for reference in _mappings.copy():
        mapping = reference()
        if mapping and mapping.file == (status.st_dev, status.st_ino) and len(mapping) <= status.st_size:
            path = "" if isinstance(arguments[0], int) else os.path.realpath(os.fsdecode(arguments[0]))
            _move_to_copy(mapping, os.path.dirname(path))


@functools.cache
def _start_watching() -> None:
    sys.addaudithook(_before_writing)


def mapped(file: Any) -> NDArray[np.uint8]:
    """The file's bytes. Writes to them do not reach it, and what this process writes to it does not reach them."""
    mapping, status = _Mapping(file.fileno(), 0, access=mmap.ACCESS_COPY), os.fstat(file.fileno())
    mapping.file = status.st_dev, status.st_ino
    _mappings.append(weakref.ref(mapping, _mappings.remove))
    _start_watching()
    return np.frombuffer(mapping, np.uint8)
