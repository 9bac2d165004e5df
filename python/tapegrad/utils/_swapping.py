"""Exchanging what two tensor objects are."""

from .. import _C
from .._C import Var


def swap_tensors(t1: Var, t2: Var) -> None:
    """Gives each of two leaves the other's memory, flag, gradient, class and attributes. Hooks stay where they are."""
    if not all(isinstance(x, Var) and x.is_leaf and not _C._is_transformed(x) for x in (t1, t2)):
        raise RuntimeError(
            "swap_tensors: takes two tensors that no recorded op made, outside every transform"
        )
    first, second = ((type(x), dict(vars(x)), x.data, x.requires_grad, x.grad) for x in (t1, t2))
    # The classes come first, since Python may refuse them.
    t1.__class__, t2.__class__ = second[0], first[0]
    for tensor, (_, attributes, data, requires_grad, grad) in ((t1, second), (t2, first)):
        tensor.requires_grad, tensor.grad = False, None
        tensor.data, tensor.requires_grad, tensor.grad = data, requires_grad, grad
        tensor.__dict__ = attributes
