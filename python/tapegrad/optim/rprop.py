"""Resilient backpropagation."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, filled_like, options
from .optimizer import ParamsT

__all__ = ["Rprop"]


class Rprop(FirstOrder):
    """Steps by the gradient's sign. Each element's step starts at `lr`, and grows while that sign holds.

    `foreach` and `capturable` change nothing.
    """

    _kernel = _C._rprop_step
    _NOT_NEGATIVE = ("lr",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        fits = len(group["etas"]) == 2 and 0 < group["etas"][0] < 1 < group["etas"][1]
        self._require(fits, group, "etas", "a number in (0, 1) and one above 1")

    def _numbers(self, group: Group) -> Sequence[Any]:
        return *group["etas"], *group["step_sizes"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "prev", "step_size"

    def _initial(self, name: str, parameter: Var, group: Group) -> Var:
        if name == "step_size":
            return filled_like(parameter, 1).mul(group["lr"])
        return super()._initial(name, parameter, group)

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        shrink, grow, smallest, largest = settings
        agreement, size = g * state["prev"], state["step_size"]
        size = _C.where(agreement > 0, size * grow, _C.where(agreement < 0, size * shrink, size))
        size = state["step_size"] = size.clamp(smallest, largest)
        g = state["prev"] = g.masked_fill(agreement < 0, 0)
        return p - g.sign() * size
