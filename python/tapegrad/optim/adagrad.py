"""Adagrad."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, decayed, filled_like, may_be_nonzero, options, root
from .optimizer import ParamsT

__all__ = ["Adagrad"]


class Adagrad(FirstOrder):
    """Divides the gradient by the root of the sum of all its squares so far. `foreach` and `fused` change nothing."""

    _kernel = _C._adagrad_step
    _NOT_NEGATIVE = ("lr", "weight_decay", "eps", "lr_decay", "initial_accumulator_value")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options(locals()))
        for group in self.param_groups:
            self._fill_state(group, group["params"])

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], group["lr_decay"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "sum"

    def _initial(self, name: str, parameter: Var, group: Group) -> Var:
        if name == "sum":
            return filled_like(parameter, group["initial_accumulator_value"])
        return super()._initial(name, parameter, group)

    def _moves_only_listed_entries(self, group: Group) -> bool:
        return not may_be_nonzero(group["weight_decay"])

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, lr_decay = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        state["sum"] = state["sum"] + g * g
        return p - lr / (1 + (state["step"] - 1) * lr_decay) * g / (root(state["sum"]) + eps)
