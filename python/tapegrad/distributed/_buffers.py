"""Tensors as the memory that an exchange reads and writes."""

from typing import Any

from .. import _C
from .._C import Var
from .._types import DTYPES, dtype
from ..autograd import Function


def describe(op: str, tensor: Any) -> str:
    """What must be the same on all ranks."""
    if not isinstance(tensor, Var):
        raise TypeError(f"{op}: expected a tensor, not {type(tensor).__name__}")
    if tensor.is_meta:
        raise RuntimeError(f"{op}: a meta tensor has no values to exchange")
    if _C._is_transformed(tensor) or _C._has_transformed_derivative(tensor):
        raise RuntimeError(f"{op}: has no derivative or vmap rule, so it cannot take a tensor of a transform")
    return f"of {tensor.dtype._name} {list(tensor.shape)}"


def blank(*shape: int, dtype: dtype) -> Var:
    """A tensor for an exchange to write to, which has to be on the host."""
    return _C.empty(shape, dtype=dtype, device="cpu")


def memory(tensor: Var) -> Any:
    """The bytes of a contiguous tensor on the host, or of a copy that is one."""
    flat = tensor.detach().contiguous().cpu().view(-1)[:, None]
    return flat.view(DTYPES["uint8"]).numpy()


class _Exchanged(Function):
    """Values from other ranks, whose derivative by this rank's tensors is not known here."""

    @staticmethod
    def forward(ctx: Any, op: str, values: Var, *sources: Var) -> Var:
        ctx.op = op
        return values.clone()

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        raise RuntimeError(
            f"backward: {ctx.op} has no derivative; give it detach()ed tensors, or write a Function whose "
            "backward exchanges the gradients"
        )


def store(op: str, target: Var, values: Var, *sources: Var) -> None:
    """`sources` are this rank's tensors that went into the values. Backward through any of them is refused."""
    values = values.view(target.shape)
    base = target if target._base is None else target._base
    if not _C.is_grad_enabled() or (base.is_leaf and base.requires_grad):  # an update, as an optimizer's is
        target.detach().copy_(values)
        return
    if any(source.requires_grad for source in sources):
        values = _Exchanged.apply(op, values, *sources)
    if base is target:
        target.detach_()  # or a buffer that is used at every step would keep all their graphs
    target.copy_(values)
