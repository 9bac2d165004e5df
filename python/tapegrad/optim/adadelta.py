"""Adadelta."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, decayed, options
from .optimizer import ParamsT

__all__ = ["Adadelta"]


class Adadelta(FirstOrder):
    """Scales the gradient by the size of recent changes over the size of recent gradients.

    `foreach` and `capturable` change nothing.
    """

    _kernel = _C._adadelta_step

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        self._require(0 <= group["rho"] <= 1, group, "rho", "in [0, 1]")

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], group["rho"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "square_avg", "acc_delta"

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, rho = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        change = g * ((state["acc_delta"] + eps) / (averaged(state, "square_avg", g * g, rho) + eps)).sqrt()
        averaged(state, "acc_delta", change * change, rho)
        return p - lr * change
