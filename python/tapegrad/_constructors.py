"""Tensors from other libraries' arrays, and the typed constructors of older scripts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _types
from ._C import Var

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a `Var`."""
    return isinstance(obj, Var)


def broadcast_shapes(*shapes: int | Sequence[int]) -> _types.Size:
    """The shape that these shapes broadcast to."""
    return _C._broadcast_shapes(shapes)


def from_numpy(ndarray: NDArray[Any]) -> Var:
    """A tensor on the array's own memory. Writes through the array are not seen by the tape.

    A read-only array gives a tensor that refuses writes. So does an unaligned or byte-swapped one, which
    has to be copied.
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(ndarray).__name__}")
    return _C._from_numpy(ndarray)


def from_dlpack(
    ext_tensor: Any, *, device: str | _types.device | None = None, copy: bool | None = None
) -> Var:
    """A tensor on the memory of any object with `__dlpack__`, or of a DLPack capsule."""
    _types.require_cpu("cpu" if device is None else device)
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        try:
            capsule = ext_tensor.__dlpack__(max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            capsule = ext_tensor.__dlpack__()
    shared = _C._from_dlpack(capsule)
    return shared.clone() if copy else shared


class TypedConstructor(type):
    """The metaclass of `FloatTensor` and its like, which make plain Vars and recognise them by dtype."""

    dtype: _types.dtype

    def __call__(cls, *args: Any, device: str | _types.device = "cpu") -> Var:
        _types.require_cpu(device)
        return _C._construct(args, cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Var) and instance.dtype is cls.dtype


TYPE_NAMES = {
    _types.DTYPES["complex64"]: "ComplexFloatTensor",
    _types.DTYPES["complex128"]: "ComplexDoubleTensor",
}


def _typed(name: str, dtype_name: str) -> TypedConstructor:
    dtype = _types.DTYPES[dtype_name]
    TYPE_NAMES[dtype] = name
    doc = f"A tensor of {dtype_name}: zeros of the given sizes, or the given data."
    return TypedConstructor(name, (), {"dtype": dtype, "__doc__": doc, "__module__": "tapegrad"})


BoolTensor = _typed("BoolTensor", "bool")
ByteTensor = _typed("ByteTensor", "uint8")
CharTensor = _typed("CharTensor", "int8")
ShortTensor = _typed("ShortTensor", "int16")
IntTensor = _typed("IntTensor", "int32")
LongTensor = _typed("LongTensor", "int64")
HalfTensor = _typed("HalfTensor", "float16")
BFloat16Tensor = _typed("BFloat16Tensor", "bfloat16")
FloatTensor = _typed("FloatTensor", "float32")
DoubleTensor = _typed("DoubleTensor", "float64")
