"""What older scripts take from `autograd`."""

from typing import Any

import tapegrad as tg
from tapegrad import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = ["Variable", "enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, tg.Var)

    def __call__(cls, data: tg.Var | None = None, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, tg.Var | None):
            raise TypeError(f"Variable: expected a tensor, not {type(data).__name__}")
        return (tg.empty(0) if data is None else data).detach().requires_grad_(requires_grad)


class Variable(metaclass=_VariableType):
    """Makes a leaf on a tensor's memory. Every tensor counts as an instance. As in PyTorch, `volatile` does nothing."""
