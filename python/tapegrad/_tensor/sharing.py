"""The memory behind tensors, and sharing it between processes."""

import mmap
import os
import weakref
from typing import Any

import numpy as np

from .. import _C
from .._C import Var


class _Segment(mmap.mmap):
    """The mapping of a nameless file. A forked child inherits it, and any other is sent the file's descriptor."""

    descriptor: int
    address: int


# By address. A segment lives as long as a tensor on it does.
_SEGMENTS: "weakref.WeakValueDictionary[int, _Segment]" = weakref.WeakValueDictionary()


def _bytes_of(segment: _Segment) -> Var:
    return _C._from_numpy(np.frombuffer(segment, np.uint8))


def _mapped(descriptor: int, size: int) -> _Segment:
    from multiprocessing.reduction import ForkingPickler

    ForkingPickler.register(_Segment, _send_segment)
    ForkingPickler.register(Var, _send_tensor)
    for kind in Var.__subclasses__():
        ForkingPickler.register(kind, _send_tensor)
    try:
        segment = _Segment(descriptor, size)
    except BaseException:
        os.close(descriptor)
        raise
    weakref.finalize(segment, os.close, descriptor)
    segment.descriptor, segment.address = descriptor, _bytes_of(segment).data_ptr()
    _SEGMENTS[segment.address] = segment
    return segment


def _new_segment(size: int) -> _Segment:
    import tempfile

    with (
        open(os.memfd_create("tapegrad"), "wb")
        if hasattr(os, "memfd_create")
        else tempfile.TemporaryFile() as file
    ):
        file.truncate(size)
        return _mapped(os.dup(file.fileno()), size)


def _segment_of(tensor: Var) -> _Segment | None:
    if not tensor.is_cpu:
        return None
    address = tensor.data_ptr()
    return next((s for s in _SEGMENTS.values() if s.address <= address < s.address + len(s)), None)


def _placed(segment: _Segment, dtype: Any, offset: int, shape: Any, strides: Any) -> Var:
    """`offset` is in bytes, and `strides` in elements."""
    element = _C.empty(0, dtype=dtype, device="cpu").numpy().dtype
    return _C._from_numpy(
        np.ndarray(shape, element, segment, offset, [s * element.itemsize for s in strides])
    )


def _send_segment(segment: _Segment) -> tuple[Any, ...]:
    from multiprocessing.reduction import DupFd

    return _receive_segment, (DupFd(segment.descriptor), len(segment))


def _receive_segment(descriptor: Any, size: int) -> _Segment:
    return _mapped(descriptor.detach(), size)


def _send_tensor(tensor: Var) -> Any:
    segment = _segment_of(tensor)
    if segment is None:
        return tensor.__reduce__()
    place = (segment, tensor.dtype, tensor.data_ptr() - segment.address, tuple(tensor.shape), tensor.stride())
    return _receive_tensor, (type(tensor), place, tensor.requires_grad), vars(tensor) or None


def _receive_tensor(kind: type, place: tuple[Any, ...], requires_grad: bool) -> Any:
    return _C._make_subclass(kind, _placed(*place), requires_grad)


def is_shared(self: Var) -> bool:
    """Whether its memory came from `share_memory_`, in this process or another."""
    return self.numel() == 0 or _segment_of(self) is not None


def share_memory_(self: Var) -> Var:
    """Moves the elements to memory that child processes share, and returns the tensor. Older views stay behind."""
    if not self.is_cpu:
        raise RuntimeError(
            f"share_memory_: processes cannot share a tensor on {self.device}; copy it to the host with .cpu() first"
        )
    if not is_shared(self):
        values = self.detach().contiguous()
        strides = values.view(-1).view(values.shape).stride()
        self.data = _placed(_new_segment(values.nbytes), values.dtype, 0, values.shape, strides).copy_(values)
    return self


class Storage:
    """All the memory that a tensor and its views lie in."""

    def __init__(self, tensor: Var) -> None:
        self._bytes = _C._whole_storage(tensor)

    @property
    def device(self) -> _C.device:
        """Where it is."""
        return self._bytes.device

    def data_ptr(self) -> int:
        """The address of the first byte."""
        return self._bytes.data_ptr()

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._bytes.numel()

    size = __len__ = nbytes


def untyped_storage(self: Var) -> Storage:
    """Says where its memory starts and how large it is, which tells whether two tensors share any."""
    return Storage(self)
