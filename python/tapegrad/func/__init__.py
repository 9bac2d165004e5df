"""Transforms of functions. They nest in any order, over nested tuples, lists and dicts of tensors."""

from ._derivatives import grad, grad_and_value, jvp, vjp
from ._vmap import vmap

__all__ = ["grad", "grad_and_value", "jvp", "vjp", "vmap"]
