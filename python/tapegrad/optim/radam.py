"""RAdam."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, decayed, options, root
from .optimizer import ParamsT

__all__ = ["RAdam"]


class RAdam(FirstOrder):
    """Adam that takes plain momentum steps until the mean square is reliable, and then warms up by itself.

    `foreach` and `capturable` change nothing.
    """

    _kernel = _C._radam_step
    _FLAGS = ("maximize", "decoupled_weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        betas: tuple[float | Var, float | Var] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], *group["betas"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "exp_avg", "exp_avg_sq"

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, beta1, beta2 = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        mean, square = averaged(state, "exp_avg", g, beta1), averaged(state, "exp_avg_sq", g * g, beta2)
        t = state["step"]
        limit = 2 / (1 - beta2) - 1
        samples = limit - 2 * t * beta2**t / (1 - beta2**t)
        rho, limit = samples.clamp(min=5), limit.clamp(min=5)  # keeps the branch that is not taken finite
        rectifier = (
            (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho) * (1 - beta2**t)
        ).sqrt()
        return p - lr / (1 - beta1**t) * _C.where(samples > 5, rectifier * mean / (root(square) + eps), mean)
