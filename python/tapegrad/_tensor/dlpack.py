"""DLPack in both directions. All our work is on the GPU's legacy default stream, which DLPack numbers 1."""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Var

_CPU, _CUDA, _MANAGED = 1, 2, 13
_OUR_STREAM = 1
_NO_WAIT = -1


def device_of(self: Var) -> tuple[int, int]:
    if self.is_meta:
        raise BufferError("__dlpack__: a meta tensor has no memory to share")
    return (_CUDA, self.get_device()) if self.is_cuda else (_CPU, 0)


def _stream_to_hold_back(tensor: Var, stream: int | None) -> int:
    """The consumer's stream if it has to wait for our work, or else 0."""
    if stream is not None and not isinstance(stream, int):
        raise TypeError(f"__dlpack__: stream must be an int or None, not {stream!r}")
    if stream is None or stream == _NO_WAIT:
        return 0
    if not tensor.is_cuda:
        raise BufferError("__dlpack__: the tensor is on the CPU, which has no streams")
    if stream < _OUR_STREAM:
        raise BufferError(f"__dlpack__: {stream} names no CUDA stream; the default one is 1")
    return 0 if stream == _OUR_STREAM else stream


def export(
    self: Var,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad:
        raise BufferError(
            "__dlpack__: this tensor requires a gradient, which would be lost; call detach() first"
        )
    here = device_of(self)
    if dl_device is None or dl_device == here:
        shared = self.clone() if copy else self
    elif copy is False or dl_device[0] not in (_CPU, _CUDA) or (dl_device[0] == _CUDA and not copy):
        raise BufferError(f"__dlpack__: the tensor is on {self.device}, not on DLPack's device {dl_device}")
    else:
        shared = self.cpu() if dl_device[0] == _CPU else self.cuda(dl_device[1])
    is_versioned = max_version is not None and max_version[0] >= 1
    return _C._to_dlpack(shared, is_versioned, shared is not self, _stream_to_hold_back(shared, stream))


def _capsule_of(producer: Any) -> Any:
    is_on_gpu = hasattr(producer, "__dlpack_device__") and producer.__dlpack_device__()[0] in (
        _CUDA,
        _MANAGED,
    )
    options = {"stream": _OUR_STREAM} if is_on_gpu else {}
    try:
        return producer.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        return producer.__dlpack__(**options)


def from_dlpack(
    ext_tensor: Any, *, device: str | int | _C.device | None = None, copy: bool | None = None
) -> Var:
    """A tensor on the memory of any object with `__dlpack__`, or of a DLPack capsule.

    Another `device` than the memory's needs a copy, which `copy=False` forbids.
    """
    target = None if device is None else _C._open_device(device)
    capsule = _capsule_of(ext_tensor) if hasattr(ext_tensor, "__dlpack__") else ext_tensor
    shared = _C._from_dlpack(capsule, bool(copy))
    if copy is False and target not in (None, shared.device):
        raise ValueError(f"from_dlpack: cannot move memory on {shared.device} to {target} without a copy")
    return shared.to(target, copy=bool(copy))
