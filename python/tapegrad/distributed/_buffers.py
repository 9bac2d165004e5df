"""Tensors as the memory that MPI reads and writes."""

import warnings
from typing import Any

from .. import _C
from .._C import Var
from .._types import DTYPES, dtype


def describe(op: str, tensor: Any) -> str:
    """What must be the same on all ranks."""
    if not isinstance(tensor, Var):
        raise TypeError(f"{op}: expected a tensor, not {type(tensor).__name__}")
    if tensor.is_meta:
        raise RuntimeError(f"{op}: a meta tensor has no values to exchange")
    if _C._is_transformed(tensor):
        raise RuntimeError(f"{op}: has no derivative or vmap rule, so it cannot take a tensor of a transform")
    return f"of {tensor.dtype._name} {list(tensor.shape)}"


def blank(*shape: int, dtype: dtype) -> Var:
    """A tensor for MPI to write to, which has to be on the host."""
    return _C.empty(shape, dtype=dtype, device="cpu")


def memory(tensor: Var) -> Any:
    """The bytes of a contiguous tensor on the host, or of a copy that is one."""
    flat = tensor.detach().contiguous().cpu().view(-1)[:, None]
    return flat.view(DTYPES["uint8"]).numpy()


def store(op: str, target: Var, values: Var) -> None:
    """Writes outside the graph. Backward through the old graph would then not belong to the new values."""
    target.detach().copy_(values.view(target.shape))
    if not target.is_leaf:
        message = (
            f"backward: {op} has no derivative, so this gradient is that of the tensor's value before it"
        )
        target.register_hook(lambda _: warnings.warn(message, stacklevel=2))
