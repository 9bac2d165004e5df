"""Adamax."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, decayed, options
from .optimizer import ParamsT

__all__ = ["Adamax"]


class Adamax(FirstOrder):
    """Adam that divides by a fading maximum of the gradient's magnitude. `foreach` and `capturable` change nothing."""

    _kernel = _C._adamax_step

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 2e-3,
        betas: tuple[float | Var, float | Var] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], *group["betas"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "exp_avg", "exp_inf"

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, beta1, beta2 = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        largest = state["exp_inf"] = (beta2 * state["exp_inf"]).maximum(g.abs() + eps)
        return p - lr / (1 - beta1 ** state["step"]) * averaged(state, "exp_avg", g, beta1) / largest
