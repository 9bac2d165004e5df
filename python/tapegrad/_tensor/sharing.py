"""Sharing the memory behind tensors between processes."""

import functools
import mmap
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .copying import bits

_ALIGNMENT = 64
_LEAST_SEGMENT = 1 << 20


class _Segment(mmap.mmap):
    """The mapping of a nameless file. A forked child inherits it, and any other is sent the file's descriptor."""

    descriptor: int
    address: int


class _Segments:
    """This process's segments, each of which lives as long as a tensor on it does.

    A segment holds descriptors, which are scarce, so many tensors go into one. Its unused pages cost nothing.
    """

    def __init__(self) -> None:
        self.by_file: weakref.WeakValueDictionary[tuple[int, int], _Segment] = weakref.WeakValueDictionary()
        self.shares_on_sending = False
        self.forget_room()

    def forget_room(self) -> None:
        """In a forked child, the free room is its parent's."""
        self.lock = threading.RLock()
        self._newest: Callable[[], _Segment | None] = lambda: None
        self._used = 0

    def mapped(self, descriptor: int) -> _Segment:
        """Takes over the descriptor."""
        _register_reducers()
        status = os.fstat(descriptor)
        with self.lock:
            if (segment := self.by_file.get((status.st_dev, status.st_ino))) is not None:
                os.close(descriptor)
                return segment
            try:
                segment = _Segment(descriptor, status.st_size)
            except BaseException:
                os.close(descriptor)
                raise
            weakref.finalize(segment, os.close, descriptor)
            segment.descriptor, segment.address = descriptor, _bytes_of(segment).data_ptr()
            self.by_file[status.st_dev, status.st_ino] = segment
            return segment

    def room(self, size: int) -> Var:
        """So many new bytes. The caller holds the lock."""
        segment = self._newest()
        if segment is None or self._used + size > len(segment):
            held = sum(map(len, self.by_file.values()))
            segment = self.mapped(_new_file(max(size, _LEAST_SEGMENT, held // 8)))
            self._newest, self._used = weakref.ref(segment), 0
        start, self._used = self._used, self._used + -(-size // _ALIGNMENT) * _ALIGNMENT
        return _bytes_of(segment)[start : start + size]

    def holding(self, tensor: Var) -> _Segment | None:
        if not tensor.is_cpu:
            return None
        address = tensor.data_ptr()
        with self.lock:
            return next((s for s in self.by_file.values() if s.address <= address < s.address + len(s)), None)


_segments = _Segments()
os.register_at_fork(after_in_child=_segments.forget_room)


def _bytes_of(segment: _Segment) -> Var:
    return _C._from_numpy(np.frombuffer(segment, np.uint8), is_ours=True)


def _new_file(size: int) -> int:
    import tempfile

    with (
        open(os.memfd_create("tapegrad"), "wb")
        if hasattr(os, "memfd_create")
        else tempfile.TemporaryFile() as file
    ):
        file.truncate(size)
        return os.dup(file.fileno())


@functools.cache
def _register_reducers() -> None:
    """The pickler of `multiprocessing` goes by exact types, so later subclasses are registered as they come."""
    from multiprocessing.reduction import ForkingPickler

    def register(kind: type[Var]) -> None:
        ForkingPickler.register(kind, _send_tensor)
        for subclass in kind.__subclasses__():
            register(subclass)

    ForkingPickler.register(_Segment, _send_segment)
    register(Var)
    Var.__init_subclass__ = classmethod(register)  # type: ignore[assignment, method-assign]


def _send_segment(segment: _Segment) -> tuple[Any, ...]:
    from multiprocessing.reduction import DupFd

    return _receive_segment, (DupFd(segment.descriptor),)


def _receive_segment(handle: Any) -> _Segment | Exception:
    try:
        descriptor = handle.detach()
    except (ConnectionError, EOFError, FileNotFoundError) as error:  # the sender has exited
        return error
    return _segments.mapped(descriptor)


def _send_tensor(tensor: Var) -> Any:
    from multiprocessing.context import get_spawning_popen

    if not tensor._is_dense:
        return tensor.__reduce__()
    spare = None
    if _segments.shares_on_sending and tensor.is_cpu and not is_shared(tensor):
        # The sender of a message may exit before it is read. Nobody else has the memory then, so a copy will do.
        spare = None if get_spawning_popen() else tensor.detach().__reduce__()
        share_memory_(tensor)
    segment = _segments.holding(tensor) if tensor.numel() else None
    if segment is None:
        return tensor.__reduce__()
    place = (tensor.dtype, tensor.data_ptr() - segment.address, tuple(tensor.shape), tensor.stride())
    return _receive_tensor, (type(tensor), segment, place, spare, tensor.requires_grad), vars(tensor) or None


def _receive_tensor(
    kind: type, segment: _Segment | Exception, place: Any, spare: Any, requires_grad: bool
) -> Any:
    if isinstance(segment, Exception):
        if spare is None:
            raise RuntimeError(
                "a shared tensor cannot be received from a process that has exited"
            ) from segment
        return _C._make_subclass(kind, spare[0](*spare[1]), requires_grad)
    dtype, offset, shape, strides = place
    element = bits(_C.empty(1, dtype=dtype, device="cpu")).dtype
    array = np.ndarray(shape, element, segment, offset, [s * element.itemsize for s in strides])
    return _C._make_subclass(kind, _C._from_numpy(array, is_ours=True).view(dtype), requires_grad)


def share_tensors_when_sent() -> None:
    """From now on, `multiprocessing` calls `share_memory_` on each tensor that it sends, as it does with PyTorch."""
    _segments.shares_on_sending = True
    _register_reducers()


def is_shared(self: Var) -> bool:
    """Whether its memory came from `share_memory_`, in this process or another."""
    return self.numel() == 0 or _segments.holding(self) is not None


def share_memory_(self: Var) -> Var:
    """Moves its memory, and so its base and its views too, to where child processes share it. Returns the tensor."""
    if not self.is_cpu:
        raise RuntimeError(
            f"share_memory_: processes cannot share a tensor on {self.device}; copy it to the host with .cpu() first"
        )
    with _segments.lock:
        if not is_shared(self):
            size = _C._whole_storage(self).numel()
            _C._move_storage(self, _segments.room(size))
    return self
