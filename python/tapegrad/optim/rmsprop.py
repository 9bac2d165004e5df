"""RMSprop."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, decayed, may_be_nonzero, options, root
from .optimizer import ParamsT

__all__ = ["RMSprop"]


class RMSprop(FirstOrder):
    """Divides the gradient by the root of its running mean square, or of its variance when `centered`.

    `foreach` and `capturable` change nothing.

    Without momentum or centering, from v = 0:

        g = p.grad + weight_decay * p
        v = alpha * v + (1 - alpha) * g^2
        p = p - lr * g / (sqrt(v) + eps)

    Unlike `Adam`, it does not make up for v starting at zero, so the first steps are longer than `lr`.

    >>> w = nn.Parameter(tapegrad.zeros(1))
    >>> w.grad = tapegrad.tensor([50.0])
    >>> tapegrad.optim.RMSprop([w], lr=0.01).step()
    >>> w.detach()
    tensor([-0.1000])
    """

    _kernel = _C._rmsprop_step
    _FLAGS = ("maximize", "centered")
    _NOT_NEGATIVE = ("lr", "weight_decay", "eps", "alpha", "momentum")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], group["alpha"], group["momentum"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        names = ("step", "square_avg", "grad_avg") if group["centered"] else ("step", "square_avg")
        return (*names, "momentum_buffer") if may_be_nonzero(group["momentum"]) else names

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, alpha, momentum = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        square = averaged(state, "square_avg", g * g, alpha)
        if group["centered"]:
            square = square - averaged(state, "grad_avg", g, alpha).square()
        change = g / (root(square) + eps)
        if "momentum_buffer" in state:
            change = state["momentum_buffer"] = momentum * state["momentum_buffer"] + change
        return p - lr * change
