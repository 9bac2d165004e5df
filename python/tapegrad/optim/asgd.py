"""Averaged stochastic gradient descent."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FLOAT64, FirstOrder, Group, State, options
from .optimizer import ParamsT

__all__ = ["ASGD"]


class ASGD(FirstOrder):
    """SGD at a falling rate, which keeps in `state["ax"]` the mean of the parameter from step `t0` on.

    `foreach` and `capturable` change nothing.
    """

    _kernel = _C._asgd_step
    _NOT_NEGATIVE = ("lr", "weight_decay")
    _SCALARS = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["lambd"], group["alpha"], group["t0"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "eta", "mu", "ax"

    def _initial(self, name: str, parameter: Var, group: Group) -> Var:
        if name in ("eta", "mu"):
            return (
                _C.as_tensor(group["lr"] if name == "eta" else 1, FLOAT64, "cpu").detach().reshape(()).clone()
            )
        return super()._initial(name, parameter, group)

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, lambd, alpha, t0 = settings
        p = p.sub(g.add(p, alpha=weight_decay + lambd), alpha=state["eta"])
        state["ax"] = state["ax"].lerp(p, state["mu"])
        state["eta"] = lr / (1 + lambd * lr * state["step"]) ** alpha
        state["mu"] = 1 / (state["step"] - t0).clamp(min=1)
        return p
