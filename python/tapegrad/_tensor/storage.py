"""The memory behind tensors, as an object: for finding what is shared, and for making tensors on it."""

from __future__ import annotations

import math
import mmap
import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from . import sharing


class Storage:
    """What both kinds of storage have. Each is a vector of `dtype` over all the memory of a tensor and its views."""

    _bytes: Var
    _is_private_file = False
    dtype: _C.dtype = _C.empty(0, device="meta").byte().dtype

    def _on(self, memory: Var) -> Any:
        """One of this class and dtype."""
        twin = object.__new__(type(self))
        twin._bytes, twin.dtype = _C._whole_storage(memory), self.dtype
        return twin

    def _vector(self, dtype: _C.dtype) -> Var:
        return self._bytes[: self.nbytes() // dtype.itemsize * dtype.itemsize].view(dtype)

    @property
    def device(self) -> _C.device:
        """Where it is."""
        return self._bytes.device

    @property
    def is_cuda(self) -> bool:
        """Whether it is on the GPU."""
        return self._bytes.is_cuda

    @property
    def _cdata(self) -> int:
        return int(_C._storage_id(self._bytes))

    def data_ptr(self) -> int:
        """The address of the first byte."""
        return self._bytes.data_ptr()

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._bytes.numel()

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def __getitem__(self, index: int | slice) -> Any:
        """A number, or a storage on a part of this memory."""
        part = self._vector(self.dtype)[index]
        if not isinstance(index, slice):
            return part.item()
        if index.step not in (None, 1) or not part.is_cpu:
            raise RuntimeError(
                f"storage: a slice needs a step of 1 and the CPU, not {index} on {self.device}"
            )
        # Tensors need aligned elements, which some files lack. An element's size divides that of the whole part.
        if self._is_private_file and part.data_ptr() % math.gcd(part.nbytes, 8):
            return self._on(part.clone())
        # A storage cannot start inside another, except as one that borrows its memory.
        return self._on(_C._from_numpy(part.numpy()))

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._vector(self.dtype)[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __repr__(self) -> str:
        return f"[tapegrad.{type(self).__name__} of {self.size()} {self.dtype} on {self.device}]"

    def tolist(self) -> list[Any]:
        """The elements."""
        return list(self._vector(self.dtype).tolist())

    def untyped(self) -> UntypedStorage:
        """The same memory as bytes."""
        return self if isinstance(self, UntypedStorage) else untyped_storage(self._bytes)

    def clone(self) -> Any:
        """A copy."""
        return self._on(self._bytes.clone())

    __copy__ = clone

    def to(self, *, device: str | _C.device, non_blocking: bool = False) -> Any:
        """Itself if it is on that device, or else a copy there."""
        moved = self._bytes.to(device, non_blocking=non_blocking)
        return self if moved is self._bytes else self._on(moved)

    def cpu(self) -> Any:
        """`to(device="cpu")`."""
        return self.to(device="cpu")

    def copy_(self, source: Storage, non_blocking: bool = False) -> Any:
        """Takes the elements of a storage of the same size."""
        if source.size() != self.size():
            raise RuntimeError(
                f"copy_: cannot copy a storage of {source.size()} elements to one of {self.size()}"
            )
        self._vector(self.dtype).copy_(source._vector(source.dtype))
        return self

    def fill_(self, value: float) -> Any:
        """Sets every element."""
        self._vector(self.dtype).fill_(value)
        return self

    def resize_(self, size: int) -> Any:
        """Grows by zeros, and its tensors follow it. It never shrinks, since they may still read the rest."""
        if size < 0:
            raise RuntimeError(f"resize_: a storage cannot have {size} elements")
        if size > self.size():
            _C._grow_storage(self._bytes, size * self.element_size())
            self._bytes = _C._whole_storage(self._bytes)
        return self

    def is_shared(self) -> bool:
        """Whether processes share it."""
        return sharing.is_shared(self._bytes)

    def share_memory_(self) -> Any:
        """Moves it, with its tensors, to where child processes share it."""
        sharing.share_memory_(self._bytes)
        return self

    def _new_shared(self, size: int, *, device: str | _C.device = "cpu") -> Any:
        memory = _C.zeros(size, dtype=self.dtype, device=device)
        return self._on(sharing.share_memory_(memory) if memory.is_cpu else memory)


def _memory(data: int | Sequence[Any], dtype: _C.dtype, device: str | _C.device | None) -> Var:
    make: Any = _C.zeros if isinstance(data, int | np.integer) else _C.tensor
    return _C._whole_storage(make(data, dtype=dtype, device=device or "cpu"))


class UntypedStorage(Storage):
    """Bytes: so many zeros, or those of a sequence. `Var.untyped_storage` gives a tensor's."""

    def __init__(self, data: int | Sequence[int] = 0, /, *, device: str | _C.device | None = None) -> None:
        self._bytes = _memory(data, self.dtype, device)

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> UntypedStorage:
        """Maps a file's first bytes into memory. If it is `shared`, writes reach the file, which is made or extended.

        If it is not, a slice that starts at an address unfit for its length is a copy, so that any dtype can view it.
        """
        descriptor = os.open(filename, os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY, 0o666)
        try:
            size = os.fstat(descriptor).st_size
            if nbytes < 0 or (size < nbytes and not shared):
                raise RuntimeError(
                    f"from_file: cannot map {nbytes} bytes of {os.fspath(filename)}, which has {size}"
                )
            if nbytes == 0:
                return cls()
            if size < nbytes:
                os.ftruncate(descriptor, nbytes)
            mapping = mmap.mmap(descriptor, nbytes, access=mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY)
        finally:
            os.close(descriptor)
        mapped = untyped_storage(_C._from_numpy(np.frombuffer(mapping, np.uint8), is_ours=True))
        mapped._is_private_file = not shared
        return mapped


class TypedStorage(Storage):
    """Elements of a dtype: so many zeros, those of a sequence, or the memory of `wrap_storage`."""

    def __init__(
        self,
        data: int | Sequence[Any] = 0,
        /,
        *,
        dtype: _C.dtype | None = None,
        device: str | _C.device | None = None,
        wrap_storage: UntypedStorage | None = None,
    ) -> None:
        self.dtype = dtype or _C.get_default_dtype()
        self._bytes = _memory(data, self.dtype, device) if wrap_storage is None else wrap_storage._bytes

    _untyped_storage = property(Storage.untyped)


def is_storage(obj: object) -> bool:
    """Whether it is a storage of either kind."""
    return isinstance(obj, Storage)


def untyped_storage(self: Var) -> UntypedStorage:
    """All the memory that it and its views lie in. The address tells whether two tensors share any."""
    whole = object.__new__(UntypedStorage)
    whole._bytes = _C._whole_storage(self)
    return whole


def storage(self: Var) -> TypedStorage:
    """`untyped_storage`, counted in elements of its dtype."""
    return TypedStorage(dtype=self.dtype, wrap_storage=untyped_storage(self))


def set_(
    self: Var,
    source: Var | Storage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Var:
    """Makes it another view of a tensor's or a storage's memory, with this layout, or with no source, empty."""
    if source is None:
        source = self.new_empty(0)
    if not isinstance(source, Var | Storage):
        raise TypeError(f"set_: expected a tensor or a storage, not {type(source).__name__}")
    tensors = [self, source] if isinstance(source, Var) else [self]
    if any(_C._is_transformed(x) or (x.requires_grad and _C.is_recording()) for x in tensors):
        raise RuntimeError("set_: has no derivative; call it under no_grad, or use copy_")
    if source.device != self.device or (
        source.dtype != self.dtype and not isinstance(source, UntypedStorage)
    ):
        raise RuntimeError(
            f"set_: a tensor of {self.dtype} on {self.device} cannot take {source.dtype} on {source.device}"
        )
    if size is None:
        if storage_offset != 0 or stride is not None:
            raise TypeError("set_: an offset or strides need a size")
        self.data = source if isinstance(source, Var) else source._vector(self.dtype)
        return self
    start = operator.index(storage_offset)
    if isinstance(source, Var):
        start += source.storage_offset()
        source = untyped_storage(source)
    strides = stride or _C.empty(size, device="meta").stride()
    self.data = source._vector(self.dtype).as_strided(size, strides, start)
    return self


def is_set_to(self: Var, tensor: Var) -> bool:
    """Whether the two are the same view of the same memory."""
    ours, theirs = ((_C._storage_id(x), x.storage_offset(), x.shape, x.stride()) for x in (self, tensor))
    return ours == theirs
