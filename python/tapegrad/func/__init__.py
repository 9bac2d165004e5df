"""Transforms of functions. They nest in any order, over nested tuples, lists and dicts of tensors."""

from ._derivatives import grad, grad_and_value, jvp, vjp
from ._jacobians import hessian, jacfwd, jacrev
from ._modules import functional_call, stack_module_state
from ._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stack_module_state",
    "vjp",
    "vmap",
]
