"""Making a tensor on memory that something else owns."""

from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._constructors import from_numpy
from .storage import Storage


def asarray(
    obj: Any,
    *,
    dtype: _C.dtype | None = None,
    device: str | _C.device | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Var:
    """`as_tensor`, which always copies if `copy` is true, and refuses to if it is false.

    A storage gives a vector of `dtype`.
    """
    if isinstance(obj, Storage):
        obj = obj._vector(dtype or _C.get_default_dtype())
    tensor = _C.as_tensor(obj, dtype=dtype, device=device)
    if copy is False and not (
        isinstance(obj, Var | np.ndarray)
        and _C.as_tensor(obj, device="meta").dtype is tensor.dtype
        and tensor.device == (obj.device if isinstance(obj, Var) else _C.device("cpu"))
    ):
        raise ValueError(f"asarray: cannot give this {type(obj).__name__} as {tensor.dtype} without a copy")
    tensor = tensor.clone() if copy else tensor
    return tensor.requires_grad_() if requires_grad and not tensor.requires_grad else tensor


def frombuffer(
    buffer: Any, *, dtype: _C.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Var:
    """A vector on the buffer's memory. If that is read-only, the tensor refuses writes."""
    element = _C.empty(0, dtype=dtype, device="cpu").numpy().dtype
    return from_numpy(np.frombuffer(buffer, element, count, offset)).requires_grad_(requires_grad)
