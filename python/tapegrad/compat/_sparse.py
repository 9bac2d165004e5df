"""The dense tensors that stand in for sparse ones. They have the right values, but no pattern of entries."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import tapegrad as tg

# With PyTorch, these give a sparse tensor for a sparse one, whatever their other operand is.
_KEEPING_THE_PATTERN = (
    "to float double half bfloat16 type type_as cpu cuda clone detach t transpose permute unsqueeze abs neg sqrt pow "
    "mul div __neg__ __mul__ __rmul__ __truediv__ __pow__"
)


def refuse_gradient(op: str) -> NoReturn:
    raise NotImplementedError(
        f"{op}: a sparse tensor is dense here, so all its entries would train; make its values the parameter, "
        "and build the sparse tensor from them in each forward pass"
    )


class StandIn(tg.Var):
    """It cannot be a leaf with a gradient, which in a sparse tensor would reach only the stored entries."""

    # Most ops give a dense result.
    __torch_function__ = tg.overrides.disabled_torch_function  # type: ignore[assignment]

    def requires_grad_(self, requires_grad: bool = True) -> tg.Var:
        self.requires_grad = requires_grad
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "requires_grad" and value and not self.requires_grad:
            refuse_gradient(name)
        super().__setattr__(name, value)

    def to_dense(self) -> tg.Var:
        return tg.Var(self)


def _keeping(name: str) -> Callable[..., Any]:
    def kept(*args: Any, **kwargs: Any) -> Any:
        result = getattr(tg.Var, name)(*args, **kwargs)
        return StandIn(result) if type(result) is tg.Var else result

    return kept


for _name in _KEEPING_THE_PATTERN.split():
    setattr(StandIn, _name, _keeping(_name))


def guard_parameters() -> None:
    """Makes `Parameter` refuse a stand-in that is to train."""
    make = tg.nn.Parameter.__new__

    @functools.wraps(make)
    def guarded(cls: Any, data: tg.Var | None = None, requires_grad: bool = True) -> Any:
        if requires_grad and isinstance(data, StandIn):
            refuse_gradient("Parameter")
        return make(cls, data, requires_grad)

    tg.nn.Parameter.__new__ = staticmethod(guarded)  # type: ignore[method-assign]
