"""Tensors from other libraries' arrays, and the typed constructors of older scripts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _C, _types
from ._C import Var


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a `Var`."""
    return isinstance(obj, Var)


def broadcast_shapes(*shapes: int | Sequence[int]) -> _types.Size:
    """The shape that these shapes broadcast to."""
    return _C._broadcast_shapes(shapes)


def from_numpy(ndarray: np.ndarray[Any, Any]) -> Var:
    """A tensor on the array's own memory. Writes through the array are not seen by the tape.

    A read-only array gives a tensor that refuses writes. So does an unaligned or byte-swapped one, which
    has to be copied.

    It keeps the array's dtype. NumPy's default is float64 and a model's is float32, so you may need `.float()`.

    >>> import numpy
    >>> array = numpy.zeros(2)
    >>> x = tapegrad.from_numpy(array)
    >>> array[0] = 7
    >>> x
    tensor([7., 0.], dtype=tapegrad.float64)
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(ndarray).__name__}")
    return _C._from_numpy(ndarray)


class TypedConstructor(type):
    """The metaclass of `FloatTensor` and its like, which make plain Vars and recognise them by dtype and device."""

    dtype: _types.dtype
    device_type: str

    def __call__(cls, *args: Any, device: str | int | _C.device | None = "cpu") -> Var:
        if device is not None and _C.device(device).type != cls.device_type:
            raise RuntimeError(
                f"{cls.__name__}: makes tensors on {cls.device_type}, not on '{device}'; use tensor(..., device=...)"
            )
        return _C._construct(args, cls.dtype, cls.device_type if device is None else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, Var)
            and instance.dtype is cls.dtype
            and instance.device.type == cls.device_type
        )


class _GpuConstructor(TypedConstructor):
    def __call__(cls, *args: Any, device: str | int | _C.device | None = "cuda") -> Var:
        return super().__call__(*args, device=device)


TYPE_NAMES = {
    _types.DTYPES["complex32"]: "ComplexHalfTensor",
    _types.DTYPES["complex64"]: "ComplexFloatTensor",
    _types.DTYPES["complex128"]: "ComplexDoubleTensor",
    **{dtype: f"UInt{name[4:]}Tensor" for name, dtype in _types.DTYPES.items() if name.startswith("uint")},
    **{dtype: f"F{name[1:]}Tensor" for name, dtype in _types.DTYPES.items() if name.startswith("float8")},
}


def _typed(name: str, dtype_name: str) -> TypedConstructor:
    dtype = _types.DTYPES[dtype_name]
    TYPE_NAMES[dtype] = name
    doc = f"A tensor of {dtype_name}: zeros of the given sizes, or the given data."
    return TypedConstructor(
        name, (), {"dtype": dtype, "device_type": "cpu", "__doc__": doc, "__module__": "tapegrad"}
    )


def on_gpu(kind: TypedConstructor) -> TypedConstructor:
    """The typed constructor of the same dtype in tapegrad.cuda."""
    doc = f"`tapegrad.{kind.__name__}`, on the GPU."
    members = {"dtype": kind.dtype, "device_type": "cuda", "__doc__": doc, "__module__": "tapegrad.cuda"}
    return _GpuConstructor(kind.__name__, (), members)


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
